"""How one particle decays: line shapes, phase space, spin, form factors, hadronisation, radiation."""

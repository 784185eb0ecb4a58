"""The detector: material, silicon hits, track fit, photons and particle identification."""

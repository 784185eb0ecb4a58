"""Weak decays to given hadrons and two leptons, from hadronic currents."""

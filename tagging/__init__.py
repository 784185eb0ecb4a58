"""Flavour taggers and their calibration."""

"""Continuum events, e⁺e⁻ → q q̄."""

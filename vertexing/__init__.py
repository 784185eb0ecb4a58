"""Vertex fits, the signal and tag vertices, and Δt."""

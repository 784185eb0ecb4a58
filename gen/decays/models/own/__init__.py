"""Decay models that users write in Python."""

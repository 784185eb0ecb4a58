"""Charged particles: their flight, their hits, and the finding and fitting of their tracks."""

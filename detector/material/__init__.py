"""The thin layers inside the drift chamber, and what their material does to a particle."""

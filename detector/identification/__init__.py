"""Which species a track is taken for."""

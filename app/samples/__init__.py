"""Samples: their columns, their file formats, reading, writing and shards."""

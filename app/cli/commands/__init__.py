"""The sub-commands of `y4s`: thin shells over the Python API."""

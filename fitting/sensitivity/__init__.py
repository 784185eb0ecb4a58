"""What a fit will measure with a luminosity, from simulated candidates that are scaled to it."""

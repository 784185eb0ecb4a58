"""The decay models: their catalogue, their amplitudes and their form factors."""

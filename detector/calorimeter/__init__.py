"""Clusters of photons and hadrons."""

"""Lifetime, mixing and CP fits at a B factory, with their backgrounds, plots and toys."""

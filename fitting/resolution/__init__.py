"""The Δt resolution function and its parameter sets."""

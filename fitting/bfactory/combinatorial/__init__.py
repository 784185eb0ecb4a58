"""The model of a combinatorial background. `backgrounds/` measures one in a sample."""

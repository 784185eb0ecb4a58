"""The generator: decay files, the coherent B pair and its decays."""

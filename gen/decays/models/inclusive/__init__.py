"""Inclusive b → u and b → s decays. They give the hadrons X a mass; hadronisation then decays X."""

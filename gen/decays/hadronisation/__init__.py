"""Quark-level decays: from partons to hadrons."""

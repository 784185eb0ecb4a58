"""Fits of Δt together with decay angles or a Dalitz plot."""

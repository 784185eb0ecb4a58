"""Measuring a tagger's wrong-tag probability and its power."""

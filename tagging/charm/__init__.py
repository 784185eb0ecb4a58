"""The flavour tagger of the D0."""

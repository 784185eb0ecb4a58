"""EvtGen decay files: their syntax, their meaning and their mistakes."""

"""The event display."""

"""The time-dependent CP fit at a hadron collider."""

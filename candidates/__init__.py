"""From an event's tracks and photons to its signal candidates."""

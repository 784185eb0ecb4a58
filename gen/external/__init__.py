"""Events that another generator made."""

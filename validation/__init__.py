"""Studies of samples, their figures and the report."""

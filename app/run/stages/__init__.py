"""The stages of the chain. Each is set up once for a job, and adds its results to a block of events."""

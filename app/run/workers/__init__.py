"""Who does a run's work: threads, processes of this machine, or a Dask cluster."""

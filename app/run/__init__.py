"""Making events: the job, the chain of stages, and runs into memory, onto disk or over Dask."""

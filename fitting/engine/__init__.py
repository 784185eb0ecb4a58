"""What every fit shares: derivatives, the likelihood, the minimiser, results and ensembles of toys."""

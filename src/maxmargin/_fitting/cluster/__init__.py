"""Training on a Dask cluster: the usual solvers, over rows that stay on the workers."""

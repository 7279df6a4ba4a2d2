"""The optimisers: one algorithm a file, under one driver."""

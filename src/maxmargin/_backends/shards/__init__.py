"""The linear solvers' operations: sums over shards of the rows."""

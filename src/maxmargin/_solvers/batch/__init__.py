"""The solver for batches of small duals."""

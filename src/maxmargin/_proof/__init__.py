"""Bounds on the optimum, from a model's scores and a feasible dual point."""

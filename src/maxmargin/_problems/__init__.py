"""The problems that the solvers take: one dual, and each model's formulation in it."""

"""The scikit-learn classes: they check what users give, call a solver, and name the results."""

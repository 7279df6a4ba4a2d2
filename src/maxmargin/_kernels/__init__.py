"""Kernel matrices, which are never held whole: solvers ask for blocks and for products."""

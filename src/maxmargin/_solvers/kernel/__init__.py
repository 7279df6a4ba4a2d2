"""Kernel SVMs: sequential minimal optimisation on working sets."""

"""Semismooth Newton methods, for linear models."""

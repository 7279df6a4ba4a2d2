"""Dual coordinate descent, for linear models."""

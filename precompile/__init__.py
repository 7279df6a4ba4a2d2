"""Compiles the loops while a wheel is built, so that users don't wait for that."""

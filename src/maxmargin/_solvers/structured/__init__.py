"""Structured SVMs: block-coordinate Frank-Wolfe, over compiled chains or a user's structure."""

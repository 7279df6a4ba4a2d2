"""Kernel models on a few vectors: a linear problem in the span of those, and their choice."""

"""Sequential minimal optimisation, on a kernel matrix."""

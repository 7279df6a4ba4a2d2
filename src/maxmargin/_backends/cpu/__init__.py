"""Every Numba loop. Loops allocate nothing and check no bounds: callers validate first."""

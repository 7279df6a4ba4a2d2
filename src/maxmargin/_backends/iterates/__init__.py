"""The kernel solver's operations: rank the multipliers, and update their gradients."""

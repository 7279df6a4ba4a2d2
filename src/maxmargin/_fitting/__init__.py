"""From checked input to a `Model`: solves a plan's subproblems, and joins the results."""

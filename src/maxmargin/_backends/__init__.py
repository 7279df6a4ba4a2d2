"""Where rows are held, and the whole operations on them that a round of a solver needs."""

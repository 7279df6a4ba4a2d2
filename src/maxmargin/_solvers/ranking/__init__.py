"""Linear ranking: a pass sorts each query, and lists no pair."""

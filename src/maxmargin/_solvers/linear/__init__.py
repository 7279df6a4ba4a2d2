"""Linear SVMs: Newton's method and coordinate descent, over shards of rows."""

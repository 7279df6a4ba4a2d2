"""PathSearchCV: cross-validation along a path of C or nu."""

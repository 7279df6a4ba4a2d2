"""Linear models whose penalty has an L1 part, so that many weights are exactly 0."""

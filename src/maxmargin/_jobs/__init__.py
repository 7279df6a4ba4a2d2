"""Whole jobs, from files or frames to answers. Python and the command line both call these."""

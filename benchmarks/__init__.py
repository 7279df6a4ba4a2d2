"""Runs maxmargin beside its peers: `python -m benchmarks --help`."""

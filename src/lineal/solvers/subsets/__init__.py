"""Least squares on subsets of a fit's terms, from its factorization and with no pass."""

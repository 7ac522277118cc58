"""Covariances, tests, intervals and influence, all computed in the orthonormal basis."""

"""Fits that minimise another loss than the square: `robust` and `quantile`, on a shared `base`."""

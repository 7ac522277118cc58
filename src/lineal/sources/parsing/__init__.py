"""Turns text cells into numbers, dates and missing values."""

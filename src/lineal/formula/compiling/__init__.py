"""Turns a parsed expression into a Polars expression."""

"""Absorbed effects and instruments. Both project the columns, and then solve as usual."""

"""Factorises a summary, finds its rank, bounds its error, and decides the precision."""

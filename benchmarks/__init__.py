"""Races lineal against its peers. Run ``make bench``, or ``python -m benchmarks [NAME ...]``."""

"""Solvers that reach the least-squares answer in a fixed number of passes."""

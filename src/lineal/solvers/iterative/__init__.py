"""Solvers that approach the answer by steps, each of which reads X or its summary."""

"""X as an operator, dense or sparse: what the solvers that form no summary share."""

"""The ways to solve a regression, one to a file. Each takes a `Problem` and gives a `Solution`."""

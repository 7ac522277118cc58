"""The frozen record of a fit, prediction from it, and its file."""

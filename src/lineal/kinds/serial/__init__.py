"""Errors that follow an AR(1) process in time, fitted by generalised least squares."""

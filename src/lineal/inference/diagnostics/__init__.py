"""Checks of a fit's assumptions: influence, tests of the residuals, and what they mean."""

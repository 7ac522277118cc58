"""Chooses the routes to a minimum, and tries them in turn until one passes the check."""

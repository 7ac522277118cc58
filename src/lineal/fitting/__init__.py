"""Turns data and options into models, and runs a fitted model over more rows."""

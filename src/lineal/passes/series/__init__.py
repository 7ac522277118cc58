"""Rows as series in time: each row's place, its neighbours' values, and passes in that order."""

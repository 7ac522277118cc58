"""Readers of what is already in Python: frames, dicts, lazy frames and iterables."""

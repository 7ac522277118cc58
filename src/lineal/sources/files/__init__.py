"""Readers of files, one to a format, and what they share: unpacking and finding the header."""

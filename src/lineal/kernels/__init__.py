"""Hot loops and double-double arithmetic, on plain arrays.

Each kernel has a native form and a short NumPy twin, which states what it computes.
"""

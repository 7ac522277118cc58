"""Hot loops and double-double arithmetic, on plain arrays.

Each kernel has a native form and a short NumPy twin, which states what it computes.
"""

from lineal.kernels import double_double as dd
from lineal.kernels.arrays import Array, DoubleDouble, side_by_side

__all__ = ["Array", "DoubleDouble", "dd", "side_by_side"]

"""Terms and a batch of rows, turned into numeric columns and category codes."""

from lineal.design.basis import Basis, Levels, TooWideError, check_size
from lineal.design.plan import MAX_COLUMNS, Coded, ColumnType, Monomial, Numeric, Plan, PlanTerm
from lineal.design.rows import Evaluated, Labels, RowCounts, Rows
from lineal.design.screening import UnusableRowsError
from lineal.design.selection import PerRow, Selection, read_weights

__all__ = [
    "MAX_COLUMNS", "Basis", "Coded", "ColumnType", "Evaluated", "Labels", "Levels", "Monomial",
    "Numeric", "PerRow", "Plan", "PlanTerm", "RowCounts", "Rows", "Selection", "TooWideError",
    "UnusableRowsError", "check_size", "read_weights",
]  # fmt: skip

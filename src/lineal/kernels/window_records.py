"""What `solve_windows` takes and gives. The native kernel takes each record's fields in order."""

from collections.abc import Sequence
from typing import NamedTuple

from lineal.kernels.arrays import Array


class Series(NamedTuple):
    """Rows in the windows' order, as contiguous float64."""

    values: Sequence[Array]
    """The variables, and last the target."""
    rest: Array | None
    """What rounding took from the target, times its scale."""
    weights: Array | None
    """0 for a row that adds nothing, whose values may be anything."""


class Windows(NamedTuple):
    """Which rows each window holds. Every array has an entry for each window."""

    starts: Array
    """Its first row."""
    ends: Array
    """One past its last row. These ascend."""
    aheads: Array
    """One past the last row that it predicts. The first is its `ends`."""
    counts: Array
    """Its usable rows, as float64; 0 for a window that is not to be solved."""
    skipped: Array | None
    """For each window and term, whether to leave the term out."""


class Columns(NamedTuple):
    """How z is made from the variables.

    z has the constant (in the model or not), the model's other columns, and last the target.
    """

    factors: Array
    """int32: a row for each column, of the variables whose product it is, padded with -1."""
    shifted: Array
    """For each variable, whether it is measured from the origin."""
    steps: Array
    """int32 rows (j, k, v, linear), which in turn undo the shifts. Column j is column k times the
    variable v, and `linear` says that k does not hold v."""
    precisions: Array
    """τ of the rank rule, for each column."""
    intercept: bool
    """Whether the constant is in the model."""
    below: float
    """The share of the rank rule's limit under which a column is surely redundant."""


class WindowScaling(NamedTuple):
    """The powers of two that keep sums within range, and the penalty in those units."""

    scales: Array
    """Each variable is multiplied by its own."""
    units: Array
    """For each column, what brings its coefficient to the user's units; for the target, sigma."""
    ridge: Array | None
    """Each column's penalty: times Σw, or with `standardize` its centred sum of squares."""
    standardize: bool
    """Whether the penalty is on the columns' own scales."""


class WindowFits(NamedTuple):
    """The fits of the windows. NaN stands for what is undefined."""

    table: Array
    """A column for each window: its coefficients, their standard errors, R² and sigma."""
    ranks: Array
    """-1 for a window that is not solved, or is left in doubt: its results mean nothing."""
    forecast: Array
    """For each row, its prediction by the window that ends before it."""

"""The options that say which rows a fit uses and how much each one counts."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from lineal.design.timeline import Timeline
from lineal.errors import DataError, FormulaError, OptionError
from lineal.formula import Expression, parse_expression
from lineal.kernels import Array
from lineal.support.alignment import Indexes

PerRow = Any
"""An `Expression`, an array with a value for each input row, or None."""


@dataclass(frozen=True, eq=False)
class Selection:
    """Which rows are used, their weights and order, and the labels and columns they carry."""

    weights: PerRow = None
    """Inverse variances."""
    frequency: PerRow = None
    """Repeat counts."""
    where: Expression | None = None
    """The condition that a row must meet."""
    missing: Literal["drop", "error"] = "drop"
    """What becomes of a row that lacks a value."""
    keys: tuple[PerRow, ...] = ()
    """Labels to carry with each row: clusters, groups or folds. A row without one is dropped."""
    required: tuple[str, ...] = ()
    """Other columns without which a row is dropped."""
    carried: tuple[str, ...] = ()
    """Columns to hand on untouched, beside predictions."""
    ordered: bool = False
    """Whether the answer depends on the order in which the rows come, so each pass must keep it."""
    indexes: Indexes = ()
    """Of the weights and labels that were pandas series."""
    singletons: Literal["drop", "keep"] = "drop"
    """What becomes of a row that is alone in a level of an absorbed factor."""
    order: Expression | None = None
    """The numbers or dates that put the rows in sequence. Set it with `ordered_by`."""
    timeline: Timeline | None = None
    """As the options gave it. The plan takes it over, since new rows need it too."""
    required_shifts: tuple[Expression, ...] = ()
    """Lags, beside the model's own, without which a row is dropped."""
    placed: bool = False
    """Whether the rows must carry their `Places`, even if there is no timeline."""

    def ordered_by(self, order: Expression | None) -> "Selection":
        """This selection, with each row's place in time given by `order`.

        A row without one is dropped. Each batch carries the columns that `order` reads.
        """
        if order is None:
            return self
        return replace(
            self,
            order=order,
            required=tuple(dict.fromkeys((*self.required, *order.columns))),
            carried=tuple(dict.fromkeys((*order.columns, *self.carried))),
        )

    def expressions(self) -> list[Expression]:
        """The weights, condition and labels that are computed from the data's columns."""
        parts = (self.weights, self.frequency, self.where, *self.keys, *self.required_shifts)
        return [part for part in parts if isinstance(part, Expression)]

    def numbers(self) -> list[Expression]:
        """The weights and the order, where columns give them: these cannot be read as labels."""
        parts = (self.weights, self.frequency, self.order)
        return [part for part in parts if isinstance(part, Expression)]

    def arrays(self) -> dict[str, Any]:
        """What was given row by row, under its name in messages."""
        parts = {"weights": self.weights, "frequency": self.frequency}
        parts |= {f"labels ({i + 1})" if i else "labels": key for i, key in enumerate(self.keys)}
        return {
            name: part
            for name, part in parts.items()
            if part is not None and not isinstance(part, Expression)
        }

    def check_length(self, rows: int, complete: bool = True) -> None:
        """Refuse arrays that do not match the data's `rows`: all its rows, or those so far."""
        for name, array in self.arrays().items():
            if len(array) < rows or (complete and len(array) > rows):
                raise DataError(
                    f"The data has {'' if complete else 'at least '}{rows:,} rows, but there are "
                    f"{len(array):,} {name}. Give one for each row, rows with missing values too."
                )


def read_weights(given: Any, role: str) -> PerRow:
    """The option `role`, checked: a column's name, an expression, or an array of numbers."""
    if given is None:
        return None
    if isinstance(given, str):
        try:
            return parse_expression(given, role)
        except FormulaError:
            if given.strip() and not set(given) & set("*/+^`"):  # a name such as "pop (1000s)"
                return Expression.of_column(given)
            raise
    if getattr(getattr(given, "dtype", None), "kind", "") in ("c", "m", "M"):
        raise OptionError(f"{role}= must hold real numbers, not {given.dtype} values.")
    try:
        array: Array = np.ma.filled(np.asanyarray(given, dtype=np.float64), np.nan)
    except (TypeError, ValueError, OverflowError) as error:
        raise OptionError(f"{role}= must hold numbers: {error}.") from None
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise OptionError(
            f"{role}= has shape {array.shape}. Give a column's name, an expression such as "
            '"1/sd**2", or one number for each row.'
        )
    return np.require(array, requirements=["C", "A"])


def read_where(given: Any) -> Expression | None:
    """The option ``where=``, parsed."""
    if given is not None and not isinstance(given, str):
        raise OptionError(
            f'where= must be a condition in a string, such as "year >= 2010", not a '
            f"{type(given).__name__}."
        )
    return None if given is None else parse_expression(given, "where condition")

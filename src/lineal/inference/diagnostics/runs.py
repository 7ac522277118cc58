"""Looks in the data's first rows for a column whose runs of one value explain related residuals."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lineal.inference import statistics
from lineal.inference.diagnostics.finding import SIGNIFICANT
from lineal.kernels import Array

if TYPE_CHECKING:
    import polars as pl

FEW_GROUPS = 10
"""Fewer groups than this make a term, and are too few to cluster on."""
_ROWS_FOR_SLOPES = 4


class Group(NamedTuple):
    """A column in whose runs the rows lie."""

    name: str
    is_few: bool
    """Whether all the data seems to have fewer than `FEW_GROUPS` of them."""


class FirstRows(NamedTuple):
    """The first fitted rows, with every column that the data has."""

    frame: "pl.DataFrame"
    e: Array
    """Their weighted residuals."""
    share: float
    """Of all the fitted rows."""

    def changes(self, name: str) -> Array:
        """For each pair of neighbours, whether they differ in this column."""
        column = self.frame[name]
        return column.ne_missing(column.shift())[1:].to_numpy()

    def varying_within(self, group: str) -> set[str]:
        """The columns that change within the group's runs, if those are long enough for slopes."""
        within = ~self.changes(group)
        if within.mean() < 1 - 1 / _ROWS_FOR_SLOPES:
            return set()
        numbers = [name for name, dtype in self.frame.schema.items() if dtype.is_numeric()]
        return {name for name in numbers if self.changes(name)[within].any()}

    def group(self, apart: set[str]) -> Group | None:
        """The column, other than those, at whose changes the residuals jump most clearly."""
        import polars as pl

        schema = self.frame.schema
        names = [name for name in schema if name not in apart]
        names = [n for n in names if not schema[n].is_nested() and schema[n] != pl.Object]
        # Of columns that change together, a label is preferred to a measurement.
        names.sort(key=lambda name: _has_fractions(self.frame[name]))
        best = None
        best_evidence = 0.0
        for name in names:
            changes = self.changes(name)
            runs = int(changes.sum()) + 1
            if not 1 < runs <= len(self.e) / 2 or self.frame[name].n_unique() < runs:
                continue
            if (evidence := self._evidence(changes)) > best_evidence:
                best = Group(name, is_few=runs < FEW_GROUPS * self.share)
                best_evidence = evidence
        return best

    def _evidence(self, changes: Array) -> float:
        """The log-likelihood ratio that steps are larger at the `changes`; 0 if not clearly so.

        Within one series they are not: its residuals pass smoothly from one month to the next.
        """
        steps = np.diff(self.e) ** 2
        jumps = steps[changes]
        within = steps[~changes]
        f = statistics.ratio(float(jumps.mean()), float(within.mean()))
        is_clear = statistics.f_p_value(f, len(jumps), len(within)) < SIGNIFICANT
        if not (is_clear or (len(jumps) + 1 < FEW_GROUPS and self._means_explain(changes))):
            return 0.0
        with np.errstate(divide="ignore"):
            parts = sum(len(part) * np.log(part.mean()) for part in (jumps, within))
        return float(len(steps) * np.log(steps.mean()) - parts)

    def _means_explain(self, changes: Array) -> bool:
        """Whether the runs' means hold most of the correlation. A few jumps alone say little."""
        run = np.concatenate([[0], np.cumsum(changes)])
        left = self.e - (np.bincount(run, self.e) / np.bincount(run))[run]
        return bool((left[1:] @ left[:-1]) / (left @ left or 1) < self.correlation() / 2)

    def correlation(self, pairs: Array | slice = slice(None)) -> float:
        """That of the residuals in these pairs of neighbours."""
        earlier = self.e[:-1][pairs]
        later = self.e[1:][pairs]
        return 2 * float(earlier @ later) / (float(earlier @ earlier + later @ later) or 1)


def _has_fractions(column: "pl.Series") -> bool:
    return column.dtype.is_float() and (column != column.floor()).any()

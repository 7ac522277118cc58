"""Sums for each label, from batches that each number their labels in their own way."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lineal.design.labels import combinations, encode, joined
from lineal.kernels import Array

if TYPE_CHECKING:
    import polars as pl


class LabelledSums(NamedTuple):
    """A row of sums for each combination of labels."""

    labels: tuple["pl.Series", ...]
    """A series for each column of labels, with an entry for each row of `sums`."""
    sums: Array
    """A row for each combination."""


Pending = list[LabelledSums]
"""Parts that may repeat one another's labels."""


def gathered(first: Pending, second: Pending) -> Pending:
    """The parts of both, compacted once the later ones outgrow the first.

    Waiting until then keeps the work linear in the number of batches.
    """
    parts = first + second
    is_due = sum(len(part.sums) for part in parts[1:]) >= len(parts[0].sums)
    return [compacted(parts)] if is_due else parts


def settled(parts: Pending) -> LabelledSums:
    """The final sums, with one row for each combination."""
    return parts[0] if len(parts) == 1 else compacted(parts)


def compacted(parts: Sequence[LabelledSums]) -> LabelledSums:
    """The parts with one row for each combination."""
    columns = zip(*(part.labels for part in parts), strict=True)
    codes, labels = combinations([encode(joined(column)) for column in columns])
    stacked = np.concatenate([part.sums for part in parts])
    sums = np.empty((len(labels[0]), stacked.shape[1]))
    for j, column in enumerate(stacked.T):
        sums[:, j] = np.bincount(codes, column)
    return LabelledSums(tuple(labels), sums)

"""Rows as the losses see them: in pieces, whether they are being read or are held in memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, Protocol, TypeVar

import numpy as np

from lineal.design import Basis, Rows
from lineal.design.tiles import Tile, tiles
from lineal.kernels import Array
from lineal.passes import Passes

T = TypeVar("T")
_PIECE_CELLS = 200_000
"""Each piece costs dozens of NumPy calls, so it is as large as the cache allows."""
_LEAST_TO_MERGE = 200_000
"""Fewer held rows than this are not worth sorting until they have all been collected."""


@dataclass(frozen=True)
class Piece:
    """Some rows' z, with how much each counts."""

    tile: Tile
    weights: Array | None
    """Of one repeat of each row, in the basis's scale; None if all are 1."""
    counts: Array | None
    """How many rows each stands for; None if all are 1."""
    numbers: Array | None = None
    """Each row's place in the data, if the pass was asked for it."""

    def __len__(self) -> int:
        return len(self.tile.z)

    @cached_property
    def roots(self) -> Array | None:
        return None if self.weights is None else np.sqrt(self.weights)

    def rooted(self, values: Array) -> Array:
        """Each row's value, or row of values, times the root of its weight."""
        return _times(values, self.roots)

    def rooted_across(self, to_q: Array) -> Array:
        """√w q, with a column for each row."""
        x = self.tile.across(to_q)
        return x if self.roots is None else np.multiply(x, self.roots, out=x)

    def weighted(self, values: Array) -> Array:
        return _times(values, self.weights)

    def counted(self, values: Array) -> Array:
        return _times(values, self.counts)

    def total(self, values: Array) -> float:
        """The sum of a value for each row, with its repeats."""
        if self.counts is None and values.dtype == bool:
            return float(np.count_nonzero(values))
        return float(self.counted(values).sum())

    @cached_property
    def repeats(self) -> Array:
        return self.counted(np.ones(len(self)))

    @cached_property
    def masses(self) -> Array:
        """The weight of each row with all its repeats."""
        return self.weighted(self.repeats)

    def take(self, positions: Array) -> "Piece":
        parts = (self.weights, self.counts, self.numbers)
        taken = (None if part is None else part[positions] for part in parts)
        return Piece(self.tile.take(positions), *taken)

    def reduce(self, step: Callable[["Piece"], T], numbered: bool = False) -> T:
        """Rows that are held are a `Sweep` of one piece."""
        return step(self)


def _times(values: Array, factors: Array | None) -> Array:
    if factors is None:
        return values
    return values * (factors if values.ndim == 1 else factors[:, None])


def lengths_of(across: Array) -> Array:
    """The length of each column."""
    return np.sqrt(np.einsum("ki,ki->i", across, across))


def held_piece(
    basis: Basis, z: Array, weights: Array | None, counts: Array | None, numbers: Any = None
) -> Piece:
    """The piece whose z has a column for every level."""
    return Piece(Tile(basis, slice(0), z, [], None), weights, counts, numbers)


def joined(pieces: Sequence[Piece]) -> Piece:
    """The rows of all the pieces, with a column for every level."""

    def end_to_end(parts: list[Array | None]) -> Array | None:
        if all(part is None for part in parts):
            return None
        pairs = zip(parts, pieces, strict=True)
        return np.concatenate([np.ones(len(own)) if part is None else part for part, own in pairs])

    return held_piece(
        pieces[0].tile.basis,
        z=np.concatenate([piece.tile.dense() for piece in pieces]),
        weights=end_to_end([piece.weights for piece in pieces]),
        counts=end_to_end([piece.counts for piece in pieces]),
        numbers=end_to_end([piece.numbers for piece in pieces]),
    )


def merged(piece: Piece) -> Piece:
    """The same rows, with those that are identical as one row that has their joint count."""
    z = piece.tile.dense()
    if not len(z):
        return piece
    # Identical rows have the same sum, and come together when it is sorted.
    sizes = abs(z[:: len(z) // 100 + 1]).mean(axis=0)
    mixture = np.cos(np.arange(z.shape[1])) / np.where(sizes > 0, sizes, 1)
    keys = np.einsum("ij,j->i", z, mixture)
    if piece.weights is not None:
        keys += piece.weights
    if np.diff(np.sort(keys)).all():
        return piece
    ordered = piece.take(np.argsort(keys, kind="stable"))
    z = ordered.tile.dense()
    is_new = (z[1:] != z[:-1]).any(axis=1)
    if ordered.weights is not None:
        is_new |= ordered.weights[1:] != ordered.weights[:-1]
    firsts = np.flatnonzero(np.append(True, is_new))
    return replace(ordered.take(firsts), counts=np.add.reduceat(ordered.repeats, firsts))


@dataclass(frozen=True)
class Kept:
    """Rows that a pass keeps. Identical ones are merged whenever their number has doubled."""

    pieces: tuple[Piece, ...]
    size: int

    @classmethod
    def of(cls, piece: Piece, is_kept: Array) -> "Kept":
        positions = np.flatnonzero(is_kept)
        return cls((piece.take(positions),), len(positions))

    def __add__(self, other: "Kept") -> "Kept":
        both = Kept(self.pieces + other.pieces, self.size + other.size)
        if both.size < max(2 * len(both.pieces[0]), _LEAST_TO_MERGE):
            return both
        return Kept((piece := both.piece(),), len(piece))

    def piece(self) -> Piece:
        return merged(joined(self.pieces))


def added(first: Any, second: Any) -> Any:
    """Two results of a step as one. Tuples are added field by field, and lists joined."""
    if not isinstance(first, tuple):
        return first + second
    fields = map(added, first, second)
    return first._make(fields) if hasattr(first, "_make") else tuple(fields)


class Sweep(Protocol):
    """Some rows, over which the results of a step can be `added` up."""

    def reduce(self, step: Callable[[Piece], T], numbered: bool = False) -> T: ...


@dataclass(frozen=True)
class AllRows:
    """The `Sweep` that is a pass over the data, which has been read once already."""

    passes: Passes
    basis: Basis
    chosen: Callable[[Array], Array] | None = None
    """Says from the rows' numbers which are wanted, so that no z is made for the others."""

    def reduce(self, step: Callable[[Piece], T], numbered: bool = False) -> T:
        basis, chosen = self.basis, self.chosen  # Only these and the step go to a worker.

        def of_batch(rows: Rows) -> T:
            if chosen is not None:
                is_wanted = chosen(rows.source_rows())
                is_wanted[0] = True  # A step needs some row.
                rows = rows.take(np.flatnonzero(is_wanted))
            return reduce(added, map(step, pieces_of(basis, rows, numbered)))

        counts = self.passes.row_counts
        # Where the first pass left no row out, none needs to be looked at for gaps again.
        all_usable = counts.used == counts.read
        return self.passes.reduce(of_batch, added, numbered=numbered, checks_numbers=all_usable)


def pieces_of(basis: Basis, rows: Rows, numbered: bool = False) -> Iterator[Piece]:
    """A batch in pieces that fit in cache."""
    numbers = rows.source_rows() if numbered else None
    least = max(_PIECE_CELLS // basis.size, 512)
    for tile in tiles(basis, rows, basis.size - basis.plan.width, least=least):
        counts = None if rows.frequency is None else rows.frequency[tile.window]
        weights = tile.weights if counts is None else tile.weights / counts
        yield Piece(tile, weights, counts, None if numbers is None else numbers[tile.window])

"""Turns a reader's raw pieces into a `Source` whose columns keep one kind throughout."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from weakref import WeakSet

import polars as pl

from lineal.errors import DataError
from lineal.formula.stored import Stored
from lineal.sources.base import Batch, Source, Wanted, with_stored
from lineal.sources.conforming import conform
from lineal.sources.kinds import is_blank
from lineal.sources.regroup import batch_rows, regroup
from lineal.support.row_cache import RowCache

Pieces = Generator[Batch, None, None]
"""What a reader yields: batches of any size, at least one, whose `start` means nothing."""


class Stream(Source):
    """A `Source` made from a function that starts a reader.

    It reads ahead until each column has shown a value, and so its type. A `one_shot` reader cannot
    be started again, so with `replay` its rows are kept on disk for later passes.
    """

    def __init__(
        self,
        name: str,
        read: Callable[[], Pieces],
        wanted: Wanted,
        *,
        one_shot: bool = False,
        replay: bool = False,
        n_rows: int | None = None,
        paths: Sequence[Path] = (),
        layout: Mapping[str, str | int] | None = None,
    ) -> None:
        self.name = name
        self.n_rows = n_rows
        self.paths = paths
        self.layout = {} if layout is None else layout
        self.replayable = replay or not one_shot
        self._read = read
        self._labels = wanted.labels
        self._one_shot = one_shot
        self._cache = RowCache[Batch]()
        self._started = False
        self._failure: BaseException | None = None
        self._readers: WeakSet[Pieces] = WeakSet()
        try:
            self._unread: Iterator[Batch] = self._look_ahead()
        except BaseException:
            self.close()
            raise

    def _look_ahead(self) -> Iterator[Batch]:
        """Settle the schema, and return the pieces of the first pass that are not in the cache."""
        self.schema = {}
        self._stored: dict[str, Stored] = {}
        self._origins: dict[str, Callable[[int], str]] = {}
        """For each column that has shown a value, how to name the rows of the piece that had it."""
        # Only a table or a file is sure to start again from its first row, and costs no disk.
        restart = not self._one_shot and (self.n_rows is not None or bool(self.paths))
        reader = self._open()
        for index, piece in enumerate(reader):
            self._learn_types(piece)
            if piece.frame.height and len(self._origins) == len(self.schema):
                if index == 0 or not restart:
                    return chain([piece], reader)
                break
            if not restart:
                self._cache.add(piece)
        self.blank = frozenset(self.schema).difference(self._origins)
        for name, dtype in self.schema.items():
            if dtype == pl.Null:
                self.schema[name] = pl.Float64()
        if not restart:
            return reader
        reader.close()
        return self._open()

    def _learn_types(self, piece: Batch) -> None:
        """A column's first value settles its type. Until then, any type but Null is a guess."""
        for column in piece.frame.get_columns():
            name = column.name
            if name in self._origins:
                continue
            if not is_blank(column):
                self.schema[name] = column.dtype
                self._origins[name] = piece.locate
                if name in piece.stored:
                    self._stored[name] = piece.stored[name]
                    self.schema[name] = with_stored(column.dtype, piece.stored[name])
            elif self.schema.get(name, pl.Null) == pl.Null:
                self.schema[name] = column.dtype

    def _open(self) -> Pieces:
        """Start a reader, which `close` will stop."""
        reader = self._read()
        self._readers.add(reader)
        return reader

    def batches(self) -> Iterator[Batch]:
        batches = conform(self._pieces(), self.schema, self._labels, self._origins)
        if self.n_rows is None:
            batches = regroup(batches, batch_rows(len(self.schema)), self._labels)
        start = 0
        for batch in batches:
            yield replace(batch, start=start, stored=self._stored)
            start += batch.frame.height

    def _pieces(self) -> Iterator[Batch]:
        """One pass: what was read ahead or kept, and then the rest."""
        again = self._started
        self._started = True
        if not self.replayable and again:
            raise DataError(f"{self.name} can be read only once, and has been read already.")
        if not self._one_shot:
            yield from self._open() if again else chain(self._cache.pieces(), self._unread)
            return
        if self._failure:
            raise self._failure
        # A pass that stopped early left the rest unread; the next one carries on from there.
        yield from self._cache.pieces()
        try:
            for piece in self._unread:
                if self.replayable:
                    self._cache.add(piece)
                yield piece
        except (Exception, KeyboardInterrupt) as error:
            self._failure = error  # Or the next pass would take the rows so far for all of them.
            raise

    def close(self) -> None:
        for reader in list(self._readers):
            reader.close()
        self._cache.close()

"""Keeps the rows that a solver goes over many times: in memory, or past a limit in a file."""

import math
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import IO

import numpy as np

from lineal.kernels import Array
from lineal.kernels.row_passes import Chunk
from lineal.support.row_cache import RowCache, room_on_disk

MEMORY_CELLS = 8_000_000
"""How many numbers are held in memory."""
CHUNK_CELLS = 2_000_000
"""How many are in one chunk of a file, once its rows have been dealt."""
_BYTES = 8
"""Of one float64."""


def joined(parts: Sequence[Chunk]) -> Chunk:
    """One chunk with the rows of all the parts, in order."""
    if len(parts) == 1:
        return parts[0]
    dense, target, sparse, weights = zip(*parts, strict=True)
    all_sparse = None
    if sparse[0] is not None:
        from scipy.sparse import vstack

        all_sparse = vstack(sparse, format="csr")
    return Chunk(
        dense=np.concatenate(dense),
        target=np.concatenate(target),
        sparse=all_sparse,
        weights=None if weights[0] is None else np.concatenate(weights),
    )


class Chunks(ExitStack):
    """The rows of X in chunks: one in memory, or past a limit many in a `RowCache`.

    Use it as a context manager, so that its files go.
    """

    def __init__(self) -> None:
        super().__init__()
        self._held: list[Chunk] = []
        self._cache: RowCache[Chunk] | None = None
        self._keys: list[int] = []
        """The key of each chunk that is in the cache."""
        self._carried: Array | IO[bytes] | None = None
        """The numbers of `with_carried`: in memory if the chunks are, and otherwise in a file."""
        self.rows = 0
        self.cells = 0
        """How many numbers the chunks hold."""

    def __len__(self) -> int:
        return len(self._held) or len(self._keys)

    def __iter__(self) -> Iterator[Chunk]:
        return map(self.chunk, range(len(self)))

    def add(self, chunk: Chunk, borrowed: bool = False) -> None:
        """Appends rows. A `borrowed` chunk is the user's own memory, so costs nothing to hold."""
        self.rows += chunk.rows
        self.cells += chunk.cells
        self._held.append(chunk)
        if self.cells > MEMORY_CELLS and not borrowed:
            self._cache = self._cache or self.enter_context(RowCache[Chunk]())
            for held in self._held:
                self._cache.add(held, len(self._keys))
                self._keys.append(len(self._keys))
            self._held.clear()

    def settle(self) -> None:
        """Joins the chunks that are in memory into one. Call it after the last `add`."""
        if self._held:
            self._held = [joined(self._held)]

    def chunk(self, index: int) -> Chunk:
        if self._cache is None:
            return self._held[index]
        return joined(list(self._cache.pieces(self._keys[index])))

    def deal(self, random: np.random.Generator) -> None:
        """Send each row to a random chunk, so that each is a fair sample even of a sorted file."""
        if self._cache is None:
            return
        dealt = self.enter_context(RowCache[Chunk]())
        count = math.ceil(self.cells / CHUNK_CELLS)
        keys = set()
        for chunk in self:
            hands = np.array_split(random.permutation(chunk.rows), count)
            for key, hand in zip(random.permutation(count).tolist(), hands, strict=True):
                if len(hand):
                    dealt.add(chunk.take(hand), key)
                    keys.add(key)
        self._cache.close()
        self._cache = dealt
        self._keys = sorted(keys)

    def with_carried(self) -> Iterator[tuple[Chunk, Array]]:
        """Each chunk, and a number for each of its rows that lasts from one call to the next."""
        if self._carried is None:
            self._carried = np.zeros(self.rows) if self._cache is None else self._temporary()
        start = 0
        for chunk in self:
            if isinstance(self._carried, np.ndarray):
                yield chunk, self._carried[start : start + chunk.rows]
            else:
                numbers = np.zeros(chunk.rows)
                self._carried.seek(_BYTES * start)
                self._carried.readinto(numbers.data)  # type: ignore[attr-defined]
                yield chunk, numbers
                with room_on_disk():
                    self._carried.seek(_BYTES * start)
                    self._carried.write(numbers.data)
            start += chunk.rows

    def _temporary(self) -> IO[bytes]:
        with room_on_disk():
            return self.enter_context(tempfile.TemporaryFile(prefix="lineal-"))

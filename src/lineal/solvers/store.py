"""Keeps the rows that a solver goes over many times: in memory, or past a limit in a file."""

import pickle
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import IO

import numpy as np

from lineal.errors import OutputError
from lineal.kernels.arrays import Array
from lineal.kernels.row_passes import Slab

MEMORY_CELLS = 8_000_000
"""How many numbers are held in memory."""
PILE_CELLS = 2_000_000


def joined(slabs: Sequence[Slab]) -> Slab:
    if len(slabs) == 1:
        return slabs[0]
    dense, target, sparse, weights = zip(*slabs, strict=True)
    if sparse[0] is not None:
        from scipy.sparse import vstack
    return Slab(
        np.concatenate(dense),
        np.concatenate(target),
        None if sparse[0] is None else vstack(sparse, format="csr"),
        None if weights[0] is None else np.concatenate(weights),
    )


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(
            f"The solver cannot keep its copy of the rows in {tempfile.gettempdir()}: {error}. "
            'Set TMPDIR to a folder with room for them, or use solver="normal", which needs none.'
        ) from None


class Store(ExitStack):
    """Piles of rows. Use it as a context manager, so that its files go."""

    def __init__(self) -> None:
        super().__init__()
        self._held: list[Slab] = []
        self._file: IO[bytes] | None = None
        self._ends: list[int] = []
        """Where each pile's last piece is in the file. A piece says where the one before it is."""
        self._carried: Array | IO[bytes] | None = None
        self.rows = self.cells = 0

    def __len__(self) -> int:
        return len(self._held) or len(self._ends)

    def __iter__(self) -> Iterator[Slab]:
        return map(self.pile, range(len(self)))

    def add(self, slab: Slab, borrowed: bool = False) -> None:
        """A `borrowed` slab is the user's own memory, and so costs nothing to hold."""
        self.rows, self.cells = self.rows + slab.rows, self.cells + slab.cells
        self._held.append(slab)
        if self.cells > MEMORY_CELLS and not borrowed:
            self._ends += [self._write(held, -1) for held in self._held]
            self._held.clear()

    def settle(self) -> None:
        """Call after the last `add`."""
        if self._held:
            self._held = [joined(self._held)]

    def pile(self, index: int) -> Slab:
        if self._file is None:
            return self._held[index]
        return joined(list(self._pieces(self._file, self._ends[index])))

    def deal(self, random: np.random.Generator) -> None:
        """Send each row to a random pile, so that every pile is a fair sample of a sorted file."""
        if (old := self._file) is None:
            return
        ends, self._file = [-1] * -(-self.cells // PILE_CELLS), None
        for end in self._ends:
            for slab in self._pieces(old, end):
                hands = np.array_split(random.permutation(slab.rows), len(ends))
                for pile, hand in zip(random.permutation(len(ends)), hands, strict=True):
                    if len(hand):
                        ends[pile] = self._write(slab.take(hand), ends[pile])
        old.close()
        self._ends = [end for end in ends if end >= 0]

    def with_carried(self) -> Iterator[tuple[Slab, Array]]:
        """Each pile, and a number for each of its rows that lasts from one call to the next."""
        if self._carried is None:
            self._carried = np.zeros(self.rows) if self._file is None else self._temporary()
        start = 0
        for slab in self:
            if isinstance(self._carried, np.ndarray):
                yield slab, self._carried[start : start + slab.rows]
            else:
                numbers = np.zeros(slab.rows)
                self._carried.seek(8 * start)
                self._carried.readinto(numbers.data)  # type: ignore[attr-defined]
                yield slab, numbers
                with _writing():
                    self._carried.seek(8 * start)
                    self._carried.write(numbers.data)
            start += slab.rows

    def _temporary(self) -> IO[bytes]:
        with _writing():
            return self.enter_context(tempfile.TemporaryFile(prefix="lineal-"))

    def _write(self, slab: Slab, previous: int) -> int:
        self._file = self._file or self._temporary()
        with _writing():
            position = self._file.tell()
            pickle.dump((previous, slab), self._file, protocol=5)
            self._file.flush()
        return position

    @staticmethod
    def _pieces(file: IO[bytes], position: int) -> Iterator[Slab]:
        while position >= 0:
            file.seek(position)
            position, slab = pickle.load(file)  # a nameless file that only this process wrote
            yield slab

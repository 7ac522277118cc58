"""Reads the next batches while the caller works on this one."""

from collections import deque
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from lineal.sources.stream import Pieces


def read_ahead(pieces: Pieces) -> Pieces:
    """The same batches, read up to two ahead on another thread.

    The first is read in this thread, so a file of one batch starts none.
    """
    first = list(islice(pieces, 1))
    yield from first
    if not first or first.pop().progress == 1:
        yield from pieces
        return
    with ThreadPoolExecutor(1, "lineal-read") as thread:
        waiting = deque(thread.submit(next, pieces, None) for _ in range(2))
        while (piece := waiting.popleft().result()) is not None:
            waiting.append(thread.submit(next, pieces, None))
            yield piece

"""Reads the next batch while the caller works on this one."""

import queue
import sys
import threading
from contextlib import suppress

from lineal.sources.base import Batch
from lineal.sources.stream import Pieces

_SMALL = 2


def read_ahead(pieces: Pieces) -> Pieces:
    """The same pieces. The first few are read in this thread, so a small file starts none."""
    for count, piece in enumerate(pieces, 1):
        yield piece
        if count == _SMALL:
            break
    else:
        return
    ready: queue.Queue[Batch | BaseException | None] = queue.Queue(maxsize=1)
    stop = threading.Event()

    def work() -> None:
        last: BaseException | None = None
        try:
            for piece in pieces:
                ready.put(piece)
                if stop.is_set():
                    return
        except BaseException as error:
            last = error
        finally:
            pieces.close()
        ready.put(last)

    worker = threading.Thread(target=work, name="lineal-read", daemon=True)
    worker.start()
    try:
        while (item := ready.get()) is not None:
            if isinstance(item, BaseException):
                raise item
            yield item
    finally:
        stop.set()
        while worker.is_alive() and not sys.is_finalizing():
            with suppress(queue.Empty):
                ready.get_nowait()
            worker.join(0.01)

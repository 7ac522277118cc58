"""Times the same work under another lineal, such as an earlier commit's, in the same run.

``LINEAL_BENCH_BASELINE`` names a Python that has that lineal and the benchmarks' dependencies. It
runs this checkout's benchmark code in one lasting process, which is idle unless it is being timed::

    def fitting(rows):  # At the top of a module, so that the other process can import it.
        X, y = make_data(rows)
        return lambda: lineal.fit_arrays(X, y)

    with open_baseline() as baseline:
        if baseline:
            report_against_baseline([baseline.race(fitting, rows) for rows in (100, 10**6)])
"""

import os
import pickle
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness import SETTLE_SECONDS, report, seconds_per_call

SHARE_OF_SPEED_TO_KEEP = 0.85

Preparation = Callable[..., Callable[[], Any]]
"""Makes the data, untimed, and returns the call to be timed."""


class Baseline:
    """The process that has the other lineal."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self._process = process

    def timer(self, prepare: Preparation, *arguments: Any) -> Callable[[float], float]:
        """`seconds_per_call` for ``prepare(*arguments)``, both run in the other process."""
        number = self.ask(_keep_call, prepare, arguments)
        return partial(self.ask, _time_call, number)

    def race(self, prepare: Preparation, *arguments: Any, rounds: int = 5) -> float:
        """Its best time over ours, in interleaved rounds."""
        ours = partial(seconds_per_call, prepare(*arguments))
        theirs = self.timer(prepare, *arguments)
        best = {ours: float("inf"), theirs: float("inf")}
        for _ in range(rounds):
            for timer in best:
                time.sleep(SETTLE_SECONDS)
                best[timer] = min(best[timer], timer(0))
        self.forget()
        return best[theirs] / best[ours]

    def forget(self) -> None:
        """Free the data of every timer so far."""
        self.ask(_forget_calls)

    def ask(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """What the function returns in the other process."""
        try:
            pickle.dump((function, arguments), self._process.stdin)
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        except (BrokenPipeError, EOFError):
            raise SystemExit("The baseline's process failed; its error is above.") from None


@contextmanager
def open_baseline() -> Iterator[Baseline | None]:
    """The baseline that ``LINEAL_BENCH_BASELINE`` names, or None."""
    python = os.environ.get("LINEAL_BENCH_BASELINE")
    if not python:
        yield None
        return
    # The other process starts in this checkout, where a relative path would mean something else.
    python = os.path.abspath(python) if os.sep in python else python
    with subprocess.Popen(
        [python, "-c", "from benchmarks.baseline import serve; serve()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        cwd=Path(__file__).parents[1],
    ) as process:
        baseline = Baseline(process)
        if (folder := baseline.ask(_folder_of_lineal)) == _folder_of_lineal():
            raise SystemExit(f"The baseline has the same lineal as this Python: {folder}")
        print(f"The baseline is {folder}", flush=True)
        yield baseline


def report_against_baseline(ratios: Sequence[float]) -> None:
    """Each ratio is the baseline's time over ours."""
    report(
        "the baseline's time over ours, geometric mean",
        statistics.geometric_mean(ratios),
        at_least=SHARE_OF_SPEED_TO_KEEP,
    )


# The rest runs in the other process.

_calls: list[Callable[[], Any]] = []


def serve() -> None:
    """Answer requests until the input closes."""
    warnings.simplefilter("ignore")
    # Whatever the work prints must not get among the replies.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    while sys.stdin.buffer.peek(1):
        function, arguments = pickle.load(sys.stdin.buffer)
        pickle.dump(function(*arguments), replies)
        replies.flush()


def _keep_call(prepare: Preparation, arguments: tuple[Any, ...]) -> int:
    _calls.append(prepare(*arguments))
    return len(_calls) - 1


def _time_call(number: int, duration: float) -> float:
    return seconds_per_call(_calls[number], duration)


def _forget_calls() -> None:
    _calls.clear()


def _folder_of_lineal() -> str:
    import lineal

    return str(Path(lineal.__file__).resolve().parent)

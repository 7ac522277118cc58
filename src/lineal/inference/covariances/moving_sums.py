"""Sums of the scores within a moving window, whose outer products are Newey and West's meat."""

from typing import Any

import numpy as np

from lineal.kernels import Array


class MovingSums:
    """Σ mₜ mₜᵀ over the steps t so far, where mₜ sums the scores from `lags` steps before t to t.

    Across a gap, mₜ changes only when a score enters or leaves, so each of its values is taken once
    and counted as often as it lasts. Scores may be dense or sparse.
    """

    def __init__(self, lags: int) -> None:
        self._length = lags + 1
        self._held: Any = None
        """The scores that are still in the window."""
        self._times = np.zeros(0, dtype=np.int64)
        """Theirs, counted from the last, which is at 0."""
        self.products: Any = 0

    def add(self, scores: Any, gaps: Array) -> None:
        """`gaps` has, for each score, the steps since the one before."""
        times = np.cumsum(np.minimum(gaps, self._length))  # A longer gap empties the window too.
        if self._held is not None:
            scores = _stacked(self._held, scores)
            times = np.append(self._times, times)
        self._count(scores, times, until=int(times[-1]))
        staying = int(np.searchsorted(times, times[-1] - self._length, side="right"))
        self._held = scores[staying:]
        self._times = times[staying:] - times[-1]

    def run_out(self) -> None:
        """Adds the sums that hold the last scores, and end past them."""
        self._count(self._held, self._times, until=self._length)

    def _count(self, scores: Any, times: Array, until: int) -> None:
        """Adds the sums that end at the times from 1 to `until`."""
        length = self._length
        durations = None
        if times[-1] - times[0] == len(times) - 1:  # no gaps
            changes = np.arange(1, until + 1)
            ends = (changes - times[0] + 1).clip(0, len(times))
            starts = (changes - times[0] + 1 - length).clip(0, len(times))
        else:
            changes = np.sort(np.concatenate([[1], times, times + length]), kind="stable")
            changes = changes[(changes >= 1) & (changes <= until)]
            durations = np.diff(changes, append=until + 1)
            changes, durations = changes[durations > 0], durations[durations > 0]
            ends = np.searchsorted(times, changes, side="right")
            starts = np.searchsorted(times, changes - length, side="right")
        moving = _sums_between(scores, starts, ends)
        lasting = moving if durations is None else moving * durations[:, None]
        self.products = self.products + lasting.T @ moving


def _stacked(earlier: Any, later: Any) -> Any:
    if isinstance(later, np.ndarray):
        return np.concatenate([earlier, later])
    from scipy.sparse import vstack

    return vstack([earlier, later], "csr")


def _sums_between(scores: Any, starts: Array, ends: Array) -> Any:
    """For each start, the sum of the scores from it up to its end."""
    if isinstance(scores, np.ndarray):
        running = np.zeros((len(scores) + 1, scores.shape[1]))
        np.cumsum(scores, axis=0, out=running[1:])
        return running.take(ends, axis=0) - running.take(starts, axis=0)
    from scipy.sparse import csr_array

    # Cumulative sums would be dense, so a band of ones picks the rows.
    edges = np.append(0, np.cumsum(ends - starts))
    picked = np.arange(edges[-1]) + np.repeat(starts - edges[:-1], ends - starts)
    band = csr_array((np.ones(len(picked)), picked, edges), (len(starts), scores.shape[0]))
    return band @ scores

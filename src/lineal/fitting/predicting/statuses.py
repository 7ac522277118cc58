"""Counts the rows that got no prediction, for one warning about them all."""

import numpy as np

from lineal.errors import warn
from lineal.kernels import Array
from lineal.messages import advice, option
from lineal.model.prediction import MISSING, NOT_ESTIMABLE, OK, STATUSES, UNSEEN_LEVEL

_CAUSES = {
    MISSING: "a missing or infinite value",
    UNSEEN_LEVEL: "a level that the fit never saw",
    NOT_ESTIMABLE: "a combination of values that the fit cannot estimate",
}
STATUS_ADVICE = advice(
    "see each row's status with " + option("predict_frame", text="predict_frame")
)


class StatusCounts:
    """How many rows have had each status so far."""

    def __init__(self) -> None:
        self._counts = np.zeros(len(STATUSES), dtype=int)

    @property
    def total(self) -> int:
        return int(self._counts.sum())

    def add(self, statuses: Array) -> None:
        if statuses.any():
            self._counts += np.bincount(statuses, minlength=len(STATUSES))
        else:  # the usual case, and much quicker to count
            self._counts[OK] += len(statuses)

    def warn(self, fate: str) -> None:
        """Warn if any row was not OK. `fate` goes on from "3 of 10 rows": "were not scored"."""
        failed = self.total - self._counts[OK]
        if not failed:
            return
        causes = "; ".join(
            f"{self._counts[status]:,} with {cause}"
            for status, cause in _CAUSES.items()
            if self._counts[status]
        )
        warn(f"{failed:,} of {self.total:,} rows {fate}: {causes}. " + STATUS_ADVICE)

"""Counts the rows that got no prediction, for one warning about them all."""

import numpy as np

from lineal.errors import warn
from lineal.kernels import Array
from lineal.model.prediction import MISSING, NOT_ESTIMABLE, OK, STATUSES, UNSEEN_LEVEL
from lineal.support.messages import advice, counted, option

_CAUSES = {
    MISSING: "a missing or infinite value",
    UNSEEN_LEVEL: "a level that the fit never saw",
    NOT_ESTIMABLE: "a combination of values that the fit cannot estimate",
}
_SEE_STATUS = "see each row's status with " + option("predict_frame", text="predict_frame")
STATUS_ADVICE = advice(_SEE_STATUS)
AVERAGE_REMEDY = "give a new level the average effect with " + option("unseen", "mean")


def some_rows(count: int, total: int, verb_for_one: str, verb_for_several: str) -> str:
    """``1 of 10 rows has``, ``3 of 10 rows have``."""
    verb = verb_for_one if count == 1 else verb_for_several
    return f"{count:,} of {counted(total, 'row')} {verb}"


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

    def warn(self, fate_of_one: str, fate_of_several: str, could_average: bool = False) -> None:
        """Warn if any row was not OK. A fate goes on from "3 of 10 rows": "were not scored".

        Say if the caller `could_average` the levels, to answer a row with a new one.
        """
        failed = self.total - self._counts[OK]
        if not failed:
            return
        causes = "; ".join(
            f"{self._counts[status]:,} with {cause}"
            for status, cause in _CAUSES.items()
            if self._counts[status]
        )
        subject = some_rows(failed, self.total, fate_of_one, fate_of_several)
        remedies = [AVERAGE_REMEDY] if could_average and self._counts[UNSEEN_LEVEL] else []
        warn(f"{subject}: {causes}. " + advice(*remedies, _SEE_STATUS))

"""Collects an iterative solver's steps into a history of bounded size."""

from collections.abc import Sequence

import numpy as np

from lineal.kernels import Array
from lineal.moments import Coding
from lineal.solvers.history import History
from lineal.support.messages import counted

MOST_STEPS = 100_000
_MOST_COEFFICIENTS = 10_000_000
"""A history holds no more steps, and no more coefficients in all, than these: about 80 MB."""
_LEAST_STEPS = 100
"""It may hold so many steps however wide the model is."""
_PATH_POINTS = 1_000
"""More than a picture of the path can show."""

# The columns of the table of recorded steps.
_STEP = 0
_LOSS = 1
_COEF = slice(2, None)


class Recorder:
    """Records each step of a descent.

    Past its limit it keeps every second step, then every fourth, and always the last.
    """

    def __init__(self, coding: Coding, keep_coef: bool = False, unit: str = "step") -> None:
        self._coding = coding
        self._keep_coef = keep_coef
        self._unit = unit
        self.wants_coef = keep_coef or coding.size == 2
        """Whether `add` needs the coefficients. Two are always kept, since they can be drawn."""
        self.count = 0
        """The steps so far, whether they were kept or not."""
        self._limit = MOST_STEPS
        if keep_coef:
            self._limit = min(MOST_STEPS, max(_LEAST_STEPS, _MOST_COEFFICIENTS // coding.size))
        self._parts: list[Array] = []
        self._last = np.empty((0, _COEF.start + coding.size * self.wants_coef))
        self._stride = 1
        self._held = 0

    @property
    def spent(self) -> str:
        """Such as "1 step" or "2,000 epochs"."""
        return counted(self.count, self._unit)

    def add(self, losses: "Array | Sequence[float]", coef: "Array | None" = None) -> None:
        """Some steps' losses and, if it `wants_coef`, their coefficients; all in solved units."""
        steps = self.count + 1 + np.arange(len(losses))
        if not len(steps):
            return
        rows = np.column_stack([steps, losses] if coef is None else [steps, losses, coef])
        self.count = int(steps[-1])
        self._last = rows[-1:]
        kept = rows[steps % self._stride == 0]
        if len(kept):
            self._parts.append(kept)
            self._held += len(kept)
        while self._held > self._limit:
            self._stride *= 2
            rows = np.concatenate(self._parts)
            self._parts = [rows[rows[:, _STEP] % self._stride == 0]]
            self._held = len(self._parts[0])

    def history(
        self,
        least: float | None = None,
        start: "Array | None" = None,
        contours: tuple[Array, Array] | None = None,
    ) -> History:
        """The kept steps, in the user's units.

        If the `least` loss is given, the recorded losses were the excess over it. The first
        coefficients `start`, and the optimum and axes in `contours`, are for a picture of two.
        """
        is_last_kept = self.count % self._stride == 0
        rows = np.concatenate([*self._parts, self._last[:0] if is_last_kept else self._last])
        coding = self._coding
        target_unit = int(coding.exponents[-1])
        coef_units = coding.coef_exponents
        with np.errstate(over="ignore"):
            coef = np.ldexp(rows[:, _COEF], coef_units) if self.wants_coef else None
            path = optimum = axes = None
            if coding.size == 2 and coef is not None and contours is not None:
                first = np.zeros(2) if start is None else np.ldexp(start, coef_units)
                path = _thinned(np.vstack([first, coef]))
                optimum = np.ldexp(contours[0], coef_units)
                axes = np.ldexp(contours[1], coef_units[:, None] - target_unit)
            return History(
                loss=np.ldexp(rows[:, _LOSS] + (least or 0.0), 2 * target_unit),
                coef=coef if self._keep_coef else None,
                steps=rows[:, _STEP].astype(np.int64) if self._stride > 1 else None,
                excess=None if least is None else np.ldexp(rows[:, _LOSS], 2 * target_unit),
                unit=self._unit,
                names=() if path is None else coding.names,
                path=path,
                optimum=optimum,
                axes=axes,
            )


def _thinned(path: Array) -> Array:
    """At most `_PATH_POINTS` of the path: all its first steps, the longest, and then ever fewer."""
    if len(path) <= _PATH_POINTS:
        return path
    half = _PATH_POINTS // 2
    later = np.geomspace(half, len(path) - 1, half).round().astype(int)
    return path[np.union1d(np.arange(half), later)]

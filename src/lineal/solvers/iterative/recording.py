"""Collects an iterative solver's steps into a history of bounded size."""

from collections.abc import Sequence

import numpy as np

from lineal.history import History
from lineal.kernels import Array
from lineal.moments import Coding

MOST_STEPS = 100_000
_MOST_COEFFICIENTS = 10_000_000
_PATH_POINTS = 1_000


class Recorder:
    """Records each step of a descent.

    Past its limit it keeps every second step, then every fourth, and always the last.
    """

    def __init__(self, coding: Coding, keep_coef: bool = False, unit: str = "step") -> None:
        self._coding, self._keep_coef, self._unit = coding, keep_coef, unit
        self.wants_coef = keep_coef or coding.size == 2
        self._limit = MOST_STEPS
        if keep_coef:
            self._limit = min(MOST_STEPS, max(100, _MOST_COEFFICIENTS // coding.size))
        self._parts: list[Array] = []
        self._last = np.empty((0, 2 + coding.size * self.wants_coef))
        self._stride, self._held = 1, 0
        self.count = 0

    @property
    def spent(self) -> str:
        """Such as "1 step" or "2,000 epochs"."""
        return f"{self.count:,} {self._unit}{'s' * (self.count != 1)}"

    def add(self, losses: "Array | Sequence[float]", coef: "Array | None" = None) -> None:
        """Some steps' losses and, if it `wants_coef`, their coefficients; all in solved units."""
        steps = self.count + 1 + np.arange(len(losses))
        if not len(steps):
            return
        rows = np.column_stack([steps, losses, *([] if coef is None else [coef])])
        self.count, self._last = int(steps[-1]), rows[-1:]
        if len(kept := rows[steps % self._stride == 0]):
            self._parts.append(kept)
            self._held += len(kept)
        while self._held > self._limit:
            self._stride *= 2
            rows = np.concatenate(self._parts)
            self._parts = [rows[rows[:, 0] % self._stride == 0]]
            self._held = len(self._parts[0])

    def history(
        self,
        least: float | None = None,
        start: "Array | None" = None,
        contours: tuple[Array, Array] | None = None,
    ) -> History:
        """With `least`, the losses were the excess over it. `contours`: the optimum and axes."""
        rows = np.concatenate([*self._parts, self._last[: bool(self.count % self._stride)]])
        coding = self._coding
        unit, units = int(coding.exponents[-1]), coding.coef_exponents
        with np.errstate(over="ignore"):
            coef = np.ldexp(rows[:, 2:], units) if self.wants_coef else None
            path = optimum = axes = None
            if coding.size == 2 and coef is not None and contours is not None:
                path = np.vstack([np.zeros(2) if start is None else np.ldexp(start, units), coef])
                if len(path) > _PATH_POINTS:  # the first steps are the longest
                    later = np.geomspace(_PATH_POINTS // 2, len(path) - 1, _PATH_POINTS // 2)
                    path = path[np.union1d(np.arange(_PATH_POINTS // 2), later.round().astype(int))]
                optimum, axes = (
                    np.ldexp(contours[0], units),
                    np.ldexp(contours[1], units[:, None] - unit),
                )
            return History(
                loss=np.ldexp(rows[:, 1] + (least or 0.0), 2 * unit),
                coef=coef if self._keep_coef else None,
                steps=rows[:, 0].astype(np.int64) if self._stride > 1 else None,
                excess=None if least is None else np.ldexp(rows[:, 1], 2 * unit),
                unit=self._unit,
                names=() if path is None else coding.names,
                path=path,
                optimum=optimum,
                axes=axes,
            )

"""Brings predictions from the scale of the model's response to the one that was asked for."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lineal.fitting.predicting.request import Scale
from lineal.kernels import Array
from lineal.kinds import Feature, require
from lineal.model import Model
from lineal.model.prediction import Interval

if TYPE_CHECKING:
    from lineal.inference.answers.scales import Undoing


class Rescaling(NamedTuple):
    """How to undo the transformation of a response. The default changes nothing.

    Undoing a logarithm gives the median. With normal errors of standard deviation s, the mean is
    exp(μ + s² / 2), and a row of weight w has s = sigma / √w.
    """

    undo: "Undoing | None" = None
    sigma: float | Array | None = None
    """Only where a logarithm is to give the mean: one for all the rows, or one for each."""

    @property
    def needs_weights(self) -> bool:
        return self.sigma is not None

    @property
    def is_decreasing(self) -> bool:
        """Whether it reverses the order of predictions, as undoing a reciprocal does."""
        return bool(np.diff(self.values(np.array([0.25, 0.5])))[0] < 0)

    def values(self, values: Array, weights: Array | None = None) -> Array:
        """The predictions on the new scale."""
        if self.undo is None:
            return values
        return self.undo(values, self._error_sd(weights))

    def limits(
        self, lower: Array, upper: Array, interval: Interval, weights: Array | None
    ) -> tuple[Array, Array]:
        """The limits on the new scale. Those for a new row are quantiles, so are not corrected."""
        if self.undo is None:
            return lower, upper
        error_sd = self._error_sd(weights) if interval == "confidence" else 0.0
        return self.undo.limits((lower, upper), error_sd)

    def _error_sd(self, weights: Array | None) -> float | Array:
        if self.sigma is None:
            return 0.0
        if weights is None:
            return self.sigma
        return self.sigma / np.sqrt(np.where(weights > 0, weights, np.nan))


_UNCHANGED = Rescaling()


def rescaling_of(model: Model, scale: Scale) -> Rescaling:
    """The way from this model's response to `scale`; an error if there is none."""
    if scale == "model":
        return _UNCHANGED
    from lineal.inference.answers.scales import for_scale

    undo = for_scale(model.solution, scale)
    if scale == "original" or undo is None or not undo.functions:
        return Rescaling(undo)
    require(Feature.CALIBRATION, model.solution, "the correction of the mean")
    return Rescaling(undo, model.statistics.sigma)

"""The options of a prediction, checked before any row is read."""

from typing import Any, Literal, NamedTuple

from lineal.errors import OptionError
from lineal.fitting.options import is_boolean, one_of, read_level, read_switch
from lineal.model.prediction import Interval
from lineal.support.messages import option

Scale = Literal["model", "original", "mean"]


class PredictionRequest(NamedTuple):
    """What is wanted for each new row."""

    scale: Scale = "model"
    interval: Interval = None
    level: float | None = None
    """None for the default, which for conformal limits is the level that they were made at."""
    weights: Any = None
    """As the user gave them: a number, an expression, an array, or True for the fit's own."""
    with_fit: bool = True
    with_residual: bool = False
    with_range: bool = False
    """Whether to say which rows lie outside the range that was fitted."""
    random: bool = True
    """Whether a mixed fit adds its levels' effects."""
    averages_unseen: bool = False
    """Whether a new level takes the average effect."""

    @property
    def columns(self) -> list[str]:
        """The names of the numbers that each row gets, in the order of a frame."""
        names = ["fit"] if self.with_fit else []
        if self.interval:
            names += ["lower", "upper"]
        if self.with_residual:
            names.append("residual")
        return names


def read_scale(scale: Any) -> Scale:
    one_of("scale", scale, ("model", "original", "mean"))
    return scale


def read_unseen(unseen: Any) -> bool:
    """`PredictionRequest.averages_unseen`."""
    one_of("unseen", unseen, (None, "mean"))
    return unseen == "mean"


def read_frame_request(
    *,
    interval: Any,
    level: Any,
    weights: Any,
    scale: Any,
    residuals: bool = False,
    random: Any = True,
    unseen: Any = None,
) -> PredictionRequest:
    """The request that the arguments of `predict_frame` stand for."""
    one_of("interval", interval, (None, "confidence", "prediction", "conformal"))
    level = None if level is None else read_level(level)
    scale = read_scale(scale)
    if is_boolean(weights):  # before True can be taken for the number 1
        weights = True if weights else None
    if weights is not None and interval != "prediction" and scale != "mean":
        raise OptionError(
            option("weights")
            + " sets the width of "
            + option("interval", "prediction")
            + " and the correction of "
            + option("scale", "mean")
            + ", and has no other use."
        )
    return PredictionRequest(
        scale=scale,
        interval=interval,
        level=level,
        weights=weights,
        with_residual=residuals,
        with_range=True,
        random=read_switch("random", random),
        averages_unseen=read_unseen(unseen),
    )

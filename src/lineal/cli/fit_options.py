"""Turns the flags of ``lineal fit`` into the library's options."""

from contextlib import suppress
from typing import Any

import lineal
from lineal.cli.flag_checks import at_most_one, flag_of, given, refuse
from lineal.cli.flags import ModelFlags
from lineal.errors import OptionError

_SAME_AS_OPTIONS = (
    "weights",
    "frequency",
    "where",
    "missing",
    "singletons",
    "precision",
    "threads",
    "errors",
)
_DEFAULT_FOLDS = 10
_DESCENTS = ("gd", "sgd")


def fit_options(flags: ModelFlags) -> dict[str, Any]:
    """The keywords for `lineal.fit`. A flag that would have no effect is refused."""
    uses_seed = flags.solver == "sgd" or flags.cv or flags.wild or chooses_alpha(flags)
    if not (uses_seed or flags.loss == "mm"):
        refuse(
            given(flags, "seed"),
            "has no use here. It is for --solver sgd, --loss mm, --cv, --wild and an alpha of cv.",
        )
    return {
        **given(flags, *_SAME_AS_OPTIONS),
        "vcov": _vcov(flags),
        "solver": _solver(flags),
        "penalty": _penalty(flags),
        "loss": _loss(flags),
        "reml": not flags.ml,
        **_timeline(flags),
    }


def _timeline(flags: ModelFlags) -> dict[str, Any]:
    """Without a unit, the periods of Driscoll-Kraay errors are no series, and may be any labels."""
    options = given(flags, "time", "unit", "step")
    if flags.driscoll_kraay is not None and list(options) == ["time"]:
        return {}
    with suppress(KeyError, ValueError):
        options["step"] = float(options["step"])
    return options


def chooses_alpha(flags: ModelFlags) -> bool:
    """Whether a penalty is to be cross-validated. ``--cv`` then counts its folds."""
    return "cv" in (flags.ridge, flags.lasso)


def _loss(flags: ModelFlags) -> Any:
    """With several quantiles, that of the first."""
    at_most_one(given(flags, "loss", "quantile"), "A quantile is a loss of its own.")
    if flags.loss != "huber":
        refuse(given(flags, "huber_k"), "needs --loss huber.")
    if flags.quantile:
        return lineal.Quantile(flags.quantile[0])
    if flags.huber_k is not None:
        return lineal.Huber(flags.huber_k)
    return lineal.MM(flags.seed or 0) if flags.loss == "mm" else flags.loss or "squared"


def _vcov(flags: ModelFlags) -> Any:
    error_flags = given(flags, "vcov", "cluster", "newey_west", "driscoll_kraay")
    at_most_one(error_flags, "Choose one kind of standard error.")
    clusters = flags.cluster or []
    if len(clusters) != 1:
        refuse(given(flags, "wild"), "needs clusters by one column. Give --cluster once.")
    if len(clusters) < 2:
        refuse(given(flags, "repair"), "is for two-way clusters. Give --cluster twice.")
    if flags.driscoll_kraay is not None and flags.time is not None:
        return lineal.DriscollKraay(flags.time, flags.driscoll_kraay)
    refuse(given(flags, "driscoll_kraay"), "needs the periods. Name their column with --time.")
    if clusters:
        if len(clusters) > 2 or len(set(clusters)) < len(clusters):
            raise OptionError("--cluster takes one column or, given twice, two different ones.")
        return lineal.Cluster(*clusters, repair=flags.repair)
    if flags.newey_west is not None:
        lags = flags.newey_west.strip().lower()
        if not (lags.isdecimal() or lags == "auto"):
            raise OptionError(f"--newey-west takes a number of lags, or auto, and not {lags!r}.")
        return lineal.NeweyWest(None if lags == "auto" else int(lags))
    return flags.vcov or "iid"


def _solver(flags: ModelFlags) -> Any:
    settings = given(flags, "learning_rate", "max_iter", "tol")
    if flags.standardize and flags.solver in _DESCENTS:
        settings["standardize"] = True
    if flags.solver in ("sgd", "lsmr"):
        refuse(given(flags, "precision"), f"has no effect on {flags.solver}. Leave it out.")
    if flags.solver == "gd" and settings:
        return lineal.GradientDescent(**settings)
    if flags.solver == "sgd":
        if "max_iter" in settings:
            settings["epochs"] = settings.pop("max_iter")
        return lineal.SGD(**settings, **given(flags, "seed"))
    refuse(settings, "is a setting of descent. Add --solver gd or --solver sgd, or leave it out.")
    return flags.solver


def _penalty(flags: ModelFlags) -> Any:
    asked = given(flags, "ridge", "lasso")
    at_most_one(asked, "For an elastic net, give --lasso ALPHA with --l1-ratio.")
    if not asked:
        refuse(given(flags, "l1_ratio"), "needs a penalty. Add --lasso or --ridge.")
        if flags.solver not in _DESCENTS:
            remedy = "Add --lasso, --ridge or --solver gd."
            refuse(given(flags, "standardize"), f"needs a penalty or a descent. {remedy}")
        return None
    [(name, text)] = asked.items()
    alpha = _alpha(name, text, flags)
    if flags.l1_ratio is not None:
        return lineal.L1L2(alpha, flags.l1_ratio, standardize=flags.standardize)
    penalty = lineal.L2 if name == "ridge" else lineal.L1
    return penalty(alpha, standardize=flags.standardize)


def _alpha(name: str, text: str, flags: ModelFlags) -> "float | lineal.CV":
    """The value of ``--ridge`` or ``--lasso``, whichever is `name`."""
    if text == "cv":
        return lineal.CV(flags.cv or _DEFAULT_FOLDS, flags.seed or 0)
    try:
        return float(text)
    except ValueError:
        raise OptionError(f"{flag_of(name)} takes a number or cv, not {text!r}.") from None

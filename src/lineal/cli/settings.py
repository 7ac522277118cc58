"""Turns the flags of ``lineal fit`` into the library's options."""

from typing import Any

import lineal
from lineal.cli.flags import Modelling, at_most_one, flag_of, given, refuse
from lineal.errors import OptionError


def fit_options(flags: Modelling) -> dict[str, Any]:
    if not (flags.solver == "sgd" or flags.cv or flags.wild or chooses_alpha(flags)):
        refuse(
            given(flags, "seed"),
            "has no use here. It is for --solver sgd, --cv, --wild and an alpha of cv.",
        )
    plain = given(flags, "weights", "frequency", "where", "missing", "singletons")
    plain |= given(flags, "precision", "threads")
    return {**plain, "vcov": _vcov(flags), "solver": _solver(flags), "penalty": _penalty(flags)}


def chooses_alpha(flags: Modelling) -> bool:
    return "cv" in (flags.ridge, flags.lasso)


def _vcov(flags: Modelling) -> Any:
    kinds = given(flags, "vcov", "cluster", "newey_west", "driscoll_kraay")
    at_most_one(kinds, "Choose one kind of standard error.")
    if len(flags.cluster or ()) != 1:
        refuse(given(flags, "wild"), "needs clusters by one column. Give --cluster once.")
    if flags.driscoll_kraay is not None and flags.time is not None:
        return lineal.DriscollKraay(flags.time, flags.driscoll_kraay)
    refuse(given(flags, "driscoll_kraay"), "needs the periods. Name their column with --time.")
    refuse(given(flags, "time"), "is for --driscoll-kraay. A window is sorted by --order.")
    if flags.cluster:
        if len(flags.cluster) > min(len(set(flags.cluster)), 2):
            raise OptionError("--cluster takes one column or, given twice, two different ones.")
        return lineal.Cluster(*flags.cluster)
    if flags.newey_west is not None:
        return lineal.NeweyWest(flags.newey_west)
    return flags.vcov or "iid"


def _solver(flags: Modelling) -> Any:
    settings = given(flags, "learning_rate", "max_iter", "tol")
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


def _penalty(flags: Modelling) -> Any:
    asked = given(flags, "ridge", "lasso")
    at_most_one(asked, "For an elastic net, give --lasso ALPHA with --l1-ratio.")
    if not asked:
        refuse(given(flags, "l1_ratio", "standardize"), "needs a penalty. Add --lasso or --ridge.")
        return None
    [(name, text)] = asked.items()
    alpha = lineal.CV(flags.cv or 10, flags.seed or 0) if text == "cv" else _alpha(name, text)
    if flags.l1_ratio is not None:
        return lineal.L1L2(alpha, flags.l1_ratio, standardize=flags.standardize)
    return (lineal.L2 if name == "ridge" else lineal.L1)(alpha, standardize=flags.standardize)


def _alpha(name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise OptionError(f"{flag_of(name)} takes a number or cv, not {text!r}.") from None

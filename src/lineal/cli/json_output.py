"""What ``--json`` prints: one object of strict JSON, on one line."""

import json
import math
from contextlib import suppress
from dataclasses import fields, is_dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from lineal.cli.flag_checks import DEFAULT_LEVEL
from lineal.cli.spelling import with_flags
from lineal.errors import UnavailableError
from lineal.solvers.history import History

if TYPE_CHECKING:
    from lineal import Fit, Fits

_MEMBERS = (
    *("formula", "equation", "terms", "coef", "coefficients", "se", "t", "p", "confint", "cov"),
    *("n", "n_dropped", "n_excluded", "rank", "aliased", "df_resid", "rss", "sigma", "r2"),
    *("adj_r2", "f", "f_p", "loglik", "aic", "bic", "digits", "solver", "penalty", "wald"),
)
_MEMBERS_OF_ABSORBED = ("absorbed", "n_singletons", "r2_within")
_MEMBERS_OF_MIXED = ("df", "random_cov", "icc", "r2_marginal", "r2_conditional")


def fit_object(fit: "Fit", level: float = DEFAULT_LEVEL) -> dict[str, Any]:
    """The fit's members by name, with None for those that it refuses."""

    def member(name: str) -> Any:
        try:
            return fit.confint(level) if name == "confint" else getattr(fit, name)
        except UnavailableError:
            return None

    members = {name: member(name) for name in _MEMBERS}
    if fit.absorbed:
        members |= {name: member(name) for name in _MEMBERS_OF_ABSORBED}
    with suppress(UnavailableError):
        members["variances"] = fit.variances().to_dicts()
        members |= {name: member(name) for name in _MEMBERS_OF_MIXED}
    with suppress(UnavailableError):
        members["subsets"] = fit.subsets.to_dicts()
    with suppress(UnavailableError):
        members["att"] = fit.att(level=level).row(0, named=True)
    with suppress(UnavailableError):
        members["rho"] = fit.rho
    if limits := fit._model.conformal:
        members["conformal"] = {"level": limits.level, "by": limits.by, "n": limits.n}
    if fit.loss != "squared":
        members["loss"] = {"name": type(fit.loss).__name__.lower(), **vars(fit.loss)}
    with suppress(UnavailableError):
        members["iv_tests"] = fit.iv_tests().to_dicts()
    members["notes"] = fit.notes
    return members


def fits_object(fits: "Fits", level: float = DEFAULT_LEVEL) -> dict[str, Any]:
    """The table of many fits. Responses are few, so each also has the object of its own fit."""
    members: dict[str, Any] = {
        "formula": fits._collection.formula,
        "n_dropped": fits.n_dropped,
        "table": fits.table(level).to_dicts(),
    }
    if fits._collection.of_responses:
        members["fits"] = {response: fit_object(fit, level) for response, fit in fits.items()}
    return members


def to_json(value: Any) -> str:
    """NaN and the infinities, which JSON lacks, are written as null."""
    return json.dumps(_plain(value), allow_nan=False)


def _plain(value: Any) -> Any:
    """The value in the types that JSON has. Anything else, such as a date, becomes its text."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, History):  # The rest of it is for drawing.
        return {"loss": _plain(value.loss)}
    if is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, str):
        return with_flags(value)
    return value if isinstance(value, int | None) else str(value)

"""The statistics at the foot of a table of fits."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from lineal.errors import OptionError, UnavailableError
from lineal.inference.covariances import describe
from lineal.kinds.instrumented.kind import InstrumentedKind
from lineal.model import Model
from lineal.support.messages import did_you_mean, number, option, p_value
from lineal.text.grid import Row
from lineal.text.marked import joined

if TYPE_CHECKING:
    from lineal import Fit

_DEFAULT = ("vcov", "n", "r2", "r2_within")
_STATISTICS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "vcov": ("Standard errors", str),
    "n": ("Observations", "{:,}".format),
    "mean_y": ("Mean of response", lambda value: number(value, 4)),
    "r2": ("R²", "{:.3f}".format),
    "adj_r2": ("Adjusted R²", "{:.3f}".format),
    "r2_within": ("Within R²", "{:.3f}".format),
    "sigma": ("Residual error", lambda value: number(value, 4)),
    "rss": ("RSS", number),
    "df_resid": ("Residual df", "{:,}".format),
    "f": ("F", "{:.2f}".format),
    "f_p": ("p of F", p_value),
    "wald": ("Wald F", "{:.2f}".format),
    "wald_p": ("p of Wald F", p_value),
    "first_stage_f": ("First-stage F", "{:.2f}".format),
    "loglik": ("Log-likelihood", "{:.1f}".format),
    "aic": ("AIC", "{:.1f}".format),
    "bic": ("BIC", "{:.1f}".format),
    "n_clusters": ("Clusters", "{:,}".format),
    "n_dropped": ("Rows with gaps", "{:,}".format),
    "n_singletons": ("Singletons dropped", "{:,}".format),
}
_KEEP_PLAIN_SUMS = {"absorbed", "instrumented", "penalized", "quantile", "robust"}
"""The kinds whose summary has the sums of the rows as they are. A mixed fit's are under V⁻¹."""


def statistic(fit: "Fit", name: str) -> Any:
    """One of the figures at the foot of a table; None if the fit has no such thing."""
    covariance = fit._model.covariance
    if name == "n_clusters":
        return min(covariance.clusters) if covariance.name == "cluster" else None
    if name == "mean_y":
        return _mean_response(fit._model)
    if name == "first_stage_f":
        strengths = list(_first_stage_fs(fit._model).values())
        return strengths[0] if len(strengths) == 1 else None
    if name == "vcov":
        return describe(covariance).in_table if fit._model.estimates.has_errors else "None"
    try:
        value: Any
        if name in ("wald", "wald_p"):
            value = fit.wald.f if name == "wald" else fit.wald.p
        else:
            value = getattr(fit, name, None) if name in _STATISTICS else None
    except UnavailableError:
        return None
    return None if value is None or math.isnan(value) else value


def _mean_response(model: Model) -> float | None:
    """Over the fitted rows, by their weights. None if the fit has not kept the sums."""
    solution = model.solution
    summary = solution.summary
    if summary is None or any(kind.name not in _KEEP_PLAIN_SUMS for kind in solution.kinds):
        return None
    coding = solution.coding
    total = coding.response.times(summary.sums)[0, 0]
    return math.ldexp(total / summary.total_weight, int(coding.exponents[-1]))


def _first_stage_fs(model: Model) -> dict[str, float | None]:
    """That of `Fit.iv_tests`, for each instrumented term."""
    for kind in model.solution.kinds:
        if isinstance(kind, InstrumentedKind):
            pairs = zip(kind.first_stages, kind.tests.strength[:, 0].tolist(), strict=True)
            return {term: None if math.isnan(f) else f for term, f in pairs}
    return {}


def _first_stage_rows(fits: Sequence["Fit"], label: Callable[[str], str]) -> dict[str, Row]:
    """A row for each instrumented term, if any fit has several. Otherwise one row serves all."""
    strengths = [_first_stage_fs(fit._model) for fit in fits]
    if all(len(own) <= 1 for own in strengths):
        return {}
    title, _ = _STATISTICS["first_stage_f"]
    rows = {}
    for term in dict.fromkeys(term for own in strengths for term in own):
        cells = _cells("first_stage_f", [own.get(term) for own in strengths])
        rows[f"first_stage_f: {term}"] = (joined([title, label(term)], ": "), *cells)
    return rows


def _cells(name: str, values: Sequence[Any]) -> list[str]:
    _, written = _STATISTICS[name]
    return ["" if value is None else written(value) for value in values]


def foot_rows(
    fits: Sequence["Fit"], statistics: Any, label: Callable[[str], str]
) -> dict[str, Row]:
    """A row for each statistic. One that was not asked for by name is left out if no fit has it."""
    names: Any = _DEFAULT if statistics is None else statistics
    rows: dict[str, Row] = {}
    for name in names if np.iterable(names) and not isinstance(names, str) else [names]:
        if not isinstance(name, str) or name not in _STATISTICS:
            raise OptionError(
                option("statistics")
                + f" names {name!r}, which is not known.{did_you_mean(str(name), _STATISTICS)} "
                f"Choose from {', '.join(_STATISTICS)}."
            )
        if name == "first_stage_f" and (by_term := _first_stage_rows(fits, label)):
            rows |= by_term
            continue
        title, _ = _STATISTICS[name]
        values = [statistic(fit, name) for fit in fits]
        if statistics is not None or any(value is not None for value in values):
            rows[name] = (title, *_cells(name, values))
    return rows

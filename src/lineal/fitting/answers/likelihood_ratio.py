"""Likelihood-ratio tests between nested models, of which some have random effects."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

from lineal.errors import OptionError, UnavailableError
from lineal.fitting.answers.nested_tests import check_rows
from lineal.inference.answers.nesting import is_nested
from lineal.kinds import Feature, require
from lineal.kinds.mixed.kind import MixedKind
from lineal.model import Model
from lineal.solvers.mixed.deviance import Deviance
from lineal.solvers.mixed.elimination import Layout
from lineal.solvers.mixed.optimum import optimum


def likelihood_ratio_tests(models: Sequence[Model]) -> dict[str, Any]:
    """Each model against the one before it. REML likelihoods cannot be compared, so it uses ML."""
    from scipy.special import chdtrc

    for model in models:
        require(Feature.LIKELIHOOD, model.solution)
    for i, (small, big) in enumerate(itertools.pairwise(models)):
        check_rows(small, big, f"Fits {i + 1} and {i + 2}")
        _check_nesting(small, big)
    logliks = list(map(_loglik_under_ml, models))
    counts = [model.statistics.n_parameters for model in models]
    df = [more - fewer for fewer, more in itertools.pairwise(counts)]
    chi2 = [max(2 * (higher - lower), 0.0) for lower, higher in itertools.pairwise(logliks)]
    p = [float(chdtrc(k, x)) if k else math.nan for k, x in zip(df, chi2, strict=True)]
    return {
        "formula": [model.plan.formula for model in models],
        "n_parameters": counts,
        "loglik": logliks,
        "df": [None, *df],
        "chi2": [None, *chi2],
        "p": [None, *p],
    }


def _mixed(model: Model) -> MixedKind | None:
    return next((kind for kind in model.solution.kinds if isinstance(kind, MixedKind)), None)


def _loglik_under_ml(model: Model) -> float:
    """A fit by REML is made again from the sums that it kept."""
    kind = _mixed(model)
    if kind is None or not kind.reml:
        return model.statistics.loglik
    found = optimum(Deviance(Layout(kind.effects.system), reml=False))
    if not found.converged:
        raise UnavailableError(f"Under ML, {model.plan.formula} does not converge. Simplify it.")
    return -found.point.deviance / 2


def _free_covariances(model: Model) -> set[tuple[Any, ...]]:
    """The variances and covariances that the model estimates: a factor, and two effects' names."""
    if (kind := _mixed(model)) is None:
        return set()
    return {
        (frozenset(factor.parts), *pair)
        for factor, grouping in zip(
            model.plan.groupings, kind.effects.system.groupings, strict=True
        )
        for span in grouping.spans
        for pair in itertools.product(grouping.names[span], repeat=2)
    }


def _is_special_case(small: Model, big: Model) -> bool:
    # Absorbed effects and AR(1) errors have parameters that no mixed model has.
    if any(kind.name != MixedKind.name for model in (small, big) for kind in model.solution.kinds):
        return False
    has_effects = _free_covariances(small) <= _free_covariances(big)
    return has_effects and is_nested(small.solution, big.solution)


def _check_nesting(small: Model, big: Model) -> None:
    if _is_special_case(small, big):
        return
    if _is_special_case(big, small):
        raise OptionError(
            f"{big.plan.formula} is nested in {small.plan.formula}, which comes before it. Give "
            "the fits from the smallest to the largest."
        )
    raise UnavailableError(
        f"{small.plan.formula} is not nested in {big.plan.formula}, so no likelihood-ratio test "
        "compares them. Fit both with reml=False, and compare their aic."
    )

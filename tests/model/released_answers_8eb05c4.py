"""The questions that `released_8eb05c4/freeze.py` put to its release: the earlier ones, and more.

Their meaning may not change. None asks for the digits, iterations or reason of a fit that is solved
after loading, or for the text of a summary.
"""

import numpy as np
from model import released_answers as earlier
from model.released_answers import NEW_ROWS, ROWS, brief, matrix, saved, scattered

import lineal

MEMBERS = {
    "Fit": "t f_p bic n_singletons r2_within",
    "Calibration": "estimate lower upper",
    "Coefficient": "coef se t p lower upper",
    "Comparison": "notes",
    "DriscollKraay": "time lags",
    "Estimate": "estimate se t p lower upper",
    "Files": "rows comment",
    "WildTest": "statistic p draws",
}


def questions(thing):
    kind = type(thing).__name__
    asked = earlier.questions(thing)
    for name in MEMBERS.get(kind, "").split():
        asked[name] = lambda name=name: getattr(thing, name)
    if kind == "Fit":
        return asked | fit_questions(thing)
    if kind == "Fits":
        return asked | collection_questions(thing)
    if hasattr(thing, "get_params"):
        return estimator_questions(thing, asked)
    if kind == "Comparison":
        return asked | {"cells": thing.to_frame, "markdown": thing.to_markdown}
    if kind == "DriscollKraay":
        return asked | {"se": lambda: lineal.fit("y ~ x | g", ROWS, vcov=thing).se}
    if kind in ("L1", "L2", "L1L2"):
        asked["refit"] = asked.pop("coef")
    if "is_public" in asked and thing.__name__.endswith("_path"):
        from lineal import sklearn

        return {"is_public": lambda: thing is getattr(sklearn, thing.__name__)}
    return asked


def fingerprint(values):
    """A weighted sum in which every entry counts, since `plain` keeps only some of a long list."""
    values = np.nan_to_num(np.ravel(values))
    return values @ (1 + scattered(9, len(values)))


def fit_questions(fit):
    return {
        "cov": lambda: fit.cov[-1:],  # a fit of absorbed effects alone has no row
        "all_coef": lambda: fingerprint(fit.coef),
        "absorbed": lambda: list(fit.absorbed.items()),
        "fixed_effects": fit.fixed_effects,
        "iv_tests": fit.iv_tests,
        "first_stage": lambda: [brief(stage) for stage in fit.first_stage.values()],
    }


def collection_questions(fits):
    terms = next(iter(fits.values())).terms
    new = matrix(12, len(terms) - 1, 7)[0] if "x0" in terms else NEW_ROWS
    return {
        "statistics": fits.statistics,
        "predict": lambda: fits.predict(new),
        "intervals": lambda: fits.predict_frame(new, "confidence"),
        "saved_together": lambda: saved(fits).table(),
    }


def estimator_questions(estimator, asked):
    """Those that refit come last, since they change the estimator."""
    last = estimator[-1] if hasattr(estimator, "steps") else estimator
    first = {
        "all_coef": lambda: fingerprint(last.coef_),
        "l1_ratio_": lambda: last.l1_ratio_,
        "to_sklearn": lambda: last.to_sklearn().coef_,
    }
    if "partial_fit" in asked and np.ndim(last.coef_) == 2:
        X, y = matrix(12, last.n_features_in_, 7)
        Y = y[:, None] + scattered(8, 12, len(last.coef_))
        asked["partial_fit"] = lambda: estimator.partial_fit(X, Y).coef_
    return first | asked

"""`select`: the fit of the best subset of a formula's terms."""

from __future__ import annotations  # so that help() shows each type by its short name

from typing import Literal, Unpack

from lineal.fitted import Fit, announced
from lineal.fitting.options import one_of, read_options
from lineal.fitting.selecting import select_model
from lineal.fitting.signatures import Data, FitOptions
from lineal.passes.tables import open_formula
from lineal.solvers.subsets.choosing import CRITERIA


def select(
    formula: str, data: Data, by: Literal["bic", "aic", "cv"] = "bic", **options: Unpack[FitOptions]
) -> Fit:
    """Fit the subset of the terms that is best `by` BIC, AIC or cross-validation.

    The search is exact for up to 40 terms, and takes one pass over the data. A category's columns
    go together, an interaction needs its parts, and each degree of a ``poly`` needs the lower ones.
    `Fit.subsets` has the best model of each size. The data and the options are those of `fit`.

    >>> data = {"x": [1, 2, 3, 4, 5, 6], "z": [1, 0, 0, 0, 0, 1], "y": [2, 5, 5, 9, 9, 12]}
    >>> select("y ~ x + z", data).formula
    'y ~ x'
    """
    one_of("by", by, CRITERIA)
    chosen = read_options(**options)
    with open_formula(
        formula, data, chosen.selection, chosen.running, replay=chosen.rereads
    ) as feed:
        return announced(select_model(feed, chosen, by))

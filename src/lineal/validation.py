"""`cross_validate`: how well a model predicts rows that it was not fitted on."""

from dataclasses import replace
from typing import TYPE_CHECKING, Unpack

import numpy as np
from numpy.typing import ArrayLike

from lineal.errors import FormulaError, OptionError
from lineal.fitting.cross_validation import validate
from lineal.fitting.options import read_key, read_options
from lineal.passes import Feed
from lineal.passes.arrays import open_arrays
from lineal.signatures import Data, FitOptions, Matrix
from lineal.solvers.folding.splits import Partition
from lineal.solvers.penalized.penalties import CV

if TYPE_CHECKING:
    import polars as pl


def cross_validate(
    formula: str | Matrix,
    data: Data | Matrix,
    folds: int | str | ArrayLike = 10,
    seed: int = 0,
    *,
    intercept: bool = True,
    **options: Unpack[FitOptions],
) -> "pl.DataFrame":
    """Fit without each fold and score on it, in one pass: ``fold``, ``n``, ``rmse`` and ``r2``.

    The first two arguments are a formula and its data, or ``X`` and ``y`` (for which `intercept`
    applies). `folds` is a number of folds, into which `seed` deals the rows; or the name of a
    column, or an array, that gives each row's fold. The options are those of `fit`.

    >>> data = {"x": [0, 1, 2, 3], "y": [0, 1, 4, 5], "half": ["a", "a", "b", "b"]}
    >>> cross_validate("y ~ x", data, folds="half").rows()
    [('a', 2, 2.0, -15.0), ('b', 2, 2.0, -15.0)]
    """
    import polars as pl

    chosen = read_options(**options)
    if chosen.vcov != "iid":
        raise OptionError(
            "vcov= changes no prediction, so cross_validate does not take it. To hold out whole "
            "clusters, give their column as folds=."
        )
    selection = chosen.selection
    if isinstance(folds, str) or np.ndim(folds) > 0:
        split, selection = Partition(None), replace(selection, keys=(read_key(folds),))
    else:
        checked = CV(folds, seed)  # type: ignore[arg-type]
        split = Partition(checked.folds, checked.seed)

    feed: Feed
    if isinstance(formula, str):
        from lineal.passes.tables import open_formula

        if not intercept:
            raise OptionError("intercept= is for arrays. In a formula, write 'y ~ 0 + x'.")
        nested = isinstance(getattr(options.get("penalty"), "alpha", None), CV | str)
        feed = open_formula(
            formula,
            data,
            selection,
            chosen.running,
            replay=chosen.rereads or nested,
            reserved=[folds] if isinstance(folds, str) else [],
            splines_refusal=(
                "Its knots would differ from fold to fold. Use poly(), or fit and score each fold "
                "yourself."
            ),
        )
    else:
        feed = open_arrays(formula, data, intercept, None, selection, chosen.running)
    with feed:
        if len(feed.plan.responses) > 1:
            raise FormulaError("The formula has several responses. Cross-validate one at a time.")
        if feed.plan.is_panel:
            raise FormulaError(
                "Cross-validation judges prediction, which absorbed effects and instruments do not "
                "aim at, and a fold may hold a whole level. Write the effects as terms, C(...)."
            )
        scores = validate(feed, chosen, split)
    n, rmse, r2 = zip(*scores.values(), strict=True)
    return pl.DataFrame({"fold": list(scores), "n": n, "rmse": rmse, "r2": r2}).fill_nan(None)

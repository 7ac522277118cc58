"""The functions that make a `Fit`, or take several."""

from __future__ import annotations  # so that help() shows each type by its short name

from collections.abc import Iterable, Mapping, Sequence, Sized
from typing import TYPE_CHECKING, Any, Unpack

from numpy.typing import ArrayLike

import lineal
from lineal.errors import FormulaError, OptionError
from lineal.fitted import Fit, Names, announced
from lineal.fitting.options import read_options, read_path
from lineal.fitting.signatures import Data, FitOptions, Matrix, Path
from lineal.fitting.single import fit_model
from lineal.passes.arrays import open_arrays
from lineal.solvers import Problem
from lineal.support.messages import advice, option

if TYPE_CHECKING:
    import polars as pl

    from lineal.text.comparison import Comparison


def fit(formula: str, data: Data, **options: Unpack[FitOptions]) -> Fit:
    """Fit a formula to data of any size.

    `data` is a path, glob or list of paths; a Polars, pandas or Arrow table; a dict of columns; a
    list or iterator of tables, or a function that returns one; a Dask or Spark frame; or
    `lineal.read(...)`.

    Effects to absorb follow a bar, and instruments another: ``y ~ x | firm + year | d ~ z``.
    Random effects stand in parentheses: ``y ~ x + (x | subject)``.

    - `weights`: inverse variances, as a column, an expression or an array. Weight 0 means absent.
    - `frequency`: repeat counts, given in the same ways.
    - `where`: a condition on the columns, such as ``"year >= 2010"``.
    - `vcov`: ``"iid"``, ``"HC0"`` to ``"HC3"``, `Cluster`, `NeweyWest` or `DriscollKraay`.
    - `solver`: ``"auto"``, ``"normal"``, ``"qr"``, ``"pinv"``, ``"gd"``, ``"sgd"``, ``"lsmr"``,
      `GradientDescent` or `SGD`.
    - `penalty`: `L2`, `L1` or `L1L2`.
    - `loss`: ``"squared"``; ``"huber"``, ``"mm"`` or ``"median"``; `Huber`, `MM` or `Quantile`.
    - `time`, `unit`, `step`: the column that orders the rows, those that name a series, and the
      length of one step, for ``lag``, ``lead``, ``diff`` and errors that follow time.
    - `errors`: ``"independent"``, or ``"ar1"`` for errors whose correlation fades with time.
    - `reml`: for random effects or AR(1) errors, whether to maximise the restricted likelihood.
    - `precision`: ``"auto"``, or ``"extended"`` for double-double throughout.
    - `missing`: ``"drop"`` counts incomplete rows and leaves them out; ``"error"`` refuses them.
    - `singletons`: ``"drop"`` or ``"keep"`` the rows that are alone in an absorbed level.
    - `threads`: by default, the cores that this process may use.
    - `progress`: by default, a bar on a terminal after one second.

    >>> fit("y ~ x + g", {"x": [0, 1, 2, 3], "g": list("abab"), "y": [1, 13, 5, 17]}).equation
    'y = 1 + 2·x + 10·g[b]'
    """
    from lineal.passes.tables import open_formula

    chosen = read_options(**options)
    with open_formula(
        formula, data, chosen.selection, chosen.running, replay=chosen.rereads
    ) as feed:
        if len(feed.plan.responses) > 1:
            raise FormulaError(
                "The formula has several responses, and a fit has one. "
                + advice(
                    "use " + option("fit_many", text="lineal.fit_many"),
                    "for their sum write I(a + b)",
                )
            )
        return announced(fit_model(Problem(feed, chosen.extended), chosen.solver, chosen.vcov))


def fit_arrays(
    X: Matrix,
    y: ArrayLike,
    intercept: bool = True,
    names: Sequence[str] | None = None,
    **options: Unpack[FitOptions],
) -> Fit:
    """Fit y to the columns of X: NumPy arrays, lists or a SciPy sparse matrix. X is not copied.

    The terms are ``x0``, ``x1``, ... unless `names` is given or X is a frame. The options are
    those of `fit`, with weights and cluster labels as arrays.

    >>> fit_arrays([1, 2, 3], [6, 11, 16]).predict(4)
    array([21.])
    """
    chosen = read_options(**options)
    feed = open_arrays(X, y, intercept, names, chosen.selection, chosen.running)
    return announced(fit_model(Problem(feed, chosen.extended), chosen.solver, chosen.vcov))


def merge(fits: Iterable[Fit]) -> Fit:
    """The fit to all the rows of several fits of one formula, without reading any row again.

    >>> merge([fit_arrays([1, 2], [6, 11]), fit_arrays([3, 4], [17, 21])]).coef
    array([1. , 5.1])
    """
    from lineal.fitting.combining import merge_models

    parts = list(fits) if isinstance(fits, Iterable) else []
    if not parts or not all(isinstance(part, Fit) for part in parts):
        raise OptionError("merge takes a list of one or more fits: lineal.merge([first, second]).")
    return announced(merge_models([part._model for part in parts]))


def compare(
    fits: Fit | Iterable[Fit] | Mapping[Any, Fit],
    *,
    keep: Names = None,
    drop: Names = None,
    labels: Mapping[str, str] | None = None,
    digits: int | None = None,
    stars: bool | Sequence[float] = False,
    statistics: Names = None,
    rows: Mapping[str, Iterable[Any]] | None = None,
    notes: str | Sequence[str] | None = None,
    groups: Mapping[str, int] | None = None,
) -> Comparison:
    """Fits side by side, as a table for a paper: from a list, a dict of titles, or `Fits`.

    - `keep`, `drop`: coefficients or whole terms, in which ``*`` stands for any text.
    - `labels`: from the name of a coefficient, a column or an absorbed factor to what is shown.
    - `digits`: decimal places. By default, enough for three digits of each standard error.
    - `stars`: True for p below 0.05, 0.01 and 0.001, or thresholds of your own.
    - `statistics`: the rows at the foot, by their names on `Fit`; ``"vcov"``; ``"wald_p"``;
      ``"mean_y"``; ``"first_stage_f"``; ``"n_clusters"``.
    - `rows`: from the label of a row of your own to its cells, one for each fit.
    - `notes`: lines of your own, under the table's.
    - `groups`: from a heading to the number of fits that stand under it, from left to right.

    All text is shown as it is written, in every format, unless it is marked with `Latex`.

    >>> data = {"x": [1, 2, 3, 4], "y": [6, 11, 17, 21]}
    >>> compare({"Line": fit("y ~ x", data)}, keep="x", statistics="n").to_frame().rows()
    [('x', '5.100'), ('', '(0.265)'), ('Observations', '4')]
    """
    from lineal.text.comparison import check_room
    from lineal.text.model_table import compare

    if isinstance(fits, Sized):  # Making a `Fit` for each of a million groups would take minutes.
        check_room(len(fits))
    parts = _several(fits.values() if isinstance(fits, Mapping) else fits, "compare")
    check_room(len(parts))
    titles = list(fits) if isinstance(fits, Mapping) else [f"({i + 1})" for i in range(len(parts))]
    return compare(
        parts,
        titles,
        keep=keep,
        drop=drop,
        labels=labels,
        digits=digits,
        stars=stars,
        statistics=statistics,
        rows=rows,
        notes=notes,
        groups=groups,
    )


def anova(*fits: Fit) -> pl.DataFrame:
    """F tests of nested fits, given from the smallest to the largest, each against the one before.

    The frame has ``formula``, ``df_resid``, ``rss``, ``df``, ``sum_sq``, ``f`` and ``p``. If any
    fit has random effects, the tests are likelihood ratios under ML, and it has ``formula``,
    ``n_parameters``, ``loglik``, ``df``, ``chi2`` and ``p``.

    >>> data = {"x": [1, 2, 3, 4], "y": [6, 11, 17, 21]}
    >>> round(anova(fit("y ~ 1", data), fit("y ~ x", data))["f"][1], 2)
    371.57
    """
    import polars as pl

    from lineal.fitting.answers.nested_tests import nested_tests

    parts = _several(fits[0] if len(fits) == 1 else fits, "anova")
    if len(parts) < 2:
        raise OptionError("anova compares two or more fits. For the terms of one, use fit.anova().")
    models = [part._model for part in parts]
    if any(model.plan.random for model in models):
        from lineal.fitting.answers.likelihood_ratio import likelihood_ratio_tests

        return pl.DataFrame(likelihood_ratio_tests(models)).fill_nan(None)
    return pl.DataFrame(nested_tests(models)).fill_nan(None)


def _several(fits: Any, function: str) -> list[Fit]:
    """One fit or an iterable of them as a list, for the `function` of that name."""
    parts = list(fits) if isinstance(fits, Iterable) else [fits]
    if not parts or not all(isinstance(part, Fit) for part in parts):
        raise OptionError(f"{function} takes fits, such as lineal.fit and lineal.load return.")
    return parts


def load(path: Path) -> Fit | lineal.Fits:
    """Open what `Fit.save` or `Fits.save` wrote. The file is data; nothing in it is run.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fit_arrays([1, 2, 3], [6, 11, 16]).save(path := pathlib.Path(folder, "model.json"))
    ...     load(path).equation
    'y = 1 + 5·x0'
    """
    from lineal.model.file import read

    def decode(saved: dict[str, Any]) -> Fit | lineal.Fits:
        holder = lineal.Fits if "keys" in saved else Fit
        return holder._from_plain(saved)

    return read(read_path(path), decode)

"""The functions that make a `Fit`."""

from collections.abc import Iterable, Sequence
from typing import Unpack

from numpy.typing import ArrayLike

from lineal.errors import FormulaError, OptionError
from lineal.fitted import Fit, announced
from lineal.fitting.options import read_options, read_path
from lineal.fitting.single import fit_model
from lineal.messages import advice, option
from lineal.passes.arrays import open_arrays
from lineal.signatures import Data, FitOptions, Matrix, Path
from lineal.solvers import Problem


def fit(formula: str, data: Data, **options: Unpack[FitOptions]) -> Fit:
    """Fit a formula to data of any size.

    `data` is a path, glob or list of paths; a Polars, pandas or Arrow table; a dict of columns; a
    list or iterator of tables, or a function that returns one; a Dask frame; or `lineal.read(...)`.

    - `weights`: inverse variances, as a column, an expression or an array. Weight 0 means absent.
    - `frequency`: repeat counts, given in the same ways.
    - `where`: a condition on the columns, such as ``"year >= 2010"``.
    - `vcov`: ``"iid"``, ``"HC0"`` to ``"HC3"``, `Cluster` or `NeweyWest`.
    - `solver`: ``"auto"``, ``"normal"``, ``"qr"``, ``"pinv"``, ``"gd"``, ``"sgd"``, ``"lsmr"``,
      `GradientDescent` or `SGD`.
    - `penalty`: `L2`, `L1` or `L1L2`.
    - `precision`: ``"auto"``, or ``"extended"`` for double-double throughout.
    - `missing`: ``"drop"`` counts incomplete rows and leaves them out; ``"error"`` refuses them.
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


def load(path: Path) -> Fit:
    """Open a model that `Fit.save` wrote. The file is data; nothing in it is run.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fit_arrays([1, 2, 3], [6, 11, 16]).save(path := pathlib.Path(folder, "model.json"))
    ...     load(path).equation
    'y = 1 + 5·x0'
    """
    from lineal.model.file import load

    return Fit(load(read_path(path)))

"""Many fits from one pass: a fit for each response, quantile or group of rows."""

from __future__ import annotations  # so that help() shows each type by its short name

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal, Unpack

import numpy as np
import polars as pl

from lineal.design.matrices import column_names
from lineal.errors import FormulaError, OptionError, UnavailableError, warn
from lineal.fitted import Fit, Unseen
from lineal.fitting.options import (
    Options,
    read_by,
    read_key,
    read_level,
    read_options,
    read_path,
    read_switch,
)
from lineal.fitting.predicting.request import (
    PredictionRequest,
    read_frame_request,
    read_scale,
    read_unseen,
)
from lineal.fitting.signatures import Data, FitOptions, Matrix, Path, PerRow
from lineal.kernels import Array
from lineal.kinds.registry import asked_for
from lineal.manyfits.collection import Collection
from lineal.manyfits.file import decode_collection, encode_collection
from lineal.manyfits.group_splines import refuse_unplaced_knots
from lineal.manyfits.groups import fit_each_group
from lineal.manyfits.predictions import prediction_of
from lineal.manyfits.responses import fit_responses
from lineal.manyfits.tables import coefficient_table, statistics_table
from lineal.model import Model
from lineal.passes.arrays import open_arrays
from lineal.passes.series.opening import within_groups
from lineal.passes.tables import open_formula
from lineal.pickles import Pickled, released_fits
from lineal.support.messages import counted
from lineal.text.many_fits import collection_text, collection_warnings

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class NoFitError(UnavailableError, KeyError):
    """A group is in the table, but has no fit."""

    __str__ = Exception.__str__  # KeyError would put the message in quotes


class Fits(Pickled, Mapping[Any, Fit]):
    """A read-only mapping from each response, quantile or group to its `Fit`.

    A group with the status ``no_rows`` or ``refused`` is in `table` but not in the mapping, and
    looking it up raises a `KeyError` that says why.

    >>> import lineal
    >>> fits = lineal.fit_many("a + b ~ x", {"x": [1, 2, 3], "a": [3, 5, 7], "b": [0, 1, 2]})
    >>> {key: fit.equation for key, fit in fits.items()}
    {'a': 'a = 1 + 2·x', 'b': 'b = -1 + 1·x'}
    """

    def __init__(self, collection: Collection) -> None:
        """Not for users: `Fits` come from `lineal.fit_many` and `lineal.fit_groups`."""
        self._collection = collection

    def _plain(self) -> dict[str, Any]:
        return encode_collection(self._collection)

    @classmethod
    def _from_plain(cls, document: dict[str, Any]) -> Fits:
        return cls(decode_collection(document))

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Only a pickle of release 0.1.0 comes this way."""
        self._collection = decode_collection(released_fits(state))

    @cached_property
    def _members(self) -> dict[Any, int]:
        """From every key, with a fit or without, to its member's number."""
        keys = self._collection.keys
        labels = keys.rows() if keys.width > 1 else keys.to_series().to_list()
        return dict(zip(labels, self._collection.members.tolist(), strict=True))

    def _as_stored(self, key: Any) -> Any:
        """A categorical of whole numbers has text for labels, and is looked up by either."""
        if key in self._members:
            return key
        parts = key if isinstance(key, tuple) else (key,)
        dtypes = self._collection.keys.dtypes
        if len(parts) != len(dtypes):
            return key
        labels = tuple(
            str(part) if isinstance(part, Integral) and not dtype.is_numeric() else part
            for part, dtype in zip(parts, dtypes, strict=True)
        )
        stored = labels if isinstance(key, tuple) else labels[0]
        return stored if stored in self._members else key

    def __getitem__(self, key: Any) -> Fit:
        collection = self._collection
        member = self._members[self._as_stored(key)]
        if not collection.has_fit[member]:
            cause = collection.refusals.get(member, "All its rows were dropped or excluded.")
            raise NoFitError(f"The group {key!r} has no fit. " + cause)
        return Fit(collection.model(member))

    def __contains__(self, key: object) -> bool:
        member = self._members.get(self._as_stored(key))
        return member is not None and bool(self._collection.has_fit[member])

    def __iter__(self) -> Iterator[Any]:
        return filter(self.__contains__, self._members)

    def __len__(self) -> int:
        return int(np.count_nonzero(self._collection.has_fit))

    def __repr__(self) -> str:
        return collection_text(self._collection)

    # Mapping would compare by building every fit, and fits are equal only to themselves.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    @property
    def n_dropped(self) -> int:
        """All the rows left out for missing values, those without a key among them."""
        return self._collection.n_dropped

    def table(self, level: float = 0.95) -> pl.DataFrame:
        """The key columns, those of `Fit.table`, and ``status``: a row for each term of each fit.

        A group without a fit has one row of nulls. A key column that is named like one of the
        others gets ``_key`` after its name.
        """
        return coefficient_table(self._collection, read_level(level))

    def statistics(self) -> pl.DataFrame:
        """A row for each key, with the statistics of its whole `Fit`, and ``status``.

        They are ``n``, ``n_dropped``, ``rank``, ``df_resid``, ``rss``, ``sigma``, ``r2``,
        ``adj_r2``, ``f``, ``f_p``, ``loglik``, ``aic`` and ``bic``; null where a fit has none.

        >>> import lineal
        >>> data = {"g": list("aaabb"), "x": [1, 2, 3, 1, 2], "y": [1, 3, 2, 5, 7]}
        >>> lineal.fit_groups("y ~ x", data, by="g").statistics().select("g", "n", "r2").rows()
        [('a', 3, 0.25), ('b', 2, 1.0)]
        """
        return statistics_table(self._collection, _statistic_of)

    def predict(
        self,
        data: Data | Matrix,
        *,
        scale: Literal["model", "original", "mean"] = "model",
        random: bool = True,
        unseen: Unseen = None,
    ) -> Array:
        """Each row by its group's fit, or a column for each response. NaN where there is none.

        `scale`, `random` and `unseen` are as for `Fit.predict`. A new group has no prediction.

        >>> import lineal
        >>> data = {"g": list("aabb"), "x": [1, 2, 1, 2], "y": [3, 5, 0, -1]}
        >>> lineal.fit_groups("y ~ x", data, by="g").predict({"g": ["b", "a"], "x": [3, 3]})
        array([-2.,  7.])
        """
        request = PredictionRequest(
            scale=read_scale(scale),
            random=read_switch("random", random),
            averages_unseen=read_unseen(unseen),
        )
        columns = prediction_of(self._collection, request).arrays(data)
        return np.column_stack(columns) if self._collection.of_responses else columns[0]

    def predict_frame(
        self,
        data: Data | Matrix,
        interval: Literal["confidence", "prediction"] | None = None,
        level: float = 0.95,
        weights: PerRow = None,
        *,
        scale: Literal["model", "original", "mean"] = "model",
        random: bool = True,
        unseen: Unseen = None,
    ) -> pl.DataFrame:
        """As `Fit.predict_frame`. A key that was never seen is an ``unseen_level``.

        For responses, the columns are named ``y``, ``y_lower`` and ``y_upper`` after each.
        """
        if interval == "conformal":  # type: ignore[comparison-overlap]
            raise OptionError("Conformal limits belong to one fit: fits[key].conformal(held_out).")
        request = read_frame_request(
            interval=interval,
            level=level,
            weights=weights,
            scale=scale,
            random=random,
            unseen=unseen,
        )
        return pl.concat(prediction_of(self._collection, request).frames(data))

    def plot(
        self,
        terms: str | Sequence[str] | None = None,
        level: float = 0.95,
        *,
        ax: Axes | None = None,
        data: Data | Matrix | None = None,
    ) -> Figure:
        """Draw each key's coefficient with its interval: a panel for each term, or one in `ax`.

        For quantiles, each coefficient is drawn against the quantile. With `data`, their curves
        and their band are drawn through those rows instead.
        """
        from lineal.plots.many_fits_plot import plot_many

        return plot_many(self._collection, terms, read_level(level), ax, data=data)

    def save(self, path: Path) -> None:
        """Write all the fits as one JSON file, for `lineal.load`."""
        from lineal.model.file import write

        write(self._plain(), read_path(path))


def fit_many(
    formula: str | Matrix,
    data: Data | Matrix,
    *,
    intercept: bool | None = None,
    names: Sequence[str] | None = None,
    **options: Unpack[FitOptions],
) -> Fits:
    """Fit several responses to the same terms. A row that lacks any of them is dropped for all.

    Give a formula such as ``"y1 + y2 ~ x"`` and its data, or arrays X and Y with the `intercept`
    and `names` of `fit_arrays`. The keys are the responses' names. The options are those of `fit`.

    >>> fits = fit_many([1, 2, 3], [[6, 0], [11, 1], [16, 2]])
    >>> fits["y0"].coef, fits["y1"].coef
    (array([1., 5.]), array([-1.,  1.]))
    """
    chosen = read_options(**options)
    if not isinstance(formula, str):
        return _fit_columns(formula, data, intercept, names, chosen)
    if intercept is not None or names is not None:
        raise OptionError(
            "intercept= and names= are for arrays. A formula names its terms, and drops the "
            "intercept with '0 +'."
        )
    replay = not _needs_only_sums(options)
    with open_formula(formula, data, chosen.selection, chosen.running, replay=replay) as feed:
        collection = fit_responses(feed, chosen)
    return _announced(collection)


def _fit_columns(
    X: Matrix, Y: Any, intercept: bool | None, names: Sequence[str] | None, chosen: Options
) -> Fits:
    """`fit_many` for arrays."""
    responses = column_names(Y)
    if responses and len(set(responses)) < len(responses):
        raise OptionError("Two columns of Y have the same name. Give each its own.")
    if intercept is None:
        intercept = True
    feed = open_arrays(X, Y, intercept, names, chosen.selection, chosen.running, several=True)
    with feed:
        collection = fit_responses(feed, chosen, responses)
    return _announced(collection)


def fit_groups(
    formula: str, data: Data, by: str | Sequence[str], **options: Unpack[FitOptions]
) -> Fits:
    """Fit a formula to each group of rows that share the values of the columns `by`.

    A group gets what `fit` gives on its rows, and one that cannot be fitted spoils no other. The
    keys are the columns' values in order, as tuples if there are several columns. The data and
    the options are those of `fit`.

    >>> data = {"g": list("aaab"), "x": [1, 2, 3, 4], "y": [3, 5, 7, 1]}
    >>> fits = fit_groups("y ~ x", data, by="g")
    >>> fits["a"].equation
    'y = 1 + 2·x'
    >>> fits.table().select("g", "term", "coef", "status").rows()[2:]
    [('b', 'Intercept', 1.0, 'no_residual_df'), ('b', 'x', None, 'no_residual_df')]
    """
    chosen = read_options(**options)
    columns = read_by(by)
    keys = (*chosen.selection.keys, *map(read_key, columns))
    selection = replace(chosen.selection, keys=keys)
    selection = replace(selection, timeline=within_groups(selection, columns, formula))
    refuse_unplaced_knots(formula)
    with open_formula(formula, data, selection, chosen.running, reserved=columns) as feed:
        if len(feed.plan.responses) > 1:
            raise FormulaError(
                "The formula has several responses, and fit_groups takes one. Call it for each."
            )
        from_sums = _needs_only_sums(options) and not asked_for(feed.plan, chosen.solver)
        collection, n_keyless = fit_each_group(feed, chosen, columns, from_sums=from_sums)
    if n_keyless:
        rows = counted(n_keyless, "row has", "rows have")
        warn(
            f"{rows} no value of {' or '.join(map(repr, columns))}, and so no group. Such rows "
            "are left out; to fit them as a group, fill in a label."
        )
    return _announced(collection)


def fit_quantiles(
    formula: str, data: Data, quantiles: Sequence[float], **options: Unpack[FitOptions]
) -> Fits:
    """Fit several quantiles of the response, which share their passes over the data.

    The keys are the quantiles, and `Fits.predict` has a column for each. The data and the options
    are those of `fit`.

    >>> data = {"x": [0] * 15 + [1] * 15, "y": [*range(15), *range(0, 30, 2)]}
    >>> fit_quantiles("y ~ x", data, [0.25, 0.75]).predict({"x": [0, 1]})
    array([[ 3., 11.],
           [ 6., 22.]])
    """
    from lineal.manyfits.quantiles import fit_each_quantile, read_quantiles

    if "loss" in options:
        raise OptionError("The quantiles say what the loss is. Leave out loss=.")
    wanted = read_quantiles(quantiles)
    chosen = read_options(**(options | {"loss": "median"}))
    with open_formula(formula, data, chosen.selection, chosen.running, replay=True) as feed:
        collection = fit_each_quantile(feed, chosen, wanted)
    return _announced(collection)


def _announced(collection: Collection) -> Fits:
    """The `Fits` for new models, after giving their warnings."""
    for text in collection_warnings(collection):
        warn(text)
    return Fits(collection)


def _needs_only_sums(options: FitOptions) -> bool:
    """Whether it is plain least squares, which needs nothing of the rows but their summary."""
    return (
        options.get("solver", "auto") in ("auto", "normal")
        and options.get("penalty") is None
        and options.get("vcov", "iid") == "iid"
        and options.get("loss", "squared") == "squared"
        and options.get("errors") != "ar1"
    )


def _statistic_of(model: Model, name: str) -> float | None:
    try:
        return getattr(Fit(model), name)
    except UnavailableError:
        return None

"""Checks the options of a fitting function, before any data is read."""

import numbers
import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from lineal.design.plan import array_plan
from lineal.design.selection import PerRow, Selection, read_weights, read_where
from lineal.design.timeline import read_timeline
from lineal.errors import DataError, OptionError
from lineal.formula import Expression
from lineal.inference.covariances import estimator_for
from lineal.inference.vcov import Vcov, read_vcov
from lineal.kernels.backend import usable_cores
from lineal.kinds import Feature, require
from lineal.passes import Running
from lineal.solvers import Solver
from lineal.solvers.auto import Auto
from lineal.solvers.choice import choose_solver
from lineal.solvers.direct.normal import Normal
from lineal.solvers.losses.options import read_loss
from lineal.solvers.method import LEAST_SQUARES, Method
from lineal.support.alignment import Indexes, indexes_of
from lineal.support.messages import did_you_mean, option

DEFAULT_LEVEL = 0.95
_ELSEWHERE = {
    "cluster": " Write vcov=lineal.Cluster(column).",
    "cov_type": " Did you mean 'vcov'?",
    "subset": " Did you mean 'where'?",
    "alpha": " Write penalty=lineal.L2(alpha), or L1.",
    "intercept": " A formula has an intercept unless it says - 1.",
    "quantile": " Write loss=lineal.Quantile(q).",
    "groups": " Write a random term in the formula: y ~ x + (1 | g).",
    **dict.fromkeys(("panel_id", "entity", "id"), " Give unit= and time=."),
    **dict.fromkeys(("correlation", "ar"), " Write errors='ar1'."),
    "tau": " Write loss=lineal.Quantile(q).",
    "offset": " Write offset(column) in the formula.",
}
"""What other tools call an option, and how to say it here."""


class UnknownOptionError(OptionError, TypeError):
    """A TypeError too, as an unexpected keyword is everywhere in Python."""


@dataclass(frozen=True)
class Options:
    """The options of a fitting function, checked and sorted by what they govern."""

    selection: Selection
    vcov: Vcov
    solver: Solver
    extended: bool
    """Whether double-double precision was asked for."""
    running: Running

    @property
    def rereads(self) -> bool:
        """Whether the fit may need a second pass, for which a one-shot source must be kept."""
        return estimator_for(self.vcov).needs_rows or self.solver.rereads()


def read_options(
    *,
    weights: Any = None,
    frequency: Any = None,
    where: Any = None,
    vcov: Any = "iid",
    solver: Any = "auto",
    penalty: Any = None,
    precision: Any = "auto",
    missing: Any = "drop",
    threads: Any = None,
    progress: Any = None,
    singletons: Any = "drop",
    loss: Any = "squared",
    reml: Any = True,
    time: Any = None,
    unit: Any = None,
    step: Any = None,
    errors: Any = "independent",
    **unknown: Any,
) -> Options:
    """The keyword options of `lineal.fit`, which describes them."""
    for name in unknown:
        known = read_options.__kwdefaults__ or {}
        hint = _ELSEWHERE.get(name) or did_you_mean(name, known)
        raise UnknownOptionError(
            f"There is no option {name}=.{hint} The options are {', '.join(known)}."
        )
    one_of("precision", precision, ("auto", "extended"))
    one_of("missing", missing, ("drop", "error"))
    one_of("singletons", singletons, ("drop", "keep"))
    one_of("errors", errors, ("independent", "ar1"))
    is_serial = errors == "ar1"
    if is_serial and frequency is not None:
        raise OptionError(
            "Repeats of a row have no order in time, so "
            + option("errors", "ar1")
            + " does not go with "
            + option("frequency")
            + ". Give the rows themselves."
        )
    timeline = read_timeline(time, unit, step)
    for name, given in (("weights", weights), ("frequency", frequency)):
        if is_boolean(given):
            raise OptionError(
                option(name, given) + " does not say what they are. Give a column's name, an "
                "expression or one number for each row, or leave it out."
            )
    vcov = read_vcov(vcov)
    estimator = estimator_for(vcov)
    if frequency is not None and (refusal := estimator.refusal_of_repeats()):
        raise OptionError(refusal)
    selection = Selection(
        weights=read_weights(weights, "weights"),
        frequency=read_weights(frequency, "frequency"),
        where=read_where(where),
        missing=missing,
        keys=tuple(map(read_key, estimator.labels)),
        ordered=estimator.needs_order,
        indexes=given_indexes(weights, frequency, vcov),
        singletons=singletons,
        required=timeline.columns if timeline else (),
        timeline=timeline,
        placed=is_serial,
    )
    running = read_running(threads, progress)
    method = Method(loss=read_loss(loss), reml=read_switch("reml", reml), is_serial=is_serial)
    return Options(
        selection=selection,
        vcov=vcov,
        solver=_with_method(choose_solver(solver, penalty), method),
        extended=precision == "extended",
        running=running,
    )


def _with_method(solver: Solver, method: Method) -> Solver:
    """The solver, unless the options ask for a kind that has a method of its own."""
    if method == LEAST_SQUARES:
        return solver
    if not isinstance(solver, Auto | Normal):
        require(Feature.ANY_SOLVER, array_plan(1, intercept=True), solver=method)
        return solver
    return method


def read_running(threads: Any = None, progress: Any = None) -> Running:
    one_of("progress", progress, (None, True, False))
    if threads is None:
        return Running(usable_cores(), progress)
    if isinstance(threads, bool) or not isinstance(threads, numbers.Integral) or threads < 1:
        raise OptionError(
            option("threads", threads) + " is not a count. Give 1 or more, or leave it out."
        )
    return Running(int(threads), progress, asked=int(threads))


def one_of(name: str, given: Any, choices: tuple[Any, ...]) -> None:
    """Refuse a value of the option `name` that is not among its `choices`."""
    if not (given is None or isinstance(given, str | bool)) or given not in choices:
        raise OptionError(
            option(name, given) + f" is not known. Choose {' or '.join(map(repr, choices))}."
        )


def is_boolean(given: Any) -> bool:
    """Whether it is True or False, which Python would let pass for the numbers 1 and 0."""
    return isinstance(given, bool | np.bool_)


def read_switch(name: str, given: Any) -> bool:
    """The value of an option that is either on or off."""
    if not is_boolean(given):
        raise OptionError(option(name, given) + " is not True or False.")
    return bool(given)


def read_level(level: Any) -> float:
    if not isinstance(level, numbers.Real) or not 0 < float(level) < 1:
        raise OptionError(option("level", level) + " is not between 0 and 1. For 95%, write 0.95.")
    return float(level)


def read_by(by: Any) -> list[str]:
    """The names of the key columns, for the groups of `fit_groups` and of `fit_rolling`."""
    columns = list(by) if isinstance(by, list | tuple) else [by]
    if not columns or not all(isinstance(column, str) for column in columns):
        raise OptionError(
            'by= takes the name of a column, or a list of names: by=["region", "year"]. '
            "Labels that are held apart must first be added to the data as a column."
        )
    if len(set(columns)) < len(columns):
        raise OptionError(option("by") + f" names a column twice in {by!r}. Name each once.")
    return columns


def read_path(path: Any) -> str | os.PathLike[str]:
    if not isinstance(path, str | os.PathLike):
        raise OptionError(f"path= must be a file's name or a Path, not this {type(path).__name__}.")
    return path


def given_indexes(weights: Any, frequency: Any = None, vcov: Vcov = "iid") -> Indexes:
    """The indexes of the options that were given as pandas series."""
    given = [("the weights", weights), ("the frequency", frequency)]
    for labels in estimator_for(vcov).labels:
        given.append(("the clusters", labels))
    return indexes_of(given)


def label_keys(vcov: Vcov) -> tuple[PerRow, ...]:
    """The labels that each row must carry for this covariance, as `Selection.keys`."""
    return tuple(map(read_key, estimator_for(vcov).labels))


def read_key(given: Any) -> PerRow:
    """A column's name, or a label for each row as a Polars series."""
    if isinstance(given, str):
        return Expression.of_column(given)
    import polars as pl

    from lineal.sources import Wanted, open_source

    wanted = Wanted(("labels",), labels=frozenset({"labels"}))
    with open_source({"labels": given}, wanted) as source:
        parts = [batch.frame["labels"] for batch in source.batches()]
    if not parts:
        raise DataError("There are no labels. Give one for each row.")
    return pl.concat(parts, how="vertical")

"""The coefficient table of a model."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lineal.errors import OptionError
from lineal.inference import statistics
from lineal.inference.hypotheses import coding_columns
from lineal.kernels import Array
from lineal.messages import did_you_mean, listing, option
from lineal.model.record import Model
from lineal.pickles import Pickled


@dataclass(frozen=True)
class Coefficient(Pickled):
    """One row of the coefficient table; NaN where a value is undefined, or refused."""

    coef: float
    se: float
    t: float
    p: float
    lower: float
    upper: float


class Estimates(NamedTuple):
    """NaN where a value is undefined, or refused."""

    coef: Array
    se: Array
    t: Array
    p: Array
    lower: Array
    upper: Array


def t_values(model: Model) -> Array:
    with np.errstate(all="ignore"):
        return model.solution.coef / model.se


def p_values(model: Model) -> Array:
    return statistics.t_p_values(t_values(model), model.covariance.df(model.solution))


def limits(model: Model, level: float) -> tuple[Array, Array]:
    margin = model.se * statistics.t_quantile(level, model.covariance.df(model.solution))
    return model.solution.coef - margin, model.solution.coef + margin


def estimates(model: Model, level: float = 0.95) -> Estimates:
    coef = model.solution.coef
    if model.solution.refusal is not None:
        return Estimates(coef, *[np.full(len(coef), np.nan)] * 5)
    return Estimates(coef, model.se, t_values(model), p_values(model), *limits(model, level))


def coefficient(model: Model, name: Any, level: float) -> Coefficient:
    names, columns = model.solution.coding.names, coding_columns(model.solution.coding)
    if not isinstance(name, str) or not (found := _named(name, columns)):
        raise OptionError(
            f"The model has no term {name!r}.{did_you_mean(str(name), columns)} See fit.terms."
        )
    if len(found) > 1:
        raise OptionError(
            f"{name} has {len(found):,} coefficients. Name one of "
            f"{listing([names[j] for j in found])}."
        )
    return Coefficient(*(float(values[found[0]]) for values in estimates(model, level)))


def _named(name: str, columns: Mapping[str, list[int]]) -> list[int]:
    if name in columns:
        return columns[name]
    squeezed = "".join(name.split())
    return next((own for key, own in columns.items() if "".join(key.split()) == squeezed), [])


def choose_terms(models: Sequence[Model], wanted: Any, role: str) -> list[str]:
    """The coefficients that the option `role` names, in its order.

    A name is a coefficient's or a whole term's. Otherwise ``*`` in it stands for any text.
    """
    is_list = isinstance(wanted, Iterable) and not isinstance(wanted, str)
    tables = [(m.solution.coding.names, coding_columns(m.solution.coding)) for m in models]
    chosen = []
    for name in map(str, wanted if is_list else [wanted]):
        found = [names[j] for names, columns in tables for j in _named(name, columns)]
        if not found and "*" in name:
            pattern = re.compile(".*".join(map(re.escape, re.split(r"\*+", name))), re.DOTALL)
            found = [each for names, _ in tables for each in names if pattern.fullmatch(each)]
        if not found:
            known = [key for _, columns in tables for key in columns]
            raise OptionError(
                option(role) + f" names {name!r}, which is no term here.{did_you_mean(name, known)}"
            )
        chosen += found
    return list(dict.fromkeys(chosen))

"""Finds coefficients by the names that a user gives: one with its row of the table, or several."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from lineal.errors import OptionError
from lineal.inference import Estimates
from lineal.inference.term_names import TermNames
from lineal.pickles import Pickled
from lineal.support.messages import did_you_mean, listing, option


@dataclass(frozen=True)
class Coefficient(Pickled):
    """One row of the coefficient table; NaN where a value is undefined, or refused."""

    coef: float
    se: float
    t: float
    p: float
    lower: float
    upper: float


def coefficient(estimates: Estimates, name: Any, level: float) -> Coefficient:
    """The row of one coefficient, or of a term that has only one."""
    terms = TermNames(estimates.coding)
    found = terms.find(name) if isinstance(name, str) else []
    if not found:
        hint = did_you_mean(str(name), terms.columns)
        raise OptionError(f"The model has no term {name!r}.{hint} See fit.terms.")
    if len(found) > 1:
        raise OptionError(
            f"{name} has {len(found):,} coefficients. Name one of "
            f"{listing([estimates.names[j] for j in found])}."
        )
    return Coefficient(*(float(values[found[0]]) for values in estimates.table(level)))


def choose_terms(fits: Sequence[Estimates], wanted: Any, role: str) -> list[str]:
    """The coefficients that the option `role` names, in its order.

    A name is a coefficient's or a whole term's. Otherwise ``*`` in it stands for any text.
    """
    is_list = isinstance(wanted, Iterable) and not isinstance(wanted, str)
    tables = [(fit.names, TermNames(fit.coding)) for fit in fits]
    chosen = []
    for name in map(str, wanted if is_list else [wanted]):
        found = [names[j] for names, terms in tables for j in terms.find(name)]
        if not found and "*" in name:
            pattern = re.compile(".*".join(map(re.escape, re.split(r"\*+", name))), re.DOTALL)
            found = [each for names, _ in tables for each in names if pattern.fullmatch(each)]
        if not found:
            known = [key for _, terms in tables for key in terms.columns]
            raise OptionError(
                option(role) + f" names {name!r}, which is no term here.{did_you_mean(name, known)}"
            )
        chosen += found
    return list(dict.fromkeys(chosen))

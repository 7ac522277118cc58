"""Everything that a fit knows. It holds no training rows."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from lineal.design import PerRow, Plan, RowCounts, Selection
from lineal.design.lookalikes import lookalike
from lineal.errors import DataError
from lineal.formula import Expression, parse_formula
from lineal.inference.covariance import Covariance, standard_errors
from lineal.inference.instrument_tests import InstrumentTests, table_of_tests, weakness_notes
from lineal.kernels import Array
from lineal.messages import Note, listing
from lineal.moments import Summary
from lineal.solvers import Solution

ARRAY = "array"
"""Stands for weights that were given row by row, and so are not kept."""
MANY_LEVELS = 100
"""From so many, a category gets a note, and the summary folds its dummies away."""
_UNITS = {
    "date": ("days since 1970", "day"),
    "datetime": ("seconds since 1970", "second"),
    "duration": ("seconds", "second"),
}


@dataclass(frozen=True, eq=False)
class Model:
    """A solution, its covariance, and what is needed to choose the same rows again."""

    solution: Solution
    covariance: Covariance
    selection: Selection
    """Without any array: see `assemble`."""
    row_counts: RowCounts
    saved_se: Array | None = None
    """From a model file: computed again on another processor, the last bit might differ."""
    threads: int | None = None
    """Those that the fit ran on, for later work on more rows. They are not saved."""
    instrumented: "Instrumented | None" = None

    @property
    def plan(self) -> Plan:
        return self.solution.coding.basis.plan

    @property
    def joint_plan(self) -> Plan:
        """The plan that the rows were read by, which has any instruments among its terms."""
        return self.plan if self.instrumented is None else self.instrumented.plan

    @cached_property
    def se(self) -> Array:
        if self.saved_se is not None:
            return self.saved_se
        return standard_errors(self.solution, self.covariance)

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        solution = self.solution
        return (
            *solution.notes,
            *self.covariance.notes,
            *(self.instrumented.notes() if self.instrumented else ()),
            *_level_notes(solution),
            *_unit_notes(self.plan),
            *_fit_notes(solution),
        )


@dataclass(frozen=True, eq=False)
class Instrumented:
    """What a fit with instruments knows beyond its second stage."""

    plan: Plan
    summary: Summary | None
    """Of `plan`, for adding rows. None where effects were absorbed."""
    first_stages: Mapping[str, Model]
    tests: InstrumentTests

    def table(self, df_resid: int) -> list[tuple[Any, ...]]:
        first_df = {
            k: model.covariance.df(model.solution) for k, model in self.first_stages.items()
        }
        return table_of_tests(self.tests, first_df, df_resid)

    def notes(self) -> Iterator[Note]:
        yield from weakness_notes(self.tests, list(self.first_stages))
        formula = parse_formula(self.plan.formula).expand(self.plan.dot)
        count, terms = formula.n_instrumented, (*formula.terms, *formula.instruments)
        reads = [{name for factor in term.factors for name in factor.columns} for term in terms]
        for term, own in zip(formula.terms[count:], reads[count:], strict=False):
            if any(theirs <= own for theirs in reads[:count]):
                yield Note(
                    f"{term.name} is made from an instrumented column, but is taken to be "
                    "exogenous. If it is not, instrument it too, by moving it after the last '|'.",
                    warn=True,
                )


def assemble(
    solution: Solution,
    covariance: Covariance,
    selection: Selection,
    row_counts: RowCounts,
    *,
    saved_se: Array | None = None,
    threads: int | None = None,
    instrumented: Instrumented | None = None,
) -> Model:
    """The one way to make a `Model`, whether it was fitted or loaded."""
    kept = remembered(selection, row_counts)
    return Model(solution, covariance, kept, row_counts, saved_se, threads, instrumented)


def remembered(selection: Selection, row_counts: RowCounts) -> Selection:
    """What picks the same rows again, without any array."""

    def kept(weights: PerRow) -> PerRow:
        return weights if weights is None or isinstance(weights, Expression) else ARRAY

    if selection.weights is None and selection.frequency is None and not selection.keys:
        return selection
    keys = (c for key in selection.keys if isinstance(key, Expression) for c in key.columns)
    return replace(
        selection,
        weights=kept(selection.weights),
        frequency=kept(selection.frequency),
        keys=(),
        indexes=(),
        required=(*selection.required, *(name for name in keys if name in row_counts.missing)),
    )


def requiring(model: Model, joint: Plan) -> Model:
    """For a model that shared its rows with others: a later pass drops those that they lack."""
    others = (column.name for column in joint.columns if column not in model.plan.columns)
    gappy = (name for name in others if name in model.row_counts.missing)
    required = tuple(dict.fromkeys((*model.selection.required, *gappy)))
    return replace(model, selection=replace(model.selection, required=required))


def require_distinct_names(solution: Solution) -> None:
    """Refuse a model in which one coefficient would hide another of the same name."""
    names = () if solution.coding.basis.plan.from_arrays else solution.coding.names
    if len(set(names)) < len(names):
        [(name, _)] = Counter(names).most_common(1)
        raise DataError(
            f"Two terms would both be named {name!r}. Rename the column whose name or level "
            "is spelled like another term."
        )


def _unit_notes(plan: Plan) -> Iterator[Note]:
    """Says what a time counts, since that is the unit of its coefficient."""
    kinds = {column.name: column.kind for column in plan.columns if column.kind in _UNITS}
    if plan.from_arrays:
        return
    counted: dict[str, str] = {}
    for each in filter(None, (part.expression for part in (*plan.variables, *plan.splines))):  # type: ignore[attr-defined]
        if getattr(each.node, "function", None) == "date":
            counted[each.text] = "date"
        for name in each.columns:
            if name in kinds and (name == each.column or name in each.numeric_columns):
                counted[name] = kinds[name]
    responses = {plan.variables[response.variable].name for response in plan.responses}
    for name, kind in counted.items():
        count, unit = _UNITS[kind]
        slope = "" if name in responses else f", so a slope on it is per {unit}"
        yield Note(f"{name} is counted in {count}{slope}.")


def _level_notes(solution: Solution) -> Iterator[Note]:
    basis = solution.coding.basis
    for category, levels in zip(basis.plan.categories, basis.levels, strict=True):
        if len(levels) == 1:
            yield Note(
                f"{category.name} has only one level, {levels[0]}, so there is nothing to compare."
            )
        is_alone = any(term.name == category.name for term in basis.plan.terms)
        if len(levels) >= MANY_LEVELS and is_alone and solution.refusal is None:
            yield Note(
                f"{category.name} has {len(levels):,} levels. If they are only to be controlled "
                f"for, absorb them by ending the formula with | {category.expression.text}. That "
                "is faster, and clusters by the convention for panels."
            )
        if note := lookalike(category, levels):
            yield note
        alike = defaultdict(list)
        for level in levels:
            alike[_meaning(level)].append(level)
        if clashes := [group for group in alike.values() if len(group) > 1]:
            shown = listing([" / ".join(map(ascii, group)) for group in clashes], 3)
            yield Note(
                f"{category.name} has labels that differ only in letter case, spaces, a final "
                "stop, Unicode form or the way a number is written, and are separate levels: "
                f"{shown}. If they mean the same, spell them alike.",
                warn=True,
            )


def _meaning(label: str) -> str:
    """What is left of a label without the accidents of its spelling: True, 1 and 1.0 are alike."""
    plain = "".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".,;\0")
    return {"true": "1", "false": "0"}.get(plain) or re.sub(r"^(-?\d+)\.0+$", r"\1", plain)


def _fit_notes(solution: Solution) -> Iterator[Note]:
    if solution.refusal is not None or solution.rank is None:
        return
    if solution.n <= solution.rank:
        yield Note(
            "There are as many coefficients as rows, so the fit is exact, there are no residual "
            "degrees of freedom, and there are no standard errors."
        )
    elif solution.rss == 0 and solution.ess == 0:
        yield Note("The response is constant, so the fit is perfect and R² is undefined.")
    elif solution.rss <= 1e-28 * solution.ess:
        yield Note(
            f"The fit is perfect{', up to the rounding of the data' if solution.rss else ''}, so "
            "the standard errors and p-values say nothing."
        )

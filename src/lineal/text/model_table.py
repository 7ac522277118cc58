"""A table of fits side by side: which rows it has, and how they are labelled and rounded."""

import itertools
import math
import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from lineal.design import Coded, PlanTerm
from lineal.errors import OptionError
from lineal.fitting.options import is_boolean
from lineal.formula import Expression
from lineal.inference import Estimates
from lineal.inference.estimates import CoefficientTable
from lineal.inference.term_names import TermNames
from lineal.kinds import wording_of
from lineal.model import Model
from lineal.model.coefficients import choose_terms
from lineal.support.messages import number, option
from lineal.text.cohort_digest import AVERAGE, average_in_table, cell_names
from lineal.text.compared_estimates import ComparedEstimates
from lineal.text.comparison import Comparison
from lineal.text.grid import Grid, Row
from lineal.text.marked import Latex, as_text, joined
from lineal.text.table_additions import read_groups, read_notes, read_rows
from lineal.text.table_foot import foot_rows
from lineal.text.table_notes import notes_on_fits, notes_on_foot

if TYPE_CHECKING:
    from lineal import Fit

_STARS = (0.05, 0.01, 0.001)


def compare(
    fits: Sequence["Fit"],
    titles: Sequence[Any],
    *,
    keep: Any,
    drop: Any,
    labels: Any,
    digits: Any,
    stars: Any,
    statistics: Any,
    rows: Any,
    notes: Any,
    groups: Any,
) -> Comparison:
    """The table of `lineal.compare`, which describes the options."""
    places = _read_digits(digits)
    thresholds = _thresholds(stars)
    models = [fit._model for fit in fits]
    own_rows = read_rows(rows, len(fits))
    own_notes = read_notes(notes)
    spans = read_groups(groups, len(fits))
    titles = list(map(_title, titles))
    label = _labeller(labels, models)

    estimates = [model.estimates for model in models]
    row_of = _row_names(models)
    tables: list[dict[Any, Any]] = [
        dict(zip(map(row_of.get, each.names), np.transpose(each.table()), strict=True))
        for each in estimates
    ]
    body: list[Row] = []
    averages = [None if AVERAGE in row_of else average_in_table(model) for model in models]
    if any(each is not None for each in averages):
        tables = [table | {AVERAGE: each} for table, each in zip(tables, averages, strict=True)]
        shown = _rows_with_average(models, row_of, keep, drop)
    else:
        shown = _chosen_rows(estimates, row_of, keep, drop)
    for name in shown:
        cells = [table.get(name) for table in tables]
        body += _term_rows(label(name), cells, places, thresholds)

    header = [("", *titles)]
    responses = [label(model.plan.responses[0].name) for model in models]
    if responses != titles or any(isinstance(each, Latex) for each in responses):
        header.append(("Response", *responses))
    design = [*own_rows, *_effect_rows(models, label), *_rows_of_kinds(models)]
    foot = foot_rows(fits, statistics, label)
    sections = tuple(tuple(section) for section in (body, design, foot.values()) if section)
    all_notes = (
        *notes_on_fits(models, titles, body, thresholds),
        *notes_on_foot(models, titles, foot),
        *own_notes,
    )
    grid = Grid(tuple(header), sections, all_notes, spans=spans)

    # An intercept is seldom on the scale of the rest, so it is drawn only if it was asked for.
    drawn = [name for name in shown if keep is not None or name != "Intercept"] or shown
    compared = ComparedEstimates(
        terms=list(map(label, drawn)),
        values=[[_with_limits(table.get(name)) for table in tables] for name in drawn],
        has_one_response=len({model.plan.responses[0].name for model in models}) == 1,
    )
    return Comparison(grid, compared)


def _title(key: Any) -> str:
    return joined(list(map(as_text, key)), ", ") if isinstance(key, tuple) else as_text(key)


def _with_limits(cell: Any) -> list[float]:
    """The estimate and its limits, from a row of a `CoefficientTable` or from None."""
    if cell is None:
        return [math.nan] * 3
    row = CoefficientTable(*cell)
    return [float(row.coef), float(row.lower), float(row.upper)]


def _read_digits(digits: Any) -> int | None:
    if digits is None:
        return None
    if is_boolean(digits) or not isinstance(digits, numbers.Integral) or not 0 <= int(digits) <= 15:
        raise OptionError(option("digits", digits) + " is not a whole number from 0 to 15.")
    return int(digits)


def _effect_rows(models: Sequence[Model], label: Callable[[str], str]) -> Iterator[Row]:
    """For each factor whose effects any fit absorbs, which fits have them."""
    names: dict[frozenset[Expression], str] = {}
    for model in models:
        for factor in model.level_effects.factors:
            names.setdefault(frozenset(factor.parts), factor.name)
    for parts, name in names.items():
        answers = ("Yes" if _has_effects(model, parts) else "No" for model in models)
        yield joined([label(name), " effects"]), *answers


def _rows_of_kinds(models: Sequence[Model]) -> Iterator[Row]:
    """Such as a mixed fit's variances. The residual's follows the others, and the counts that."""
    feet = [dict(wording_of(model.estimates).foot) for model in models]
    labels = dict.fromkeys(label for foot in feet for label in foot)
    for label in sorted(
        labels, key=lambda label: (label.startswith("Levels"), label.endswith("residual"))
    ):
        yield label, *(foot.get(label, "") for foot in feet)


def _has_effects(model: Model, parts: frozenset[Expression]) -> bool:
    """Whether each combination of these labels has an effect of its own, in whatever way.

    It may be absorbed, alone or within a finer factor as year is in state^year, or be a dummy.
    """
    if any(parts.issubset(factor.parts) for factor in model.level_effects.factors):
        return True
    terms = () if model.plan.from_arrays else model.plan.terms
    return any(_dummies_of(model, term) == parts for term in terms)


def _dummies_of(model: Model, term: PlanTerm) -> frozenset[Expression] | None:
    """The labels for whose every combination the term has a dummy; None if it is no such term."""
    from lineal.fitting.answers.effects import is_zero_one

    plan = model.plan
    is_alone = len(term.factors) == 1
    labels = set()
    for factor in term.factors:
        if isinstance(factor, Coded):
            category = plan.categories[factor.category]
            # i() leaves levels out. Only one, in a term of its own, is made up by the constant.
            if len(category.omitted or ()) > (1 if is_alone else 0):
                return None
            labels.add(category.expression)
            continue
        expression = plan.variables[factor.variable].expression
        if not (is_alone and expression and is_zero_one(model.solution, factor.variable)):
            return None
        labels.add(expression)
    return frozenset(labels)


def _row_names(models: Sequence[Model]) -> dict[str, str]:
    """For each coefficient, the name of its row. That of a:b and b:a is the first to be used."""
    first_spellings: dict[Any, str] = {}
    rows = {}
    for model in models:
        interactions = TermNames(model.solution.coding).interactions
        for name in model.solution.coding.names:
            rows[name] = first_spellings.setdefault(interactions.get(name, name), name)
    return rows


def _chosen_rows(
    estimates: Sequence[Estimates], row_of: Mapping[str, str], keep: Any, drop: Any
) -> list[str]:
    """In the order of `keep`, or else of first appearance but with the intercept first."""
    if keep is None:
        kept = sorted(row_of, key=lambda name: name != "Intercept")
    else:
        kept = choose_terms(estimates, keep, "keep")
    dropped = [] if drop is None else choose_terms(estimates, drop, "drop")
    unwanted = {row_of[name] for name in dropped}
    return list(dict.fromkeys(row_of[name] for name in kept if row_of[name] not in unwanted))


def _rows_with_average(
    models: Sequence[Model], row_of: Mapping[str, str], keep: Any, drop: Any
) -> list[str]:
    """The average effect on the treated stands for the cells of ``sunab``, unless they are kept."""
    estimates = [model.estimates for model in models]
    kept = list(keep) if isinstance(keep, list | tuple) else [keep]
    dropped = list(drop) if isinstance(drop, list | tuple) else [drop]
    first = [AVERAGE] if (keep is None or AVERAGE in kept) and AVERAGE not in dropped else []
    drop = [name for name in dropped if name not in (None, AVERAGE)] or None
    if keep is not None:
        others = [name for name in kept if name != AVERAGE]
        return first + (_chosen_rows(estimates, row_of, others, drop) if others else [])
    cells = set().union(*map(cell_names, models))
    return first + [n for n in _chosen_rows(estimates, row_of, None, drop) if n not in cells]


def _thresholds(stars: Any) -> list[float]:
    """The p-values below which an estimate earns one star, two, and so on."""
    if isinstance(stars, bool | np.bool_ | None):
        return list(_STARS) if stars else []
    given = list(stars) if np.iterable(stars) else [stars]
    if not all(isinstance(p, numbers.Real) and 0 < float(p) < 1 for p in given):
        raise OptionError(option("stars") + " takes True, or p-values such as [0.1, 0.05, 0.01].")
    return sorted(set(given), reverse=True)


def _labeller(labels: Any, models: Sequence[Model]) -> Callable[[str], str]:
    """A label for a factor also serves in its levels and its interactions."""
    if not isinstance(labels, Mapping | None):
        raise OptionError(option("labels") + " takes a dict from a term's name to what is shown.")
    given = {str(name): as_text(text) for name, text in (labels or {}).items()}
    shown = dict(given)
    for model in models if given else ():
        coding = model.solution.coding
        terms = TermNames(coding)
        for name, text in given.items():
            if ":" in name and len(found := terms.find(name)) == 1:  # It may be spelled b:a.
                shown.setdefault(coding.names[found[0]], text)
        for column in itertools.chain(*map(coding.parts, model.plan.terms)):
            parts = list(map(coding.part_name, column))
            own = [_part_label(part, given) for part in parts]
            if own != parts or any(isinstance(each, Latex) for each in own):
                shown.setdefault(":".join(parts), joined(own, " × "))
    return lambda name: shown.get(name, name)


def _part_label(part: str, labels: Mapping[str, str]) -> str:
    """The label of one part of a column's name: ``g[b]`` becomes ``Group: b``."""
    factor = next((name for name in labels if part.startswith(f"{name}[")), None)
    if part in labels or factor is None:
        return labels.get(part, part)
    return joined([labels[factor], part[len(factor) + 1 : -1]], ": ")


def _term_rows(
    label: str, cells: Sequence[Any], digits: int | None, thresholds: Sequence[float]
) -> Iterator[Row]:
    """The estimates, and under them their errors. A row keeps to one number of places if it can."""
    places = [None if cell is None else _places(cell[0], cell[1], digits) for cell in cells]
    most = max((each for each in places if each is not None), default=0)
    top = [label]
    bottom = [""]
    for cell, own in zip(cells, places, strict=True):
        if cell is None or math.isnan(cell[0]):
            top.append("" if cell is None else "redundant")
            bottom.append("")
            continue
        coef, se, _, p, *_ = cell
        if own is not None and digits is None:
            own = min(most, own + 2)  # It follows the row, but by at most two needless places.
        top.append(_figure(coef, own) + "*" * sum(p < limit for limit in thresholds))
        bottom.append("" if math.isnan(se) else f"({_figure(se, own)})")
    yield tuple(top)
    if any(bottom):
        yield tuple(bottom)


def _places(coef: float, se: float, digits: int | None) -> int | None:
    """Decimal places for an estimate and its error; None where an exponent is needed."""
    sizes = [size for size in (abs(coef), se) if 0 < size < math.inf]
    if not sizes or (digits is not None and round(max(sizes), digits)):
        return digits or 0
    # Three digits of the error. Without one, or in a perfect fit, four of the estimate.
    smallest = se if 1e-9 * abs(coef) < se < math.inf else abs(coef) / 10
    places = max(2 - math.floor(math.log10(smallest)), 0)
    return None if places > 8 or max(sizes) >= 1e12 else places


def _figure(value: float, places: int | None) -> str:
    if places is None:
        return number(value, 4)
    return f"{value:.{places}f}" if round(value, places) else f"{0:.{places}f}"

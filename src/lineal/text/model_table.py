"""What a table of fits side by side says: its rows, their rounding, and its notes."""

import itertools
import math
import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from lineal.design import Coded, PlanTerm
from lineal.errors import OptionError, UnavailableError
from lineal.fitting.options import is_boolean
from lineal.formula import Expression
from lineal.inference import Estimates
from lineal.inference.answers.nesting import same_rows
from lineal.inference.covariances import describe
from lineal.inference.term_names import TermNames
from lineal.kinds import wording_of
from lineal.model import Model
from lineal.model.coefficients import choose_terms
from lineal.support.messages import did_you_mean, listing, number, option, p_value
from lineal.text.comparison import Comparison
from lineal.text.digest import needs_wald
from lineal.text.grid import Grid, Row

if TYPE_CHECKING:
    from lineal import Fit

_STARS = (0.05, 0.01, 0.001)
_DEFAULT = ("vcov", "n", "r2", "r2_within")
_STATISTICS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "vcov": ("Standard errors", str),
    "n": ("Observations", "{:,}".format),
    "r2": ("R²", "{:.3f}".format),
    "adj_r2": ("Adjusted R²", "{:.3f}".format),
    "r2_within": ("Within R²", "{:.3f}".format),
    "sigma": ("Residual error", lambda value: number(value, 4)),
    "rss": ("RSS", number),
    "df_resid": ("Residual df", "{:,}".format),
    "f": ("F", "{:.2f}".format),
    "f_p": ("p of F", p_value),
    "wald": ("Wald F", "{:.2f}".format),
    "wald_p": ("p of Wald F", p_value),
    "loglik": ("Log-likelihood", "{:.1f}".format),
    "aic": ("AIC", "{:.1f}".format),
    "bic": ("BIC", "{:.1f}".format),
    "n_clusters": ("Clusters", "{:,}".format),
    "n_dropped": ("Rows with gaps", "{:,}".format),
    "n_singletons": ("Singletons dropped", "{:,}".format),
}
_OF_THE_RESPONSE = ("r2", "adj_r2", "r2_within", "sigma")
"""Measures of fit that can be compared only for one response."""
_OF_THE_ROWS = ("rss", "loglik", "aic", "bic")
"""Sums over the rows, which need the same rows too."""


def statistic(fit: "Fit", name: str) -> Any:
    """One of the figures at the foot of a table; None if the fit has no such thing."""
    covariance = fit._model.covariance
    if name == "n_clusters":
        return min(covariance.clusters) if covariance.name == "cluster" else None
    if name == "vcov":
        return describe(covariance).in_table if fit._model.estimates.has_errors else "None"
    try:
        value: Any
        if name in ("wald", "wald_p"):
            value = fit.wald.f if name == "wald" else fit.wald.p
        else:
            value = getattr(fit, name, None) if name in _STATISTICS else None
    except UnavailableError:
        return None
    return None if value is None or math.isnan(value) else value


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
) -> Comparison:
    """The table of `lineal.compare`, which describes the options."""
    places = _read_digits(digits)
    thresholds = _thresholds(stars)
    models = [fit._model for fit in fits]
    titles = [", ".join(map(str, t)) if isinstance(t, tuple) else str(t) for t in titles]
    label = _labeller(labels, models)

    estimates = [model.estimates for model in models]
    row_of = _row_names(models)
    tables = [
        dict(zip(map(row_of.get, each.names), np.transpose(each.table()), strict=True))
        for each in estimates
    ]
    body: list[Row] = []
    for name in _chosen_rows(estimates, row_of, keep, drop):
        cells = [table.get(name) for table in tables]
        body += _term_rows(label(name), cells, places, thresholds)

    header = [("", *titles)]
    responses = [label(model.plan.responses[0].name) for model in models]
    if responses != titles:
        header.append(("Response", *responses))
    foot = _foot(fits, statistics)
    sections = (body, [*_effect_rows(models, label), *_rows_of_kinds(models)], list(foot.values()))
    notes = [*_notes(models, titles, body, thresholds), *_notes_on_foot(models, titles, foot)]
    return Comparison(Grid(tuple(header), tuple(map(tuple, filter(None, sections))), tuple(notes)))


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
        yield f"{label(name)} effects", *answers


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
    given = {str(name): str(text) for name, text in (labels or {}).items()}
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
            if own != parts:
                shown.setdefault(":".join(parts), " × ".join(own))
    return lambda name: shown.get(name, name)


def _part_label(part: str, labels: Mapping[str, str]) -> str:
    """The label of one part of a column's name: ``g[b]`` becomes ``Group: b``."""
    factor = next((name for name in labels if part.startswith(f"{name}[")), None)
    if part in labels or factor is None:
        return labels.get(part, part)
    return f"{labels[factor]}: {part[len(factor) + 1 : -1]}"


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


def _foot(fits: Sequence["Fit"], statistics: Any) -> dict[str, Row]:
    """A row for each statistic. One that was not asked for by name is left out if no fit has it."""
    names: Any = _DEFAULT if statistics is None else statistics
    rows = {}
    for name in names if np.iterable(names) and not isinstance(names, str) else [names]:
        if not isinstance(name, str) or name not in _STATISTICS:
            raise OptionError(
                option("statistics")
                + f" names {name!r}, which is not known.{did_you_mean(str(name), _STATISTICS)} "
                f"Choose from {', '.join(_STATISTICS)}."
            )
        label, written = _STATISTICS[name]
        values = [statistic(fit, name) for fit in fits]
        if statistics is not None or any(value is not None for value in values):
            rows[name] = (label, *("" if value is None else written(value) for value in values))
    return rows


def _notes_on_foot(
    models: Sequence[Model], titles: Sequence[str], foot: Mapping[str, Row]
) -> Iterator[str]:
    """Which of the statistics that are shown do not mean what a reader would take them to."""

    def labels_of(names: Sequence[str]) -> str:
        """Of those that at least two fits have."""
        rows = (foot[name] for name in names if name in foot)
        return listing([label for label, *cells in rows if sum(map(bool, cells)) > 1], len(names))

    responses = {model.plan.responses[0].name for model in models if not model.plan.from_arrays}
    if len(responses) > 1 and (shown := labels_of((*_OF_THE_RESPONSE, *_OF_THE_ROWS))):
        yield f"{shown} cannot be compared between fits with different responses."
    if (shown := labels_of(_OF_THE_ROWS)) and len(_by_their_rows(models)) > 1:
        yield f"{shown} cannot be compared between fits to different rows."
    if (shown := labels_of(("loglik", "aic", "bic"))) and _differ_under_reml(models):
        yield f"{shown} under REML can be compared only between REML fits of the same fixed terms."
    misled = list(itertools.compress(titles, map(needs_wald, models)))
    if misled and foot.keys() & {"f", "f_p"}:
        yield f"F is classical, and tests any absorbed effects too: {listing(misled, 8)}."


def _differ_under_reml(models: Sequence[Model]) -> bool:
    by_reml = [any(getattr(kind, "reml", False) for kind in m.solution.kinds) for m in models]
    terms = {frozenset(model.solution.coding.names) for model in models}
    return any(by_reml) and (not all(by_reml) or len(terms) > 1)


def _notes(
    models: Sequence[Model], titles: Sequence[str], body: Sequence[Row], thresholds: list[float]
) -> Iterator[str]:
    """How to read the table, and how its fits differ in ways that its cells do not show."""
    has_errors = any(not row[0] for row in body)  # A row of errors has no label.
    if has_errors:
        yield "Standard errors in parentheses."
        if thresholds:
            yield ", ".join(f"{'*' * i} p < {limit:g}" for i, limit in enumerate(thresholds, 1))
    alike = _by_their_rows(models)
    if len(alike) > 1:
        sets = [f"{models[g[0]].solution.n:,} in {listing([titles[i] for i in g])}" for g in alike]
        yield f"The fits used different rows{': ' + '; '.join(sets) if len(sets) <= 4 else ''}."

    methods = [wording_of(model.estimates).methods for model in models]
    remarks = {"Weighted": [model.selection.weights is not None for model in models]}
    for method in sorted(set(itertools.chain(*methods)), reverse=True):
        remarks[method] = [method in own for own in methods]
    remarks["R² about zero, with no intercept"] = [not model.plan.has_constant for model in models]
    for remark, applies in remarks.items():
        if any(applies):
            yield f"{remark}: {listing(list(itertools.compress(titles, applies)), 8)}."


def _by_their_rows(models: Sequence[Model]) -> list[list[int]]:
    """The models' positions, in groups that seem to have been fitted to the same rows."""
    groups: list[list[int]] = []
    for i, model in enumerate(models):
        for group in groups:
            if all(same_rows(model.solution, models[j].solution) for j in group):
                group.append(i)
                break
        else:
            groups.append([i])
    return groups

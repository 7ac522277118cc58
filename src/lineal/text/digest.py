"""What a summary says, before it is laid out as text or as HTML."""

from dataclasses import dataclass

import numpy as np

from lineal.design import Coded
from lineal.errors import UnavailableError
from lineal.formula import Expression
from lineal.inference import statistics
from lineal.inference.covariances import describe
from lineal.inference.estimates import CoefficientTable
from lineal.kernels import Array
from lineal.kinds import Feature, Wording, offers, wording_of
from lineal.model import Model
from lineal.model.notes import MANY_LEVELS
from lineal.support.messages import (
    Front,
    as_keyword,
    counted,
    listing,
    number,
    option,
    p_value,
    spell,
)
from lineal.text.equation import equation

_SHORT_EQUATION = 140
"""Two lines of the summary. A longer equation says less than the table below it."""
_EQUATION_TERMS = 12
"""With more coefficients it would be too long, so it is not even worked out."""
_MOST_TERMS = 200
_MOST_GAPS = 8
"""How many columns with missing values are named."""
_EXACT_SOLVERS = ("normal", "2sls")
"""These go without saying."""
_TWO_BASES = (
    "This is the table's curve in raw powers. The table has poly()'s orthogonal columns, so its "
    "intercept and coefficients differ."
)


@dataclass(frozen=True)
class Digest:
    """Plain text throughout, with users' names as they are."""

    facts: list[tuple[str, str]]
    header: list[str]
    table: list[list[str]]
    omitted: str
    """A line about the terms that are not in the table; empty if all are."""
    statistics: list[tuple[str, str]]
    notes: list[str]


def digest(model: Model, front: Front = as_keyword, level: float = 0.95) -> Digest:
    """The summary's parts, with intervals at `level` and options as `front` spells them."""
    estimates = model.estimates
    wording = wording_of(estimates)
    columns, left_out = _shown_columns(model)
    values = CoefficientTable(*(each[columns] for each in estimates.table(level)))
    names = [estimates.names[j] for j in columns]
    header = ["term", "coef"]
    table = [[name, number(coef)] for name, coef in zip(names, values.coef, strict=True)]
    notes = [note.text for note in model.notes]
    if model.solution.refusal is None:
        header += ["se", "t", "p", f"{100 * level:g}% lower", f"{100 * level:g}% upper"]
        for row, *inference in zip(table, *values[1:], strict=True):
            row += _inference_cells(*inference)
        if estimates.covariance.has_own_df:
            header.insert(3, "df")
            for row, df in zip(table, np.asarray(estimates.df)[columns], strict=True):
                row.insert(3, statistics.df_text(df if df < 1e3 else np.round(df)))
    else:
        notes.append("There are no standard errors. " + model.solution.refusal)
    whole = spell(option("table", text="table()"), front)
    return Digest(
        facts=_facts(model, wording),
        header=header,
        table=table,
        omitted=f"… and {listing(left_out)}; {whole} gives them all" if left_out else "",
        statistics=_statistics(model, wording),
        notes=[spell(note, front) for note in notes],
    )


def _inference_cells(se: float, t: float, p: float, lower: float, upper: float) -> list[str]:
    t_text = f"{t:.2f}" if abs(t) < 1e4 else number(t, 3)
    digits = 4 if number(lower, 4) != number(upper, 4) else 6  # enough to tell the limits apart
    return [number(se, 4), t_text, p_value(p), number(lower, digits), number(upper, digits)]


def _shown_columns(model: Model) -> tuple[Array, list[str]]:
    """The coefficients that the table has, and phrases for those that it leaves out."""
    shown = np.ones(model.solution.coding.size, dtype=bool)
    left_out = []
    for name, span in _folded(model).items():
        shown[span.start : span.stop] = False
        left_out.append(f"{len(span):,} dummies of {name}")
    columns = np.flatnonzero(shown)
    if len(columns) > _MOST_TERMS:
        left_out.append(counted(len(columns) - _MOST_TERMS, "more term"))
    return columns[:_MOST_TERMS], left_out


def _folded(model: Model) -> dict[str, range]:
    """The columns of each category whose dummies would bury the other terms."""
    if model.plan.is_plain or len(model.plan.terms) < 2:
        return {}
    return {
        term.name: span
        for term, span in zip(model.plan.terms, model.solution.coding.spans, strict=True)
        if len(span) >= MANY_LEVELS - 1 and all(isinstance(f, Coded) for f in term.factors)
    }


def _facts(model: Model, wording: Wording) -> list[tuple[str, str]]:
    """The lines above the table: what was fitted, to which rows, and how."""
    solution = model.solution
    selection = model.selection
    facts = [("Formula", model.plan.formula)]
    if (
        solution.coding.size <= _EQUATION_TERMS
        and len(text := equation(solution)) <= _SHORT_EQUATION
    ):
        facts.append(("Equation", text))
        if _has_orthogonal_powers(model):
            facts.append(("", _TWO_BASES))
    facts.append(("Rows", _rows(model)))
    if timeline := model.plan.timeline:
        facts.append(("Time", str(timeline)))
    facts += wording.model_facts
    for name, weights in (("Weights", selection.weights), ("Frequency", selection.frequency)):
        if weights is not None:
            facts.append((name, weights.text if isinstance(weights, Expression) else "an array"))
    if references := _references(model):
        facts.append(("Reference", ", ".join(references)))
    if not model.covariance.is_classical:
        facts.append(("Errors", describe(model.covariance).in_summary))
    facts += wording.method_facts
    if limits := model.conformal:
        by = f", by {listing(limits.by)}" if limits.by else ""
        facts.append(("Conformal", f"{100 * limits.level:g}% limits from {limits.n:,} rows{by}"))
    info = solution.info
    if info.name not in _EXACT_SOLVERS and not (solution.kinds and info.converged):
        outcome = "converged" if info.converged else "NOT converged"
        iterations = counted(info.iterations, "iteration")
        steps = f", {outcome} after {iterations}" if info.iterations else ""
        facts.append(("Solver", info.name + steps))
    return facts


def _has_orthogonal_powers(model: Model) -> bool:
    factors = (factor for term in model.plan.terms for factor in term.factors)
    return any(getattr(factor, "kind", None) == "poly" for factor in factors)


def _rows(model: Model) -> str:
    """Where every row that was read went."""
    row_counts = model.row_counts
    where = model.selection.where
    alone = model.level_effects.n_singletons
    parts = [f"{row_counts.used - alone:,} used"]
    if model.selection.frequency is not None:
        parts[0] += f", which stand for {model.solution.n:,}"
    if row_counts.dropped:
        worst = sorted(row_counts.missing.items(), key=lambda item: -item[1])
        columns = ", ".join(f"{name} {count:,}" for name, count in worst[:_MOST_GAPS])
        unnamed = len(worst) - _MOST_GAPS
        more = f" and {counted(unnamed, 'more column')}" if unnamed > 0 else ""
        parts.append(f"{row_counts.dropped:,} dropped for missing values ({columns}{more})")
    if alone:
        parts.append(f"{alone:,} dropped as singletons")
    if row_counts.excluded:
        condition = f"where {where.text}" if where else "where"  # A merged fit may have lost it.
        parts.append(f"{row_counts.excluded:,} excluded by {condition}")
    if row_counts.weightless:
        parts.append(f"{row_counts.weightless:,} of weight 0")
    return "; ".join(parts)


def _references(model: Model) -> list[str]:
    """``g = a``, for each category whose coefficients are differences from some level."""
    coding = model.solution.coding
    factors = (factor for term in model.plan.terms for factor in term.factors)
    contrasted = {f.category for f in factors if isinstance(f, Coded) and not f.all_levels}
    found = []
    pairs = zip(model.plan.categories, coding.references, strict=False)
    for c, (category, reference) in enumerate(pairs):
        if category.omitted:
            found.append(f"{category.name} = {' and '.join(category.omitted)}")
        elif reference is not None and c in contrasted:
            found.append(f"{category.name} = {coding.basis.levels[c][reference]}")
    return found


def _statistics(model: Model, wording: Wording) -> list[tuple[str, str]]:
    """The lines under the table, as far as the fit has them."""
    solution = model.solution
    figures = model.statistics
    lines = list(wording.figures or _least_squares_figures(model))
    if solution.refusal is not None or figures.df_resid <= 0:
        return lines
    if solution.rss and (test := _overall_f(model)):
        lines.append(("F", test))
    lines += wording.tests
    if solution.rss and offers(Feature.LIKELIHOOD, solution):
        criteria = f"AIC {figures.aic:,.2f}, BIC {figures.bic:,.2f}"
        lines.append(("Log-lik", f"{figures.loglik:,.2f}, {criteria}"))
    return lines


def _least_squares_figures(model: Model) -> list[tuple[str, str]]:
    solution = model.solution
    figures = model.statistics
    digits = 10 if 0.9999 < figures.r2 < 1 else 4  # so that it is not rounded to a perfect fit
    r2 = number(figures.r2, digits)
    remark = "" if model.plan.has_constant else " (about zero, as there is no intercept)"
    if (within := model.level_effects.r2_within) is not None:
        remark = f", within {number(within, 4)}"
    if solution.refusal is not None:
        rss = float(statistics.sum_of_squares(solution, solution.rss))
        return [("R²", r2 + remark), ("RSS", number(rss))]
    if figures.df_resid <= 0:
        return [("R²", r2 + remark)]
    return [
        ("R²", f"{r2}, adjusted {number(figures.adj_r2, digits)}{remark}"),
        ("Sigma", f"{number(figures.sigma)} on {counted(figures.df_resid, 'degree')} of freedom"),
    ]


def needs_wald(model: Model) -> bool:
    """Whether the classical F would mislead: it ignores robust errors, and tests any effects."""
    has_effects = bool(model.level_effects.factors)
    return not (model.covariance.is_classical and model.statistics.has_f) or has_effects


def _overall_f(model: Model) -> str | None:
    """The test of all the terms, in words; None if there are none."""
    if not needs_wald(model):
        figures = model.statistics
        if figures.df_model <= 0:
            return None
        return statistics.f_in_words(figures.f, figures.df_model, figures.df_resid)
    from lineal.inference.wald import overall_test

    try:
        test = overall_test(model.estimates)
    except UnavailableError:
        return "none, as the robust covariance of the terms is singular or indefinite"
    if not test.df1:
        return None
    remarks = [] if model.covariance.is_classical else ["robust"]
    if model.level_effects.factors:
        remarks.append("terms only")
    words = statistics.f_in_words(test.f, test.df1, test.df2)
    return f"{words} ({', '.join(remarks)})" if remarks else words

"""What a summary says, before it is laid out as text or as HTML."""

import math
from dataclasses import dataclass

import numpy as np

from lineal.design import Coded
from lineal.formula import Expression
from lineal.inference import statistics
from lineal.messages import Front, as_keyword, counted, listing, number, option, p_value, spell
from lineal.model import Model
from lineal.model.estimates import Estimates, estimates
from lineal.model.record import MANY_LEVELS
from lineal.text.equation import equation

_SHORT_EQUATION = 140
_MOST_TERMS = 200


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
    solution, values = model.solution, estimates(model, level)
    folded = _folded(model)
    shown = np.ones(len(values.coef), dtype=bool)
    for span in folded.values():
        shown[span.start : span.stop] = False
    columns, more = np.flatnonzero(shown)[:_MOST_TERMS], int(shown.sum()) - _MOST_TERMS
    names = [solution.coding.names[j] for j in columns]
    values = Estimates(*(each[columns] for each in values))
    header = ["term", "coef"]
    table = [[name, number(coef)] for name, coef in zip(names, values.coef, strict=False)]
    if solution.refusal is None:
        header += ["se", "t", "p", f"{100 * level:g}% lower", f"{100 * level:g}% upper"]
        for row, _, se, t, p, lower, upper in zip(table, *values, strict=False):
            t_text = f"{t:.2f}" if abs(t) < 1e4 else number(t, 3)
            digits = 4 if number(lower, 4) != number(upper, 4) else 6
            row += [number(se, 4), t_text, p_value(p), number(lower, digits), number(upper, digits)]
    notes = [note.text for note in model.notes]
    if solution.refusal is not None:
        notes.append("There are no standard errors. " + solution.refusal)
    notes = [spell(note, front) for note in notes]
    rest = [f"{len(span):,} dummies of {name}" for name, span in folded.items()]
    rest += [f"{more:,} more terms"] * (more > 0)
    whole = spell(option("table", text="table()"), front)
    omitted = f"… and {listing(rest)}; {whole} gives them all" if rest else ""
    return Digest(_facts(model), header, table, omitted, _statistics(model), notes)


def _folded(model: Model) -> dict[str, range]:
    """The columns of each category whose dummies would bury the other terms."""
    if model.plan.is_plain or len(model.plan.terms) < 2:
        return {}
    return {
        term.name: span
        for term, span in zip(model.plan.terms, model.solution.coding.spans, strict=True)
        if len(span) >= MANY_LEVELS - 1 and all(isinstance(f, Coded) for f in term.factors)
    }


def _facts(model: Model) -> list[tuple[str, str]]:
    solution, selection = model.solution, model.selection
    facts = [("Formula", model.plan.formula)]
    if solution.coding.size <= 12 and len(text := equation(solution)) <= _SHORT_EQUATION:
        facts.append(("Equation", text))
    facts.append(("Rows", _rows(model)))
    if absorbed := solution.absorbed:
        pairs = zip(model.plan.absorbed, absorbed.levels, strict=True)
        counts = (f"{f.name} ({counted(len(own), 'level', 'levels')})" for f, own in pairs)
        facts.append(("Absorbed", ", ".join(counts)))
    if model.instrumented:
        plan, terms = model.plan, model.joint_plan.terms
        sides = terms[len(plan.terms) :], terms[: plan.n_instrumented]
        facts.append(("IV", " for ".join(listing([term.name for term in side]) for side in sides)))
    for name, weights in (("Weights", selection.weights), ("Frequency", selection.frequency)):
        if weights is not None:
            facts.append((name, weights.text if isinstance(weights, Expression) else "an array"))
    if references := _references(model):
        facts.append(("Reference", ", ".join(references)))
    if model.covariance.name != "iid":
        facts.append(("Errors", _errors(model)))
    if (penalty := solution.penalty) is not None:
        facts.append(("Penalty", str(penalty)))
    if (info := solution.info).name not in ("normal", "2sls"):
        outcome = f"{'converged' if info.converged else 'NOT converged'} after {info.iterations:,}"
        facts.append(
            ("Solver", f"{info.name}, {outcome} iterations" if info.iterations else info.name)
        )
    return facts


def _rows(model: Model) -> str:
    row_counts, where = model.row_counts, model.selection.where
    alone = model.solution.absorbed.n_singletons if model.solution.absorbed else 0
    parts = [f"{row_counts.used - alone:,} used"]
    if model.selection.frequency is not None:
        parts[0] += f", which stand for {model.solution.n:,}"
    if row_counts.dropped:
        worst = sorted(row_counts.missing.items(), key=lambda item: -item[1])
        columns = ", ".join(f"{name} {count:,}" for name, count in worst[:8])
        more = f" and {len(worst) - 8:,} more columns" if len(worst) > 8 else ""
        parts.append(f"{row_counts.dropped:,} dropped for missing values ({columns}{more})")
    if alone:
        parts.append(f"{alone:,} dropped as singletons")
    if row_counts.excluded:
        parts.append(
            f"{row_counts.excluded:,} excluded by {f'where {where.text}' if where else 'where'}"
        )
    if row_counts.weightless:
        parts.append(f"{row_counts.weightless:,} of weight 0")
    return "; ".join(parts)


def _references(model: Model) -> list[str]:
    coding, plan = model.solution.coding, model.plan
    factors = (factor for term in plan.terms for factor in term.factors)
    contrasted = {f.category for f in factors if isinstance(f, Coded) and not f.all_levels}
    return [
        f"{own.name} = {' and '.join(own.omitted or [coding.basis.levels[c][reference or 0]])}"
        for c, (own, reference) in enumerate(zip(plan.categories, coding.references, strict=False))
        if own.omitted or (reference is not None and c in contrasted)
    ]


def _errors(model: Model) -> str:
    covariance = model.covariance
    if covariance.name == "cluster":
        counts = zip(covariance.columns, covariance.clusters, strict=True)
        return f"clustered on {listing([f'{name} ({count:,} clusters)' for name, count in counts])}"
    if covariance.name == "driscoll_kraay":
        over = f"{covariance.columns[0]} ({covariance.clusters[0]:,} periods)"
        return f"Driscoll-Kraay over {over}, lags = {covariance.lags}"
    if covariance.name == "newey_west":
        return f"Newey-West, lags = {covariance.lags}"
    return f"robust to unequal variances ({covariance.name})"


def _statistics(model: Model) -> list[tuple[str, str]]:
    solution = model.solution
    r2 = statistics.r2(solution)
    digits = 4 if not 0.9999 < r2 < 1 else 10
    about = "" if model.plan.has_constant else " (about zero, as there is no intercept)"
    if (within := statistics.r2_within(solution)) is not None:
        about = f", within {number(within, 4)}"
    if solution.refusal is not None:
        rss = float(statistics.sum_of_squares(solution, solution.rss))
        return [("R²", number(r2, digits) + about), ("RSS", number(rss))]
    df1, df2 = statistics.df_model(solution), statistics.df_resid(solution)
    if df2 <= 0:
        return [("R²", number(r2, digits) + about)]
    lines = [
        (
            "R²",
            f"{number(r2, digits)}, adjusted {number(statistics.adj_r2(solution), digits)}{about}",
        ),
        ("Sigma", f"{number(statistics.sigma(solution))} on {df2:,} degrees of freedom"),
    ]
    classical = "" if model.covariance.name == "iid" else " (classical)"
    if df1 > 0 and solution.rss:
        f = statistics.f_statistic(solution)
        lines.append(("F", _f_text(f, df1, df2) + classical))
    if model.instrumented:
        for test, term, value, df, other_df, p in model.instrumented.table(df2):
            if test == "first_stage":
                lines.append(("Stage 1 F", f"{term}: {_f_text(value, df, other_df)}"))
            elif test == "wu_hausman":
                lines.append(("Wu-Hausman", _f_text(value, df, other_df) + classical))
            else:
                text = f"{number(value, 5)} on {counted(df, 'degree', 'degrees')} of freedom"
                lines.append(("Sargan", f"{text}, {_p_text(p)}{classical}"))
    elif solution.rss:
        aic, bic = (
            statistics.information_criterion(solution, c) for c in (2, math.log(solution.n))
        )
        loglik = statistics.loglik(solution)
        lines.append(("Log-lik", f"{loglik:,.2f}, AIC {aic:,.2f}, BIC {bic:,.2f}"))
    return lines


def _f_text(f: float, df1: int, df2: int) -> str:
    p = _p_text(statistics.f_p_value(f, df1, df2))
    return f"{number(f, 5)} on {df1:,} and {df2:,} degrees of freedom, {p}"


def _p_text(p: float) -> str:
    text = p_value(p)
    return "p " + (text.replace("<", "< ") if "<" in text else f"= {text}")

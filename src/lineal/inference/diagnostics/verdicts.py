"""What the tests of the residuals mean, in plain words.

At a million rows every test rejects, so a problem needs both a small p and an effect that matters.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from lineal.inference import statistics
from lineal.inference.anova import vif
from lineal.inference.covariance import Covariance
from lineal.inference.diagnostics import residual_tests as tests
from lineal.inference.diagnostics.finding import SIGNIFICANT, Finding, not_found, p_text
from lineal.inference.diagnostics.remedies import Remedies
from lineal.inference.diagnostics.tails import ResidualShape, Tails
from lineal.support.messages import advice, counted, listing, number, option

if TYPE_CHECKING:
    import polars as pl

# The sizes of effect from which each matters.
_UNEQUAL_VARIANCE = 0.25
_CURVATURE = 0.01
_INFLATION = 10
_COOKS = 0.5
_SKEWNESS = 1
_EXCESS_KURTOSIS = 2

_NOT_NORMAL = 0.001
"""Jarque and Bera's p is too small in small samples, so it is held to a stricter level."""
_PULLS = 0.015
"""The level of the test of an influential row, which some row of a clean fit meets in under 3%."""
_DOMINATES = 50
"""At this Cook's distance the fit is one row's doing, whether or not that row is sound."""
_MOST_NAMED = 10
"""More outliers than this are a heavy tail, and not slips to leave out one by one."""
_MOST_PLACES = 4
_ONE_TURN = 2
"""The degree of a curve that bends only one way."""
_RESIST = advice("for a fit that such rows cannot move, use " + option("loss", "mm"))

Places = Callable[[Sequence[int]], list[str]]
"""Where in their files some rows are, given their numbers from 0; empty if that is not known."""


def _rows_named(rows: Sequence[int], places: Places) -> str:
    """``data rows 7 and 18, counting from 1 (hills.csv, line 8; hills.csv, line 19)``."""
    numbers = listing([f"{row + 1:,}" for row in rows])
    found = "; ".join(places(rows[:_MOST_PLACES]))
    noun = "row" if len(rows) == 1 else "rows"
    return f"data {noun} {numbers}, counting from 1{found and f' ({found})'}"


def _any_of(*remedies: str | None) -> str:
    return advice(*filter(None, remedies))


def curvature(
    test: tests.Reset, sums: tests.ResidualSums, remedies: Remedies, places: Places
) -> Finding:
    topic = "Curvature"
    figures = f"RESET {p_text(test.p)}"
    if test.p >= SIGNIFICANT:
        return not_found(topic, "the model misses a curve", test.p, figures)
    share = f"{test.effect:.1%}" if test.effect >= 0.001 else "under 0.1%"
    text = f"A curve in the fitted values would explain {share} of what is left ({figures})."
    if test.effect < _CURVATURE:
        return Finding(topic, "minor", f"{text} That is too little to matter.")

    bend = tests.best_bend(remedies.solution, sums)
    if bend and bend.share >= test.effect / 2:
        changes = [remedies.bent(bend.variable, bend.degree), remedies.logged()]
    else:
        changes = [remedies.freer(), remedies.crossed(), remedies.logged()]
        if not any(changes) and bend:
            changes = [remedies.bent(bend.variable, bend.degree)]
    if not any(changes):
        changes = ["add powers or products of the predictors"]
    remedy = _any_of(*changes)
    rows, of_rows = tests.far_rows(remedies.solution, sums)
    if of_rows >= test.effect * tests.NEARLY:
        text += (
            f" It may come only from {_rows_named(rows, places)}, whose predictors are far from "
            "the others'."
        )
        remedy = (
            "First "
            + remedies.without(rows)
            + ", or a fit with "
            + option("loss", "mm")
            + ". If the curve is real, change the model. "
            + remedy
        )
    elif bend and bend.degree > _ONE_TURN:
        # Wrong rows that lie together hide each other from the checks of single rows.
        remedy += " A run of wrong rows can also look like a curve that turns twice. " + _RESIST
    return Finding(topic, "problem", text, remedy)


def variance(test: tests.BreuschPagan, covariance: Covariance, remedies: Remedies) -> Finding:
    topic = "Unequal variance"
    figures = f"Breusch-Pagan {p_text(test.p)}"
    if test.p >= SIGNIFICANT:
        return not_found(topic, "the errors' spread varies", test.p, figures)
    text = f"The error variance changes with the predictors by about {test.effect:.0%} ({figures})."
    if test.effect < _UNEQUAL_VARIANCE:
        return Finding(topic, "minor", f"{text} That is too little to matter.")
    if remedies.passes.selection.weights is not None:
        text += " The weights do not even it out."
    if not covariance.is_classical:
        text += " The fit's robust errors allow for that; its prediction intervals do not."
        return Finding(topic, "minor", text)
    remedy = _any_of("use robust errors with " + option("vcov", "HC3"), remedies.logged())
    return Finding(topic, "problem", f"{text} Classical standard errors may mislead.", remedy)


def influence(
    top: "pl.DataFrame", sums: tests.ResidualSums, remedies: Remedies, places: Places
) -> Finding:
    """The finding on the `top` rows by Cook's distance, and on those of leverage 1."""
    topic = "Influential rows"
    largest = top["cooks_d"][0] or 0.0
    alone = ""
    if sums.pinned:
        alone = f" {counted(sums.pinned, 'row is', 'rows are')} fitted exactly (leverage 1)."
    if largest < _COOKS:
        text = f"No row moves the fit much: the largest Cook's distance is {largest:.2g}.{alone}"
        if sums.pinned and remedies.plan.categories:
            return Finding(topic, "minor", text, "Merge rare levels.")
        return Finding(topic, "minor" if sums.pinned else "ok", text)
    leaders = top.filter(top["cooks_d"] >= _COOKS)
    rows = leaders["row"].to_list()
    text = (
        f"The fit leans on {_rows_named(rows, places)}: the largest Cook's distance is "
        f"{number(largest, 2)}.{alone}"
    )
    remedy = "Check for mistakes there, and " + remedies.without(rows) + ". " + _RESIST
    if largest >= _DOMINATES or _pull_p(leaders, sums, remedies) < _PULLS:
        return Finding(topic, "problem", text, remedy)
    text += " With these predictors, chance alone often gives a residual that pulls so."
    return Finding(topic, "minor", text, remedy)


def _pull_p(leaders: "pl.DataFrame", sums: tests.ResidualSums, remedies: Remedies) -> float:
    """The least Bonferroni p of the influential rows' residuals.

    Among few rows, one often has a large Cook's distance by chance. Each is counted against all
    the rows that would have been influential with its residual, given their leverage.
    """
    solution = remedies.solution
    df = statistics.df_resid(solution)
    leverages = sums.far[:, tests.LEVERAGE]
    squares = leaders["standardized"].to_numpy()[:, None] ** 2
    cooks = squares * leverages / (1 - leverages) / (solution.n - df)
    rivals = np.maximum((cooks >= _COOKS).sum(axis=1), 1)
    p = rivals * statistics.t_p_values(leaders["studentized"].to_numpy(), df - 1)
    return float(np.fmin.reduce(p, initial=1))


def collinearity(table: "pl.DataFrame", remedies: Remedies) -> Finding:
    topic = "Collinearity"
    table = table.drop_nulls().sort("gvif_adj", descending=True)
    largest = table["gvif_adj"][0] ** 2
    if largest < _INFLATION:
        text = f"The terms are distinct enough: the largest variance inflation is {largest:.2g}."
        return Finding(topic, "ok", text)
    names = table.filter(table["gvif_adj"] ** 2 >= _INFLATION)["term"].to_list()
    text = (
        f"Other terms overlap with {listing(names)}, and inflate a variance up to {largest:,.0f} "
        "times. Separate effects are hard to tell apart; predictions do not suffer."
    )
    if len(curves := remedies.curves()) < len(remedies.plan.terms):
        together = np.array(vif(remedies.solution, curves)["gvif_adj"])
        if not (together**2 >= _INFLATION).any():
            text = (
                f"Only a column and its own powers overlap, in {listing(names)}. That does not "
                "harm the curve, but read those coefficients together."
            )
            return Finding(topic, "minor", text)
    if centred := remedies.centred(names):
        return Finding(topic, "problem", text, advice(centred))
    ridge = option("ridge", "cv", text="penalty=lineal.L2(lineal.CV())")
    remedy = advice(f"remove {names[0]}", "combine the terms that overlap", "use " + ridge)
    return Finding(topic, "problem", text, remedy)


def outliers(
    tails: Tails, spread: tests.BreuschPagan | None, remedies: Remedies, places: Places
) -> Finding:
    topic = "Outliers"
    rows = tails.rows.tolist()
    if not rows:
        text = (
            "No row is further from the fit than chance would put it: the largest studentised "
            f"residual has a size of {number(tails.largest, 3)}."
        )
        return Finding(topic, "ok", text)
    size = number(tails.studentized[0], 3) if np.isfinite(tails.studentized[0]) else "infinite"
    text = (
        f"The fit is far from {_rows_named(rows, places)}: the "
        f"{'' if len(rows) == 1 else 'largest '}studentised residual is {size} "
        f"(Bonferroni {p_text(tails.p[0])})."
    )
    if spread and spread.p < SIGNIFICANT and spread.effect >= _UNEQUAL_VARIANCE:
        text += " Where the errors' spread varies, as here, a sound row can seem that far."
    if remedies.is_two_valued:
        remedy = "The response has only two values, so these are rare outcomes. Keep them."
    elif len(rows) <= _MOST_NAMED:
        remedy = "Check for mistakes there, and " + remedies.without(rows) + ". " + _RESIST
    else:
        logged = remedies.logged() if np.median(tails.studentized) > 0 else None
        remedy = "So many are a heavy tail or another population, unless they share a mistake. "
        remedy += _any_of(logged, "look for what they have in common") + " " + _RESIST
    return Finding(topic, "problem" if tails.p[0] < SIGNIFICANT else "minor", text, remedy)


def tails(shape: ResidualShape, has_outliers: bool, remedies: Remedies) -> Finding:
    topic = "Tails"
    figures = f"Jarque-Bera {p_text(shape.p)}"
    residuals = "the residuals, outliers aside," if has_outliers else "the residuals"
    if shape.p >= _NOT_NORMAL:
        return not_found(topic, f"{residuals} are not normal", shape.p, figures)
    text = (
        f"T{residuals[1:]} have a skewness of {shape.skewness:.2f} and an excess kurtosis of "
        f"{shape.excess_kurtosis:.2f} ({figures})."
    )
    faults = ["skewed"] * (abs(shape.skewness) > _SKEWNESS)
    faults += ["heavy-tailed"] * (shape.excess_kurtosis > _EXCESS_KURTOSIS)
    if not faults:
        return Finding(topic, "minor", f"{text} They are neither very skewed nor heavy-tailed.")
    text += (
        f" They are {listing(faults)}, so prediction intervals mislead, and with few rows so do "
        "p-values."
    )
    if remedies.is_two_valued:
        remedy = "The response has only two values, so give no prediction intervals for it."
    else:
        logged = remedies.logged() if shape.skewness > 0 else None
        conformal = "take limits for new rows from " + option("conformal", text="conformal()")
        remedy = _any_of(logged, "fit with " + option("loss", "huber"), conformal)
    return Finding(topic, "problem", text, remedy)

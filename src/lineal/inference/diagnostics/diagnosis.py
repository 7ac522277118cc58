"""What the residual tests mean, in plain words.

At a million rows every test rejects, so a finding needs both a small p and an effect that matters.
"""

import math
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

from lineal.errors import UnavailableError
from lineal.inference import statistics
from lineal.inference.anova import vif
from lineal.inference.covariance import Covariance
from lineal.inference.covariances import describe
from lineal.inference.diagnostics import residual_tests as tests
from lineal.inference.diagnostics.influence import InfluenceMeasures
from lineal.messages import Front, as_keyword, listing, option, spell
from lineal.output import for_console
from lineal.passes import Passes
from lineal.pickles import Pickled, frame_bytes
from lineal.solvers import Solution

if TYPE_CHECKING:
    import polars as pl

_FRAMES = ("collinearity", "influential")
_STATUSES = ("problem", "minor", "ok")
_SIGNIFICANT = 0.01
"""Five checks at this level raise a false alarm about once in twenty fits."""
# The sizes of effect from which each matters.
_UNEQUAL_VARIANCE = 0.25
_CURVATURE = 0.01
_CORRELATION = 0.1
_INFLATION = 10
_COOKS = 0.5

Places = Callable[[Sequence[int]], list[str]]
"""Where in their files some rows are, given their numbers from 0; empty if that is not known."""


@dataclass(frozen=True)
class Finding(Pickled):
    """`status` is ``problem``, ``minor`` (real but small, or already allowed for) or ``ok``."""

    topic: str
    status: Literal["problem", "minor", "ok"]
    text: str
    advice: str = ""


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis(Pickled):
    """Findings, worst first, and the figures behind them. A test that is undefined is None."""

    findings: tuple[Finding, ...]
    breusch_pagan: tests.BreuschPagan | None
    durbin_watson: tests.DurbinWatson
    reset: tests.Reset | None
    collinearity: "pl.DataFrame"
    """The fit's `vif`."""
    influential: "pl.DataFrame"
    """The rows of the largest Cook's distance: `row`, counted from 0, and its influence."""

    def _plain(self) -> dict[str, Any]:
        return vars(self) | {name: frame_bytes(getattr(self, name)) for name in _FRAMES}

    @classmethod
    def _from_plain(cls, values: dict[str, Any]) -> "Diagnosis":
        import polars as pl

        values.update({name: pl.read_ipc(values[name]) for name in _FRAMES})
        return cls(**values)

    def __repr__(self) -> str:
        paragraphs = (
            f"[{finding.status}] {finding.topic}: {finding.text} {finding.advice}".strip()
            for finding in self.findings
        )
        printable = ("".join(c if c.isprintable() else " " for c in text) for text in paragraphs)
        lines = (textwrap.fill(text, 80, subsequent_indent="  ") for text in printable)
        return for_console("\n".join(lines))


def diagnose(
    solution: Solution,
    covariance: Covariance,
    passes: Passes,
    front: Front = as_keyword,
    places: Places = lambda rows: [],
) -> Diagnosis:
    """Runs every check in one pass. The advice names options as `front` spells them."""
    import polars as pl

    statistics.checked_factorization(solution, "diagnostics")
    if not solution.rss:
        raise UnavailableError("The fit is perfect, so there are no residuals to diagnose.")
    sums = tests.collect(solution, passes)
    spread = tests.breusch_pagan(solution, sums)
    order = tests.durbin_watson(sums)
    curve = tests.reset(solution, sums)
    inflation = pl.DataFrame(
        vif(solution) if solution.coding.basis.plan.terms else None,
        schema={"term": pl.String, "gvif": pl.Float64, "df": pl.Int64, "gvif_adj": pl.Float64},
    ).fill_nan(None)
    influential = pl.DataFrame(
        dict(zip(("row", *InfluenceMeasures._fields), sums.top, strict=True))
    )
    influential = influential.cast({"row": pl.Int64}).fill_nan(None)

    findings = []
    if curve:
        findings.append(_curvature(curve))
    if spread:
        findings.append(_variance(spread, covariance))
    findings.append(_correlation(order, solution.n, covariance))
    findings.append(_influence(influential, sums.pinned, places))
    if inflation["gvif"].count() > 1:
        findings.append(_collinearity(inflation))
    findings = [replace(finding, advice=spell(finding.advice, front)) for finding in findings]
    findings.sort(key=lambda finding: _STATUSES.index(finding.status))
    return Diagnosis(
        findings=tuple(findings),
        breusch_pagan=spread,
        durbin_watson=order,
        reset=curve,
        collinearity=inflation,
        influential=influential,
    )


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.2g}"


def _curvature(test: tests.Reset) -> Finding:
    topic = "Curvature"
    figures = f"RESET {_p(test.p)}"
    if test.p >= _SIGNIFICANT:
        return Finding(topic, "ok", f"No clear sign that the model misses a curve ({figures}).")
    share = f"{test.effect:.1%}" if test.effect >= 0.001 else "under 0.1%"
    text = f"A curve in the fitted values would explain {share} of what is left ({figures})."
    if test.effect < _CURVATURE:
        return Finding(topic, "minor", f"{text} That is too little to matter.")
    advice = (
        "Try poly(x, 2) or bs(x, df=5) for a predictor, an interaction, or log of the response."
    )
    return Finding(topic, "problem", text, advice)


def _variance(test: tests.BreuschPagan, covariance: Covariance) -> Finding:
    topic = "Unequal variance"
    figures = f"Breusch-Pagan {_p(test.p)}"
    if test.p >= _SIGNIFICANT:
        return Finding(topic, "ok", f"No clear sign that the errors' spread varies ({figures}).")
    text = f"The error variance changes with the predictors by about {test.effect:.0%} ({figures})."
    if test.effect < _UNEQUAL_VARIANCE:
        return Finding(topic, "minor", f"{text} That is too little to matter.")
    if not covariance.is_classical:
        text += " The fit's robust errors allow for that; its prediction intervals do not."
        return Finding(topic, "minor", text)
    advice = "Use robust errors (" + option("vcov", "HC3") + "), weights, or log of the response."
    return Finding(topic, "problem", f"{text} Classical standard errors may mislead.", advice)


def _correlation(test: tests.DurbinWatson, n: int, covariance: Covariance) -> Finding:
    """The finding on neighbouring rows, which is minor if the fit's covariance allows for it."""
    topic = "Serial correlation"
    figures = f"Durbin-Watson {test.statistic:.2f}"
    # Without serial correlation the estimate is near 0, with a standard error of 1 / √n.
    if math.erfc(abs(test.effect) * math.sqrt(n / 2)) >= _SIGNIFICANT:
        return Finding(
            topic, "ok", f"No clear sign that neighbouring rows' errors are related ({figures})."
        )
    text = f"Neighbouring rows' residuals have a correlation of {test.effect:.2f} ({figures})."
    if abs(test.effect) < _CORRELATION:
        return Finding(topic, "minor", f"{text} That is too little to matter.")
    described = describe(covariance)
    if described.on_serial_correlation:
        text = f"{text} {described.on_serial_correlation}"
        return Finding(topic, "minor", text, described.serial_advice)
    advice = (
        "If the rows are in time order, use "
        + option("newey_west", text="NeweyWest(lags)")
        + ". If they are sorted by a group, add it as a term or use "
        + option("cluster", text="Cluster(group)")
        + "."
    )
    return Finding(topic, "problem", f"{text} Standard errors assume none.", advice)


def _influence(top: "pl.DataFrame", pinned: int, places: Places) -> Finding:
    """The finding on the `top` rows by Cook's distance, and the `pinned` ones of leverage 1."""
    topic = "Influential rows"
    largest = top["cooks_d"][0] or 0.0
    alone = f" {pinned:,} of the rows fit themselves exactly (leverage 1)." if pinned else ""
    if largest < _COOKS:
        text = f"No row moves the fit much: the largest Cook's distance is {largest:.2g}.{alone}"
        return Finding(
            topic, "minor" if pinned else "ok", text, "Merge rare levels." if pinned else ""
        )
    numbers = top.filter(top["cooks_d"] >= _COOKS)["row"].to_list()
    rows = [f"{row + 1:,}" for row in numbers]
    found = "; ".join(places(numbers)[:4])
    text = (
        f"The fit leans on data row{'s' if len(rows) > 1 else ''} {listing(rows)}, counting from "
        f"1{found and f' ({found})'}: the largest Cook's distance is {largest:.2g}.{alone}"
    )
    return Finding(topic, "problem", text, "Check for mistakes there, and compare a fit without.")


def _collinearity(table: "pl.DataFrame") -> Finding:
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
    advice = "Remove or combine terms, center() those in powers and products, or use a penalty."
    return Finding(topic, "problem", text, advice)

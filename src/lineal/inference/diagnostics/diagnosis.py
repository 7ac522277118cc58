"""`Diagnosis`: every check of a fit's assumptions, from one pass over its rows."""

import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from lineal.errors import UnavailableError
from lineal.inference import statistics
from lineal.inference.anova import vif
from lineal.inference.covariance import Covariance
from lineal.inference.diagnostics import residual_tests as tests
from lineal.inference.diagnostics import verdicts
from lineal.inference.diagnostics.finding import Finding
from lineal.inference.diagnostics.influence import InfluenceMeasures
from lineal.inference.diagnostics.remedies import Remedies
from lineal.inference.diagnostics.runs import FirstRows
from lineal.inference.diagnostics.serial import serial_finding
from lineal.inference.diagnostics.tails import tails
from lineal.passes import Passes
from lineal.pickles import Pickled, frame_bytes
from lineal.solvers import Solution
from lineal.support.messages import Front, as_keyword, spell
from lineal.support.output import for_console

if TYPE_CHECKING:
    import polars as pl

__all__ = ["Diagnosis", "Finding", "diagnose"]

_FRAMES = ("collinearity", "influential", "outliers")
_STATUSES = ("problem", "minor", "ok")
_SYMPTOMS = {
    "Unequal variance": ("Curvature",),
    "Serial correlation": ("Curvature",),
    "Tails": ("Curvature", "Unequal variance"),
}
"""For a problem, the others that can cause it."""
_TO_PASTE = re.compile(r"""vcov=lineal\S+\(.*?\)|(?<![\w'])(["']).+?\1""")
"""What a line must not break: a call, or text in quotes."""


def _outlier_frame(rows: Any = (), studentized: Any = (), p: Any = ()) -> "pl.DataFrame":
    import polars as pl

    schema = {"row": pl.Int64, "studentized": pl.Float64, "p": pl.Float64}
    return pl.DataFrame({"row": rows, "studentized": studentized, "p": p}, schema)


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
    outliers: "pl.DataFrame" = field(default_factory=_outlier_frame)
    """The rows whose Bonferroni p is under 0.05, worst first: `row`, `studentized` and `p`."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        """For a pickle of the first release, which looked for no outliers."""
        vars(self).update({"outliers": _outlier_frame()} | state)

    def _plain(self) -> dict[str, Any]:
        return vars(self) | {name: frame_bytes(getattr(self, name)) for name in _FRAMES}

    @classmethod
    def _from_plain(cls, values: dict[str, Any]) -> "Diagnosis":
        import polars as pl

        values.update({name: pl.read_ipc(values[name]) for name in _FRAMES if name in values})
        return cls(**values)

    def __repr__(self) -> str:
        return for_console("\n".join(map(_wrapped, self.findings)))


def _wrapped(finding: Finding) -> str:
    """The finding as a paragraph, in which whatever is to be pasted stays on one line."""

    def plain(text: str) -> str:
        return "".join(c if c.isprintable() else " " for c in text)

    remedy = _TO_PASTE.sub(lambda found: found[0].replace(" ", "\0"), plain(finding.advice))
    text = f"[{finding.status}] {finding.topic}: {plain(finding.text)} {remedy}".strip()
    lines = textwrap.fill(text, 80, subsequent_indent="  ", break_long_words=False)
    return lines.replace("\0", " ")


def diagnose(
    solution: Solution,
    covariance: Covariance,
    passes: Passes,
    front: Front = as_keyword,
    places: verdicts.Places = lambda rows: [],
    first_batch: Callable[[], "pl.DataFrame | None"] = lambda: None,
) -> Diagnosis:
    """Runs every check in one pass. The advice names options as `front` spells them.

    `first_batch` gives the start of the data with all its columns, where it can be read again.
    """
    import polars as pl

    statistics.checked_factorization(solution, "diagnostics")
    if not solution.rss:
        raise UnavailableError("The fit is perfect, so there are no residuals to diagnose.")
    sums = tests.collect(solution, passes)
    spread = tests.breusch_pagan(solution, sums)
    in_time = tests.durbin_watson_in_time(solution, passes) if passes.selection.placed else None
    order = in_time or tests.durbin_watson(sums)
    curve = tests.reset(solution, sums)
    ends = tails(solution, sums.tails, sums.pinned)
    inflation = pl.DataFrame(
        vif(solution) if solution.coding.basis.plan.terms else None,
        schema={"term": pl.String, "gvif": pl.Float64, "df": pl.Int64, "gvif_adj": pl.Float64},
    ).fill_nan(None)
    influential = pl.DataFrame(
        dict(zip(("row", *InfluenceMeasures._fields), sums.top, strict=True))
    )
    influential = influential.cast({"row": pl.Int64}).fill_nan(None)

    remedies = Remedies(solution, passes)
    first_rows = partial(_first_rows, first_batch, sums)
    findings = []
    if curve:
        findings.append(verdicts.curvature(curve, sums, remedies, places))
    if spread:
        findings.append(verdicts.variance(spread, covariance, remedies))
    if in_time is None:
        findings.append(serial_finding(order, covariance, remedies, first_rows))
    else:
        findings.append(serial_finding(order, covariance, remedies, lambda: None))
    findings.append(verdicts.influence(influential, sums, remedies, places))
    if inflation["gvif"].count() > 1:
        findings.append(verdicts.collinearity(inflation, remedies))
    if statistics.df_resid(solution) > 1:  # Otherwise no row can be left out, to studentise it.
        findings.append(verdicts.outliers(ends, spread, remedies, places))
    if ends.shape:
        findings.append(verdicts.tails(ends.shape, len(ends.rows) > 0, remedies))
    problems = {finding.topic for finding in findings if finding.status == "problem"}
    findings = [_finished(finding, problems, front) for finding in findings]
    findings.sort(key=lambda finding: _STATUSES.index(finding.status))
    return Diagnosis(
        findings=tuple(findings),
        breusch_pagan=spread,
        durbin_watson=order,
        reset=curve,
        collinearity=inflation,
        influential=influential,
        outliers=_outlier_frame(ends.rows, ends.studentized, ends.p),
    )


def _first_rows(
    first_batch: Callable[[], "pl.DataFrame | None"], sums: tests.ResidualSums
) -> FirstRows | None:
    """Those of the fitted rows that are in the first batch, if there are enough to compare."""
    if (frame := first_batch()) is None:
        return None
    numbers, e = sums.head[:, sums.head[0] < frame.height]
    if len(e) < 2:
        return None
    return FirstRows(frame[numbers.astype(int)], e, share=len(e) / sums.check.n)


def _finished(finding: Finding, problems: set[str], front: Front) -> Finding:
    """The finding with its advice spelled out, and with any likely cause among the `problems`."""
    remedy = spell(finding.advice, front)
    causes = [topic for topic in _SYMPTOMS.get(finding.topic, ()) if topic in problems]
    if finding.status == "problem" and causes:
        remedy += f" But see to the {causes[0].lower()} first, which can cause this."
    return replace(finding, advice=remedy)

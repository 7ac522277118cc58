"""`InstrumentedKind`: what a fit with instruments knows beyond its second stage."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from lineal.design import Plan
from lineal.formula import parse_formula
from lineal.inference import Estimates, statistics
from lineal.inference.covariances import CLASSICAL
from lineal.kinds.base import (
    Document,
    Fitter,
    KeptTotals,
    Kind,
    Line,
    PartReader,
    PartWriter,
    Wording,
)
from lineal.kinds.instrumented.instrument_tests import (
    InstrumentTests,
    ReportedTest,
    reported_tests,
    weakness_notes,
)
from lineal.kinds.ordinary import SummaryTotals
from lineal.kinds.statistics import FitStatistics
from lineal.moments import Summary
from lineal.solvers import Solution
from lineal.support.messages import Note, counted, listing, number


class TwoStageStatistics(FitStatistics):
    """The sums of squares do not add up, so F is the Wald test of the terms."""

    @property
    def df_model(self) -> int:
        rank = statistics.checked_factorization(self.solution, "F statistic").rank
        return rank - self.solution.coding.basis.plan.intercept

    @property
    def explained(self) -> float:
        first = int(self.solution.coding.basis.plan.intercept)
        effects = statistics.checked_factorization(self.solution, "F statistic").effects[first:]
        return float(effects @ effects)


@dataclass(frozen=True, eq=False)
class InstrumentedKind(Kind):
    """The first stages, and the tests of the instruments."""

    name = "instrumented"
    statistics = TwoStageStatistics

    plan: Plan
    """The model's terms, and then the instruments."""
    summary: Summary | None
    """Of `plan`, for adding rows. None where effects were absorbed."""
    first_stages: Mapping[str, Estimates]
    """By the name of each instrumented column."""
    tests: InstrumentTests

    @classmethod
    def fitter(cls, inner: Fitter) -> Fitter:
        from lineal.kinds.instrumented.fitter import TwoStageFitter

        return TwoStageFitter(inner)

    def totals(self, solution: Solution) -> KeptTotals | None:
        return None if self.summary is None else SummaryTotals(self.summary)

    def reading_plan(self, plan: Plan) -> Plan:
        return self.plan

    def residual_pass(self, solution: Solution) -> None:
        """Scores need the projection on the instruments, which a fit does not keep."""

    def under_covariance(self, again: "InstrumentedKind | None") -> "InstrumentedKind":
        if again is not None:
            return again
        stages = {
            term: Estimates(stage.solution, CLASSICAL) for term, stage in self.first_stages.items()
        }
        tests = self.tests._replace(strength=self.tests.classical, hansen=None)
        return replace(self, first_stages=stages, tests=tests)

    def reported_tests(self, solution: Solution) -> list[ReportedTest]:
        first_df = {
            term: stage.covariance.df(stage.solution) for term, stage in self.first_stages.items()
        }
        return reported_tests(self.tests, first_df, statistics.df_resid(solution))

    def wording(self, estimates: Estimates) -> Wording:
        own = estimates.coding.basis.plan
        names = [term.name for term in self.plan.terms]
        instrumented = listing(names[: own.n_instrumented])
        instruments = listing(names[len(own.terms) :])
        caveat = "" if estimates.covariance.is_classical else " (classical)"
        return Wording(
            model_facts=(("IV", f"{instruments} for {instrumented}"),),
            tests=tuple(_line(test, caveat) for test in self.reported_tests(estimates.solution)),
            methods=("Two-stage least squares",),
            aims=(f"uses instruments to estimate how {instrumented} moves",),
        )

    def notes(self) -> Iterator[Note]:
        yield from weakness_notes(self.tests, list(self.first_stages))
        formula = parse_formula(self.plan.formula).expand(self.plan.dot)
        reads = [{name for each in term.factors for name in each.columns} for term in formula.terms]
        count = formula.n_instrumented
        for term, columns in zip(formula.terms[count:], reads[count:], strict=True):
            if any(instrumented <= columns for instrumented in reads[:count]):
                yield Note(
                    f"{term.name} is made from an instrumented column, but is taken to be "
                    "exogenous. If it is not, instrument it too, by moving it after the last '|'.",
                    warn=True,
                )

    def encode(self, writer: PartWriter) -> Document:
        tests = self.tests
        return {
            "basis": None if self.summary is None else writer.basis(self.summary.basis),
            "summary": writer.summary(self.summary),
            "first_stages": [
                [term, writer.estimates(stage)] for term, stage in self.first_stages.items()
            ],
            "tests": {
                "strength": tests.strength,
                "classical": tests.classical,
                "excluded": tests.n_excluded,
                "hausman": tests.hausman,
                "hausman_df": tests.hausman_df,
                "sargan": tests.sargan,
                "hansen": tests.hansen,
            },
        }

    @classmethod
    def decode(
        cls, saved: Document, estimates: Estimates, plan: Plan, reader: PartReader
    ) -> Estimates:
        summary = None
        if saved["summary"]:
            summary = reader.summary(plan, saved["basis"], saved["summary"])
        stages = {reader.text(term): reader.estimates(own) for term, own in saved["first_stages"]}
        found = saved["tests"]
        hansen = found.get("hansen")  # Files before version 3 lack it.
        tests = InstrumentTests(
            strength=reader.array(found["strength"], len(stages), 2),
            classical=reader.array(found["classical"], len(stages), 2),
            n_excluded=int(found["excluded"]),
            hausman=float(found["hausman"]),
            hausman_df=int(found["hausman_df"]),
            sargan=float(found["sargan"]),
            hansen=None if hansen is None else float(hansen),
        )
        return estimates.with_kind(cls(plan, summary, stages, tests))


def _line(test: ReportedTest, caveat: str) -> Line:
    """One test in the summary. The `caveat` is for those that ignore the fit's covariance."""
    if test.df2 is None:
        text = f"{number(test.statistic, 5)} on {counted(test.df1, 'degree')} of freedom"
        text += f", {statistics.p_in_words(test.p)}"
        return ("Hansen J", text) if test.test == "hansen" else ("Sargan", text + caveat)
    text = statistics.f_in_words(test.statistic, test.df1, test.df2)
    return (
        ("Wu-Hausman", text + caveat)
        if test.term is None
        else ("Stage 1 F", f"{test.term}: {text}")
    )

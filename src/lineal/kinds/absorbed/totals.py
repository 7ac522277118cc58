"""Adds rows, or other fits, to a fit that absorbed one factor."""

from dataclasses import dataclass, replace

from lineal.design import Plan
from lineal.errors import UnavailableError
from lineal.kinds.absorbed.fitter import AbsorbingFitter
from lineal.kinds.base import Fitter, KeptTotals
from lineal.moments import Projected
from lineal.passes import Passes
from lineal.solvers import Problem, Solution, Solver
from lineal.solvers.panel.effects import Absorbed
from lineal.solvers.panel.levels import SingletonsOnlyError
from lineal.solvers.panel.merging import merge_within
from lineal.solvers.panel.within import Absorber, Within
from lineal.support.messages import advice, counted, option


@dataclass(frozen=True)
class WithinTotals(KeptTotals):
    """The products within the levels, with each level's weight and means."""

    rereads = True

    within: Within

    @classmethod
    def of(cls, solution: Solution, absorbed: Absorbed) -> "WithinTotals":
        assert isinstance(solution.summary, Projected)

        if absorbed.n_singletons:
            raise UnavailableError(
                f"The fit dropped {counted(absorbed.n_singletons, 'singleton')}, which other rows "
                "might join, and it keeps no rows. "
                + advice("fit each part with " + option("singletons", "keep"))
            )
        return cls(Within(solution.summary, absorbed))

    @property
    def plan(self) -> Plan:
        return self.within.summary.plan

    def plus(self, other: "WithinTotals") -> "WithinTotals":
        return WithinTotals(merge_within(self.within, other.within))

    def plus_rows(self, passes: Passes) -> "WithinTotals":
        absorbed = self.within.absorbed
        try:
            added = Absorber(passes, known=absorbed.levels[0]).within(extended=True)
        except SingletonsOnlyError as error:  # They add nothing but their count.
            counted_only = replace(absorbed, n_singletons=error.count)
            return WithinTotals(self.within._replace(absorbed=counted_only))
        return self.plus(WithinTotals(added))

    def fitter(self, rows: Passes, solver: Solver) -> Fitter:
        return AbsorbingFitter(Problem(rows), self.within)

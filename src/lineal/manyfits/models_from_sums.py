"""Makes a group's `Model` from the sums of its rows, as `fit` would from the rows."""

from dataclasses import dataclass

from lineal.design import Selection
from lineal.design.group_screening import GroupCounts
from lineal.fitting.combining import summary_problem
from lineal.fitting.single import fit_model
from lineal.model import Model
from lineal.moments import Summary, merge
from lineal.moments.grouped import GroupSums
from lineal.solvers import Solver


@dataclass(frozen=True)
class ModelsFromSums:
    """All that any group's model needs. It outlives the pass, so it holds no rows or weights."""

    sums: GroupSums
    group_counts: GroupCounts
    """How many of each group's rows were used, and why the others were not."""
    solver: Solver
    extended: bool
    """Whether extended precision was asked for."""
    selection: Selection
    """Without any array."""
    threads: int | None = None
    """As the user gave it."""

    def model(self, group: int, other_rows: Summary | None = None) -> Model:
        """`other_rows` is the summary of any of the group's rows that are not in `sums`."""
        summary = other_rows
        if group < len(self.sums.counts) and self.sums.counts[group, 0]:
            summary = self.sums.summary(group)
            if other_rows is not None:
                summary = merge(summary, other_rows)
        assert summary is not None
        counts = self.group_counts[group]
        problem = summary_problem(summary, self.selection, counts, self.threads, self.extended)
        return fit_model(problem, self.solver)

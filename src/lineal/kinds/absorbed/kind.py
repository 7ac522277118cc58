"""`AbsorbedKind`: how absorbed effects change a fit's predictions, words and file."""

from dataclasses import dataclass, replace

from lineal.design import Plan, Rows
from lineal.inference import Estimates, statistics
from lineal.kinds.absorbed import saving
from lineal.kinds.base import (
    Document,
    Fitter,
    KeptTotals,
    Kind,
    LevelEffects,
    PartReader,
    PartWriter,
    RowEffects,
    Wording,
)
from lineal.solvers import Solution
from lineal.solvers.panel.effects import Absorbed
from lineal.support.messages import counted


@dataclass(frozen=True, eq=False)
class AbsorbedKind(Kind):
    """The levels of the absorbed factors, and their effects."""

    name = "absorbed"

    absorbed: Absorbed

    @classmethod
    def fitter(cls, inner: Fitter) -> Fitter:
        from lineal.kinds.absorbed.fitter import AbsorbingFitter

        return AbsorbingFitter(inner.problem)

    def totals(self, solution: Solution) -> KeptTotals:
        from lineal.kinds.absorbed.totals import WithinTotals

        return WithinTotals.of(solution, self.absorbed)

    def residual_pass(self, solution: Solution) -> None:
        """Scores need the effects on every column, and a fit keeps only those on its residual."""

    def level_effects(self, solution: Solution) -> LevelEffects:
        return AbsorbedEffects(solution, self.absorbed)

    def wording(self, estimates: Estimates) -> Wording:
        factors = zip(estimates.coding.basis.plan.absorbed, self.absorbed.levels, strict=True)
        counts = (f"{factor.name} ({counted(len(levels), 'level')})" for factor, levels in factors)
        return Wording(model_facts=(("Absorbed", ", ".join(counts)),))

    def encode(self, writer: PartWriter) -> Document:
        return saving.encode(self.absorbed)

    @classmethod
    def decode(
        cls, saved: Document, estimates: Estimates, plan: Plan, reader: PartReader
    ) -> Estimates:
        solution = estimates.solution
        rank = solution.known_rank  # So far it counts only the terms.
        n_redundant = solution.coding.size - (rank or 0)
        absorbed = saving.decode(saved, solution.coding.basis, n_redundant, reader)
        if rank is not None:
            solution = replace(solution, known_rank=rank + absorbed.rank())
        return replace(estimates, solution=solution).with_kind(cls(absorbed))


class AbsorbedEffects(LevelEffects):
    """Each level's effect is a parameter, so a level that the fit never saw has none."""

    def __init__(self, solution: Solution, absorbed: Absorbed) -> None:
        self._absorbed = absorbed
        self.factors = solution.coding.basis.plan.absorbed
        self.sizes = tuple(map(len, absorbed.levels))
        self.n_singletons = absorbed.n_singletons
        self.r2_within = 1 - statistics.ratio(solution.rss, absorbed.within_ss)

    def of_rows(self, rows: Rows) -> RowEffects:
        absorbed = self._absorbed
        assert absorbed.effects is not None
        codes = absorbed.codes(rows)
        is_seen = codes[0] >= 0
        for own in codes[1:]:
            is_seen &= own >= 0
        effects = absorbed.summed(absorbed.effects, codes)
        return RowEffects(
            values=effects[:, 0],
            is_seen=is_seen,
            is_estimable=absorbed.estimable(codes),
            on_relations=effects[:, 1:],
        )

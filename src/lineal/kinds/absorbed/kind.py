"""`AbsorbedKind`: how absorbed effects change a fit's predictions, words and file."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from lineal.design import Plan, Rows
from lineal.errors import UnavailableError
from lineal.formula import AbsorbedFactor, Expression
from lineal.inference import Estimates, statistics
from lineal.kernels import Array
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
from lineal.solvers.panel.effects import NULL_SUM, Absorbed
from lineal.support.messages import counted, option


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
        factors = estimates.coding.basis.plan.absorbed
        sizes = [counted(len(levels), "level") for levels in self.absorbed.levels]
        for slopes in self.absorbed.slopes:
            sizes[slopes.factor] += ", " + counted(int(slopes.exists.sum()), "slope")
        counts = (f"{factor.name} ({size})" for factor, size in zip(factors, sizes, strict=True))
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
        self._plan = solution.coding.basis.plan
        self._is_weighted = solution.summary is not None and solution.summary.weighted
        sizes = dict(_sets_of_effects(self._plan, absorbed))
        self.factors = tuple(sizes)
        self.sizes = tuple(sizes.values())
        self.n_singletons = absorbed.n_singletons
        self.r2_within = 1 - statistics.ratio(solution.rss, absorbed.within_ss)

    @property
    def columns(self) -> set[str]:
        parts = (part for factor in self._plan.absorbed for part in factor.parts + factor.slopes)
        return {name for part in parts for name in part.columns}

    def averaged(self, rows: Rows) -> Array:
        absorbed = self._absorbed
        assert absorbed.effects is not None
        if absorbed.slopes:
            raise UnavailableError(
                option("unseen", "mean") + " has no average for absorbed slopes. Write them as "
                "terms, or as random effects."
            )
        if self._is_weighted and absorbed.weights is None:
            raise UnavailableError(
                option("unseen", "mean") + " needs each absorbed level's weight, which this fit's "
                "file is too old to hold. Fit it again."
            )
        codes = absorbed.codes(rows)
        sizes = absorbed.counts if absorbed.weights is None else absorbed.weights
        tables = [t for t in (absorbed.effects[:, 0], absorbed.null) if t is not None]
        totals = np.zeros((len(tables), rows.count))
        for f, own in enumerate(codes):
            span = absorbed.span(f)
            for total, table in zip(totals, tables, strict=True):
                average = np.average(table[span], weights=sizes[span])
                total += np.append(table[span], average)[own]  # The code -1 takes the last.
        is_known = (abs(totals[1:]) < NULL_SUM).all(axis=0)
        for (i, j), link in absorbed.links.items():
            # Effects can be compared only within a component, so an average goes with no level.
            are_linked = (codes[i] >= 0) & (codes[j] >= 0)
            are_linked &= link.first[codes[i]] == link.second[codes[j]]
            is_known &= are_linked | ((codes[i] < 0) & (codes[j] < 0))
        return np.where(is_known, totals[0], np.nan)

    def averaged_on_relations(self, rows: Rows, rounding: Array) -> Array:
        absorbed = self._absorbed
        assert absorbed.effects is not None
        total = np.zeros((rows.count, len(rounding)))
        for f, codes in enumerate(absorbed.codes(rows)):
            parts = absorbed.effects[absorbed.span(f), 1:]
            of_new = np.where(np.ptp(parts, axis=0) <= rounding, parts.mean(axis=0), np.nan)
            total += np.vstack([parts, of_new])[codes]  # The code -1 takes the last.
        return total

    def of_rows(self, rows: Rows) -> RowEffects:
        absorbed = self._absorbed
        assert absorbed.effects is not None
        codes = absorbed.codes(rows)
        is_seen = codes[0] >= 0
        for own in codes[1:]:
            is_seen &= own >= 0
        with np.errstate(all="ignore"):  # A slope's x may be missing or infinite.
            slopes = absorbed.slope_columns(self._plan, rows, slice(None), codes)
            effects = absorbed.summed(absorbed.effects, codes, slopes)
            is_estimable = absorbed.estimable(self._plan, rows, codes, slopes)
        return RowEffects(
            values=effects[:, 0],
            is_seen=is_seen,
            is_estimable=is_estimable,
            on_relations=effects[:, 1:],
        )


def _sets_of_effects(plan: Plan, absorbed: Absorbed) -> Iterator[tuple[AbsorbedFactor, int]]:
    """Each factor's own effects and then each of its slopes, with how many levels have one.

    A slope stands as a label named ``id[x]``, so that no comparison of fits takes it for ``id``.
    """
    exists = {slopes.factor: slopes.exists for slopes in absorbed.slopes}
    for f, factor in enumerate(plan.absorbed):
        if factor.has_effects:
            yield AbsorbedFactor(factor.parts), len(absorbed.levels[f])
        for j, name in enumerate(factor.slope_names):
            yield AbsorbedFactor((Expression.of_column(name),)), int(exists[f][j].sum())

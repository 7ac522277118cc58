"""`MixedKind`: a mixed fit's variances and likelihood, its words and its part of the file."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np

from lineal.design import Plan
from lineal.errors import UnavailableError
from lineal.inference import Estimates, statistics
from lineal.inference.covariances import CovarianceEstimator
from lineal.inference.covariances.known import KnownErrors
from lineal.kernels import Array
from lineal.kinds.base import Document, Fitter, Kind, Line, PartReader, PartWriter, Wording
from lineal.kinds.mixed import saving
from lineal.kinds.mixed.effects import FittedEffects, group_name
from lineal.kinds.mixed.satterthwaite import Satterthwaite
from lineal.kinds.offers import Feature, error_of, own_kind
from lineal.kinds.statistics import FitStatistics
from lineal.solvers import Solution
from lineal.support.messages import counted, listing, number


class MixedStatistics(FitStatistics):
    has_f = False

    @property
    def _kind(self) -> "MixedKind":
        return own_kind(self.solution, MixedKind)

    @property
    def r2(self) -> float:
        return self._kind.r2_conditional

    @property
    def adj_r2(self) -> NoReturn:
        raise UnavailableError(
            "A mixed fit has no adjusted R². See r2_marginal and r2_conditional."
        )

    @property
    def f(self) -> NoReturn:
        raise UnavailableError("A mixed fit has no classical F. See wald, or anova().")

    @property
    def loglik(self) -> float:
        return self._kind.loglik

    @property
    def n_parameters(self) -> int:
        groupings = self._kind.effects.system.groupings
        of_effects = sum(size * (size + 1) // 2 for each in groupings for size in each.sets)
        return super().n_parameters + of_effects


@dataclass(frozen=True, eq=False)
class MixedKind(Kind):
    """The variances, the levels' effects, and the sums from which both can be found again."""

    name = "mixed"
    statistics = MixedStatistics

    effects: FittedEffects
    reml: bool
    loglik: float
    wobbles: Array
    """See `Satterthwaite`."""
    fixed_share: float
    """The variance of the fixed terms' predictions over the rows, over that of the residuals."""

    @classmethod
    def fitter(cls, inner: Fitter) -> Fitter:
        from lineal.kinds.mixed.fitter import MixedFitter

        return MixedFitter(inner)

    def estimator(self, asked: CovarianceEstimator) -> CovarianceEstimator:
        if asked.needs_rows:
            raise error_of(Feature.ROBUST_ERRORS, self.name)
        return KnownErrors(Satterthwaite(wobbles=self.wobbles))

    def random_effects(self) -> FittedEffects:
        return self.effects

    @property
    def random_share(self) -> float:
        """The mean variance of a row's random part, over that of the residuals (Johnson 2014)."""
        return sum(float((root**2).sum()) for root in self.effects.roots)

    @property
    def icc(self) -> float:
        return self.random_share / (self.random_share + 1)

    @property
    def r2_marginal(self) -> float:
        """Nakagawa and Schielzeth's (2013)."""
        return self.fixed_share / (self.fixed_share + self.random_share + 1)

    @property
    def r2_conditional(self) -> float:
        return 1 - 1 / (self.fixed_share + self.random_share + 1)

    def covariances(self, plan: Plan) -> dict[str, Array]:
        return {group_name(plan, f): each for f, each in enumerate(self.effects.covariances())}

    def variances(self, solution: Solution) -> list[tuple[str, str | None, float, float]]:
        """The rows of `Fit.variances`."""
        covariances = self.covariances(solution.coding.basis.plan).items()
        rows: list[tuple[str, str | None, float, float]] = [
            (group, term, variance, math.sqrt(variance))
            for grouping, (group, matrix) in zip(
                self.effects.system.groupings, covariances, strict=True
            )
            for term, variance in zip(grouping.names, matrix.diagonal().tolist(), strict=True)
        ]
        sigma = statistics.sigma(solution)
        return [*rows, ("Residual", None, sigma**2, sigma)]

    def correlations(self, plan: Plan) -> Iterator[tuple[str, str, str, float]]:
        """For each two effects that may be correlated, and vary: the group, both names, and r."""
        covariances = self.covariances(plan).items()
        for grouping, (group, matrix) in zip(
            self.effects.system.groupings, covariances, strict=True
        ):
            deviations = np.sqrt(matrix.diagonal())
            for span in grouping.spans:
                for i, j in itertools.combinations(range(span.start, span.stop), 2):
                    if deviations[i] and deviations[j]:
                        r = float(matrix[i, j] / deviations[i] / deviations[j])
                        yield group, grouping.names[i], grouping.names[j], r

    def wording(self, estimates: Estimates) -> Wording:
        solution = estimates.solution
        plan = solution.coding.basis.plan
        groupings = self.effects.system.groupings
        names = [group_name(plan, f) for f in range(len(groupings))]
        counts = [len(each.levels) for each in groupings]
        groups = (f"{name} ({counted(n, 'level')})" for name, n in zip(names, counts, strict=True))
        criterion = "REML" if self.reml else "ML"
        *variances, (_, _, _, sigma) = self.variances(solution)
        correlations = list(self.correlations(plan))
        r2 = f"{number(self.r2_marginal, 4)} marginal, {number(self.r2_conditional, 4)} conditional"
        return Wording(
            model_facts=(("Groups", ", ".join(groups)),),
            method_facts=(("Method", f"{criterion}, with Satterthwaite's degrees of freedom"),),
            figures=(
                *_random_lines(names, variances, correlations),
                ("Sigma", number(sigma)),
                ("ICC", number(self.icc, 4)),
                ("R²", r2),
            ),
            methods=(f"Mixed, by {criterion}, with the conditional R²",),
            aims=(f"allows for differences between the levels of {listing(names)} in",),
            foot=(
                *((f"Variance: {g} {term}", number(v, 4)) for g, term, v, _ in variances),
                *((f"Correlation: {g} {a}, {b}", f"{r:.2f}") for g, a, b, r in correlations),
                ("Variance: residual", number(sigma**2, 4)),
                *((f"Levels: {name}", f"{n:,}") for name, n in zip(names, counts, strict=True)),
            ),
        )

    def encode(self, writer: PartWriter) -> Document:
        return {
            "reml": self.reml,
            "loglik": self.loglik,
            "wobbles": self.wobbles,
            "fixed_share": self.fixed_share,
            **saving.encode(self.effects),
        }

    @classmethod
    def decode(
        cls, saved: Document, estimates: Estimates, plan: Plan, reader: PartReader
    ) -> Estimates:
        solution = estimates.solution
        rank = solution.rank
        kind = cls(
            effects=saving.decode(saved, solution, reader),
            reml=bool(saved["reml"]),
            loglik=float(saved["loglik"]),
            wobbles=reader.array(saved["wobbles"], len(saved["wobbles"]), rank, rank),
            fixed_share=float(saved["fixed_share"]),
        )
        solution = replace(solution, variance=kind.effects.variance)
        covariance = Satterthwaite(wobbles=kind.wobbles)
        return replace(estimates, solution=solution, covariance=covariance).with_kind(kind)


def _random_lines(
    groups: list[str],
    variances: list[tuple[str, str | None, float, float]],
    correlations: list[tuple[str, str, str, float]],
) -> Iterator[Line]:
    """For the summary, each factor's standard deviations and correlations."""
    for position, name in enumerate(groups):
        deviations = [f"{term} {number(sd)}" for group, term, _, sd in variances if group == name]
        text = f"{name}: sd of {', '.join(deviations)}"
        if pairs := [f"{a} and {b} {r:.2f}" for group, a, b, r in correlations if group == name]:
            text += f"; correlation of {', '.join(pairs)}"
        yield "" if position else "Random", text

"""The deviance, -2 log-likelihood, with the fixed effects and σ at their best for each Ψ."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgError

from lineal.kernels import Array
from lineal.solvers.check import EPSILON
from lineal.solvers.mixed.elimination import Elimination, Layout


class Point(NamedTuple):
    """The deviance at one Ψ. Each list has an entry for each set of correlated effects."""

    roots: list[Array]
    """Λ, with Ψ = Λ Λᵀ."""
    deviance: float
    rounding: float
    """How far that may be off."""
    gradients: list[Array]
    """By Ψ."""
    information: list[Array]
    """The mean over the levels of Zᵀ V⁻¹ Z."""
    variance: float
    """σ²."""
    covariance: Array
    """That of the fixed effects on q."""
    fixed: Array
    """Dᵀ V⁻¹ D."""
    residual: Array
    """The combination of D that is y - X β."""


class Deviance:
    """log |V| + ν (1 + log(2π r / ν)), where r is the least of (y - X β)ᵀ V⁻¹ (y - X β).

    Under ML, ν is n. Under REML it is n less the rank, and log |Xᵀ V⁻¹ X| is added.
    """

    def __init__(self, layout: Layout, reml: bool) -> None:
        self.layout = layout
        self.reml = reml
        system = layout.system
        self.df = system.n - system.rank * reml
        self._sets = [(f, span) for f, each in enumerate(system.groupings) for span in each.spans]
        self.sizes = [span.stop - span.start for _, span in self._sets]
        self.levels = [len(system.groupings[factor].levels) for factor, _ in self._sets]
        self.evaluations = 0

    def factor_roots(self, roots: Sequence[Array]) -> list[Array]:
        """Each factor's Λ, from those of the sets."""
        whole = [np.zeros((each.size, each.size)) for each in self.layout.system.groupings]
        for (factor, span), root in zip(self._sets, roots, strict=True):
            whole[factor][span, span] = root
        return whole

    def at(self, roots: list[Array]) -> Point | None:
        """None where Ψ is so large that nothing is left of the residuals but rounding."""
        system = self.layout.system
        self.evaluations += 1
        try:
            elimination = Elimination(self.layout, self.factor_roots(roots))
            factor = np.linalg.cholesky(elimination.fixed)
        except LinAlgError:
            return None
        pivots = factor.diagonal() ** 2
        rss = float(pivots[-1])
        inverse = np.linalg.inv(factor)
        residual = inverse[-1] * factor[-1, -1]
        unscaled = inverse[:-1].T @ inverse[:-1]
        of_fixed = np.outer(residual, residual * (self.df / rss)) + self.reml * unscaled

        deviance = elimination.log_determinant + self.df * (1 + math.log(math.tau * rss / self.df))
        if self.reml:
            deviance += float(np.log(pivots[:-1]).sum()) + system.reml_constant
        else:
            deviance += system.ml_constant
        cancelled = self.df * system.rss / rss + float((1 / pivots[:-1]).sum())
        slopes = elimination.back(of_fixed, with_adjoints=False)
        information = [slopes[f].information[span, span] for f, span in self._sets]
        pulls = [slopes[f].pull[span, span] for f, span in self._sets]
        gradients = [own - pull for own, pull in zip(information, pulls, strict=True)]
        return Point(
            roots=roots,
            deviance=deviance,
            rounding=16 * EPSILON * (cancelled + abs(deviance)),
            gradients=[(each + each.T) / 2 for each in gradients],
            information=[own / count for own, count in zip(information, self.levels, strict=True)],
            variance=rss / self.df,
            covariance=unscaled[:-1, :-1] * (rss / self.df),
            fixed=elimination.fixed,
            residual=residual,
        )

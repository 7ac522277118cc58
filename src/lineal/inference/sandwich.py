"""Covariances that allow unequal variances, and serial correlation."""

from collections.abc import Iterator
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from lineal.design import Rows
from lineal.errors import OptionError, UnavailableError
from lineal.inference.covariance import Covariance
from lineal.inference.residual_pass import Check, ResidualPass
from lineal.inference.statistics import df_resid, ratio
from lineal.inference.vcov import NO_TIME_ORDER
from lineal.kernels import Array
from lineal.messages import Note
from lineal.passes import Passes
from lineal.solvers import Solution

FULL_LEVERAGE = 1 - 1e-10


class _Meat(NamedTuple):
    """The sum of the outer products of some rows' scores."""

    matrix: Any
    check: Check
    pinned: int
    """Rows of leverage 1."""

    def plus(self, other: "_Meat") -> "_Meat":
        return _Meat(
            self.matrix + other.matrix, self.check.plus(other.check), self.pinned + other.pinned
        )


def finished(solution: Solution, meat: Array, factor: float) -> Array:
    """The meat times its small-sample factor. Without residuals it is 0, or undefined."""
    if df_resid(solution) <= 0:
        return np.full_like(meat, np.nan)
    return (meat + meat.T) * (factor / 2 if solution.rss else 0)


def heteroskedastic(
    name: str, solution: Solution, passes: Passes, residual_pass: ResidualPass
) -> Covariance:
    """meat = Σ (w e)² q qᵀ / (1 - h)ᵏ, with k = 1 for HC2 and 2 for HC3; HC1 is n / df times HC0.

    MacKinnon and White (1985). A row of leverage 1 has no residual, and adds nothing.
    """
    power = {"HC2": 0.5, "HC3": 1.0}.get(name, 0.0)
    is_ordinary = not solution.coding.basis.plan.n_instrumented  # or the row may have a residual

    def step(rows: Rows) -> _Meat:
        def parts() -> Iterator[_Meat]:
            for part in residual_pass.tiles(rows, sparse=residual_pass.keeps_sparse()):
                pinned = (part.leverages > FULL_LEVERAGE) & is_ordinary
                sizes = part.own_weights * part.residuals * ~pinned
                if power:
                    sizes /= np.where(pinned, 1, 1 - part.leverages) ** power
                if part.repeats is not None:
                    sizes *= np.sqrt(part.repeats)
                scores = part.scores(sizes)
                yield _Meat(scores.T @ scores, part.check(), int(pinned.sum()))

        return reduce(_Meat.plus, parts())

    meat = passes.reduce(step, _Meat.plus)
    meat.check.verify(solution, "Robust errors")
    notes: tuple[Note, ...] = ()
    if meat.pinned and df_resid(solution) > 0 and not solution.coding.basis.plan.is_panel:
        rows = "1 row has" if meat.pinned == 1 else f"{meat.pinned:,} rows have"
        text = (
            f"{rows} leverage 1, as a level with a single row does. Its error cannot be seen, so "
            "robust errors are too small for the terms that rest on it. Merge rare levels."
        )
        notes = (Note(text, warn=True),)
    factor = ratio(solution.n, df_resid(solution)) if name == "HC1" else 1.0
    return Covariance(
        name, finished(solution, residual_pass.in_q(meat.matrix), factor), notes=notes
    )


def newey_west(
    lags: int, solution: Solution, passes: Passes, residual_pass: ResidualPass
) -> Covariance:
    """meat = Σⱼ (1 - abs(j) / (L + 1)) Σₜ sₜ sₜ₋ⱼᵀ, times n / df (Newey and West 1987).

    That equals Σₜ mₜ mₜᵀ / (L + 1), where mₜ is the sum of L + 1 consecutive scores, so the cost
    does not grow with the lags.
    """
    if lags >= solution.n:
        raise OptionError(
            f"NeweyWest({lags}) has too many lags for {solution.n:,} rows. Use fewer."
        )
    sparse, check = residual_pass.keeps_sparse(lags + 1), Check()
    zeros, width = np.zeros, residual_pass.orthonormal.shape[1]
    if sparse:
        from scipy.sparse import csr_array as zeros  # type: ignore[no-redef]

        width = residual_pass.basis.size
    meat, recent = zeros((width, width)), zeros((lags + 1, width))

    def advance(scores: Any) -> None:
        nonlocal meat, recent
        moving, recent = (_sparse_sums if sparse else _moving_sums)(recent, scores)
        meat = meat + moving.T @ moving

    for rows in passes.walk("NeweyWest"):
        if rows.frequency is not None:
            raise UnavailableError(NO_TIME_ORDER)
        for part in residual_pass.tiles(rows, least=max(512, lags), sparse=sparse):
            advance(part.scores(part.weights * part.residuals))
            check = check.plus(part.check())
    if lags:
        advance(zeros((lags, width)))
    check.verify(solution, "Robust errors")
    factor = ratio(solution.n, df_resid(solution)) / (lags + 1)
    return Covariance(
        "newey_west", finished(solution, residual_pass.in_q(meat), factor), lags=int(lags)
    )


def _moving_sums(recent: Array, scores: Array) -> tuple[Array, Array]:
    """The sum of as many rows as `recent` has that ends at each score; and the last such rows."""
    window, length = np.concatenate([recent, scores]), len(recent)
    running = np.cumsum(window, axis=0)
    return running[length:] - running[: len(scores)], window[-length:]


def _sparse_sums(recent: Any, scores: Any) -> tuple[Any, Any]:
    from scipy.sparse import diags_array, vstack

    window, length = vstack([recent, scores], "csr"), recent.shape[0]
    shape = scores.shape[0], window.shape[0]
    band = diags_array([1.0] * length, offsets=range(1, length + 1), shape=shape, format="csr")
    return band @ window, window[-length:]

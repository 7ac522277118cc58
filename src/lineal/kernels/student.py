"""Student's t distribution for long columns of values, each with its own degrees of freedom."""

from functools import cache

import numpy as np

from lineal.kernels import backend
from lineal.kernels.arrays import Array

_FEW = 2_000
"""For fewer values than this, SciPy's routine is quick enough."""
_MOST_DF = 1_000
"""The continued fraction loses about df units in the last place."""
_LARGEST_T = 1e100
"""Well short of where t² overflows."""


def t_tails(t: Array, df: Array, out: Array) -> Array:
    """P(abs(T) > abs(t)) = Iₓ(df / 2, 1 / 2) at x = df / (df + t²), for whole df.

    The native kernel sums the incomplete beta function's continued fraction for several values at
    a time, which is several times as fast as SciPy's general routine.
    """
    from scipy.special import stdtr

    others: Array | slice = slice(None)
    if backend.native is not None and len(t) >= _FEW:
        backend.native.t_tails(t, df, _betas(), out)
        others = np.flatnonzero((df < 1) | (df > _MOST_DF) | (t > _LARGEST_T) | (t < -_LARGEST_T))
    out[others] = 2 * stdtr(df[others], -abs(t[others]))
    return out


@cache
def _betas() -> Array:
    """B(df / 2, 1 / 2) for each df, by a recurrence: log-gammas would cancel three digits."""
    betas = [np.inf, np.pi, 2.0]
    for df in range(1, _MOST_DF - 1):
        betas.append(betas[df] * df / (df + 1))
    return np.array(betas)


def t_quantile(df: "Array | float", tail: float) -> Array:
    """The t that has this much above it. A Newton step mends the 9 digits of older SciPy."""
    from scipy.special import beta, stdtr, stdtrit

    t = -stdtrit(df, tail)
    with np.errstate(all="ignore"):
        density = np.exp(-(df + 1) / 2 * np.log1p(t * t / df)) / (np.sqrt(df) * beta(df / 2, 0.5))
        step = (stdtr(df, -t) - tail) / density
    return t + np.where(np.isfinite(step), step, 0)

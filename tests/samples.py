"""Small data sets that many tests share."""

from pathlib import Path

import numpy as np
import polars as pl

PENGUINS = Path(__file__).parents[1] / "examples" / "penguins.csv"

i = np.arange(12)
D = pl.DataFrame(
    {
        "x": i * 1.0,
        "y": 1 + 2 * i + np.tile([0.1, -0.1, -0.1, 0.1], 3),
        "g": list("abc") * 4,
        "k": i // 4,
    }
)
K = D.with_columns(y=np.array([0, 2, 1, 3, 9, 7, 8, 6, 5, 8, 9, 12.0]))


def mixed(n=400, seed=0):
    """Numbers, two categories, weights, repeat counts and clusters, with unequal variances."""
    rng = np.random.default_rng(seed)
    x, z, g = rng.normal(50, 4, n), rng.uniform(1, 3, n), rng.integers(0, 3, n)
    return pl.DataFrame(
        {
            "x": x,
            "z": z,
            "g": np.array(["a", "b", "c"])[g],
            "h": rng.choice(["p", "q"], n),
            "w": rng.uniform(0.5, 2, n),
            "f": rng.integers(1, 4, n),
            "firm": rng.integers(0, 40, n),
            "y": 3 + 0.5 * x - z + g + rng.normal(size=n) * z,
        }
    )


def assert_same_fit(ours, theirs, rtol=1e-9):
    assert ours.terms == theirs.terms
    assert ours.n == theirs.n
    np.testing.assert_allclose(ours.se, theirs.se, rtol=rtol)
    np.testing.assert_allclose(ours.coef / theirs.se, theirs.coef / theirs.se, rtol=rtol, atol=rtol)
    for name in ("r2", "sigma", "loglik"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=rtol)

"""Small unbalanced designs for mixed models, and their likelihood by dense linear algebra."""

from typing import NamedTuple

import numpy as np
import polars as pl

RANDOM_TERMS = [
    "(1 | a)",
    "(x | a)",
    "(x || a)",
    "(0 + x | a)",
    "(1 | b/a)",
    "(1 | a) + (1 | c)",
    "(x | a) + (1 | c)",
    "(1 | a) + (x | c)",
    "(x | b) + (1 | b:a)",
    "(1 | b/a) + (1 | c)",
    "(x + v | a)",
    "(f | a)",
]


def design(seed):
    """Each variance is 0 in a third of them, so that many fits end on the boundary."""
    rng = np.random.default_rng(seed)
    levels = int(rng.integers(10, 22))
    a = np.repeat(np.arange(levels), rng.integers(2, 11, levels))
    n = len(a)
    b, c = a % 5, rng.permutation(n) % 6
    x, v = rng.normal(size=n) + rng.choice([0, 2]), rng.normal(size=n)
    f = rng.permutation(n) % 2
    sd = rng.choice([0, 0.4, 1.5], 5)
    y = 1 + x + rng.normal(size=n) + sd[0] * rng.normal(size=levels)[a]
    y += sd[1] * rng.normal(size=levels)[a] * x + sd[2] * rng.normal(size=5)[b]
    y += sd[3] * rng.normal(size=6)[c] + sd[4] / 2 * rng.normal(size=6)[c] * x
    columns = {"y": y, "x": x, "v": v, "a": a, "b": b, "c": c, "w": rng.uniform(0.5, 3, n)}
    data = pl.DataFrame(columns | {"f": np.array(["p", "q"])[f]})
    return f"y ~ x + v + {RANDOM_TERMS[seed % len(RANDOM_TERMS)]}", data


class Dense(NamedTuple):
    loglik: float
    coef: np.ndarray
    cov: np.ndarray
    effects: np.ndarray
    conditional: np.ndarray
    """The covariance of the effects given the data, at known fixed effects."""
    X: np.ndarray
    Z: np.ndarray
    joint: np.ndarray
    """That of the errors in the fixed and the random effects together."""


def dense(fit, data, reml=True, weighted=False, scales=None):
    """Generalised least squares at the fit's variances, each effect's sd times its `scales`."""
    from scipy.linalg import block_diag

    values = {"Intercept": np.ones(data.height), "f[q]": (data["f"] == "q").to_numpy()}
    values |= {name: data[name].to_numpy() for name in ("x", "v")}
    X = np.column_stack([values[name] for name in fit.terms])
    table = fit.random_effects()
    labels = {
        group: data.select(pl.concat_str(group.split(":"), separator=":")).to_series().to_numpy()
        for group in fit.random_cov
    }
    rows = table.select("group", "level", "term").rows()
    Z = np.column_stack([(labels[g] == level) * values[term] for g, level, term in rows])
    blocks = []
    for group, matrix in fit.random_cov.items():
        if scales is not None:
            own = np.array([next(scales) for _ in matrix])
            matrix = matrix * np.outer(own, own)
        blocks += [matrix] * len(set(labels[group]))
    G = block_diag(*blocks)
    w = data["w"].to_numpy() if weighted else np.ones(data.height)
    V = Z @ G @ Z.T + np.diag(fit.sigma**2 / w)
    inverse = np.linalg.inv(V)
    cov = np.linalg.inv(X.T @ inverse @ X)
    coef = cov @ X.T @ inverse @ data["y"].to_numpy()
    e = data["y"].to_numpy() - X @ coef
    deviance = np.linalg.slogdet(2 * np.pi * V)[1] + e @ inverse @ e
    deviance -= reml * np.linalg.slogdet(2 * np.pi * cov)[1]
    gain = G @ Z.T @ inverse
    conditional = G - gain @ Z @ G
    by_fixed = np.vstack([np.eye(len(coef)), -gain @ X])
    joint = by_fixed @ cov @ by_fixed.T + block_diag(0 * cov, conditional)
    return Dense(-deviance / 2, coef, cov, gain @ e, conditional, X, Z, joint)

"""A cross-validated lasso path, against a plain fit and against scikit-learn."""

import numpy as np
from sklearn import linear_model

import lineal
import lineal.sklearn
from benchmarks.harness import agree, heading, race, report


def run() -> None:
    heading("Lasso, 10 folds and 100 alphas, on 1,000,000 × 100")
    rng = np.random.default_rng(0)
    X = rng.standard_normal((1_000_000, 100))
    X += 0.5 * rng.standard_normal((len(X), 1))
    y = X[:, :20] @ rng.standard_normal(20) + 3 * rng.standard_normal(len(X))
    times, answers = race(
        {
            "lineal, one plain fit": lambda: lineal.fit_arrays(X, y),
            "lineal": lambda: lineal.fit_arrays(X, y, penalty=lineal.L1("cv")),
            "lineal.sklearn": lambda: lineal.sklearn.LassoCV(cv=10).fit(X, y),
            "scikit-learn": lambda: linear_model.LassoCV(cv=10).fit(X, y),
        }
    )
    fit = answers["lineal"]
    exact = linear_model.Lasso(fit.penalty.alpha, tol=1e-13, precompute=True, max_iter=100_000)
    agree("scikit-learn's Lasso", fit.coef[1:], exact.fit(X, y).coef_, 1e-6)
    agree("LassoCV", answers["lineal.sklearn"].mse_path_, answers["scikit-learn"].mse_path_, 1e-3)
    for name in ("lineal", "lineal.sklearn"):
        report(
            f"{name}, times as fast as LassoCV", times["scikit-learn"] / times[name], at_least=30
        )
        report(f"{name}, in plain fits", times[name] / times["lineal, one plain fit"], at_most=3)

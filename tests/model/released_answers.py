"""The data behind the frozen pickles, and the questions that each kind of object is asked.

`released/freeze.py` put these questions to release 0.1.0, and the tests put them to today's code.
Neither the data nor the meaning of a question may change.
"""

import datetime
import io
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

import lineal


def scattered(seed, *shape):
    """Numbers in [0, 1) from integer arithmetic, which no version of NumPy can change."""
    state = np.arange(np.prod(shape), dtype=np.uint64) + np.uint64(seed << 32)
    for _ in range(3):
        state = (state ^ state >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15)
    return (state >> np.uint64(54)).reshape(shape) / 1024


def table(n, seed):
    x, z, w, noise = scattered(seed, 4, n)
    row = np.arange(n)
    return pl.DataFrame(
        {
            "y": 3 + 2 * x - z + row % 3 + noise,
            "y2": x + z * noise,
            "x": x + 0.5,
            "z": z + 0.5,
            "w": w + 0.5,
            "f": 1 + row % 3,
            "g": np.array(["a", "b", "ç"])[row % 3],
            "h": np.array(["p", "q"])[row // 3 % 2],
            "firm": row % 7,
            "id": row % 170,
            "flag": row % 4 == 0,
            "day": pl.Series(18_000 + row).cast(pl.Date),
            "pop (1000s)": w + 1,
        }
    ).with_columns(
        single=pl.col("z").cast(pl.Float32),
        gappy=pl.when(pl.col("id") % 11 > 0).then(pl.col("w")),
        size=pl.col("h").cast(pl.Enum(["q", "p"])),
        kind=pl.col("h").cast(pl.Categorical),
        moment=pl.col("day").cast(pl.Datetime("us")).dt.replace_time_zone("UTC"),
        span=pl.col("day") - datetime.date(2019, 1, 1),
    )


def matrix(n, columns, seed):
    """X and y. Past 100 columns X is sparse, which keeps the pickles small."""
    X = scattered(seed, n, columns)
    if columns > 100:
        X = np.where(2 / columns > X, 1.0, 0.0) + np.eye(n, columns)
    y = 1 + X[:, :3] @ [2.0, -1.0, 0.5] + scattered(seed + 1, n)
    return sparse.csr_array(X) if columns > 100 else X, y


ROWS, NEW_ROWS = table(60, 1), table(12, 2)


def answers(thing, only=None, asking=None):
    """From each question to its answer in JSON values. Those that are refused are left out."""
    found = {}
    for name, ask in (asking or questions)(thing).items():
        if only is None or name in only:
            try:
                found[name] = plain(ask())
            except (lineal.LinealError, AttributeError):
                if only is not None:
                    raise
    return found


def questions(thing):
    if isinstance(thing, lineal.Fit):
        return fit_questions(thing)
    if isinstance(thing, lineal.Fits):
        return {
            "keys": lambda: [repr(key) for key in thing],
            "table": thing.table,
            "types": lambda: [str(dtype) for dtype in thing.table().dtypes],
            "n_dropped": lambda: thing.n_dropped,
            "fits": lambda: [brief(fit) for fit in list(thing.values())[:3]],
            "saved": lambda: brief(saved(next(iter(thing.values())))),
            "updated": lambda: next(iter(thing.values())).update(NEW_ROWS).coef,
        }
    if hasattr(thing, "get_params"):
        return estimator_questions(thing)
    names = MEMBERS.get(type(thing).__name__, "").split()
    asked = {name: lambda name=name: getattr(thing, name) for name in names}
    if isinstance(thing, Exception):
        kinds = (*lineal.__all__, "KeyError", "TypeError", "ValueError", "OSError")
        bases = {kind.__name__ for kind in type(thing).__mro__}
        return asked | {"text": lambda: str(thing), "kinds": lambda: sorted(bases & set(kinds))}
    if callable(thing):
        return {"is_public": lambda: thing is getattr(lineal, thing.__name__)}
    if option := OPTION_OF.get(type(thing).__name__):
        asked["coef"] = lambda: lineal.fit("y ~ x + z", ROWS, **{option: thing}).coef
    return asked


MEMBERS = {
    "L1": "alpha standardize",
    "L2": "alpha standardize",
    "L1L2": "alpha l1_ratio standardize",
    "CV": "folds seed rule",
    "SGD": "learning_rate schedule batch_size epochs average shuffle seed tol standardize "
    "keep_coef",
    "GradientDescent": "learning_rate max_iter tol standardize momentum start keep_coef",
    "Cluster": "columns",
    "NeweyWest": "lags",
    "Files": "paths format sheet encoding separator decimal date_order header names na text",
    "Score": "n r2 mse rmse mae",
    "WaldTest": "f df1 df2 p estimate se statistic",
    "SolverInfo": "name reason converged iterations history",
    "History": "loss coef steps excess unit names path optimum axes",
    "FittedPenalty": "alpha l1_ratio standardize positive path",
    "Path": "alphas coef mse se alpha_min alpha_1se folds rule",
    "Diagnosis": "findings breusch_pagan durbin_watson reset collinearity influential",
    "Finding": "topic status text advice",
    "BreuschPagan": "statistic df p effect",
    "DurbinWatson": "statistic effect",
    "Reset": "statistic df1 df2 p effect",
    "DivergenceError": "learning_rate suggested_rate history",
}
MEMBERS["PenaltyPath"] = MEMBERS["Path"]
OPTION_OF = dict.fromkeys(("L1", "L2", "L1L2"), "penalty") | dict.fromkeys(
    ("Cluster", "NeweyWest"), "vcov"
)
FIT_MEMBERS = (
    "formula terms coef se p n n_dropped n_excluded rank aliased df_resid rss sigma r2 adj_r2 f "
    "loglik aic digits solver penalty"
)


def fit_questions(fit):
    on_arrays = any(term in ("x0", "first") for term in fit.terms)
    both = matrix(12, len(fit.terms) - ("Intercept" in fit.terms), 7) if on_arrays else NEW_ROWS
    new = both[0] if on_arrays else both
    asked = {name: lambda name=name: getattr(fit, name) for name in FIT_MEMBERS.split()}
    return asked | {
        "cov": lambda: fit.cov[-1],
        "predict": lambda: fit.predict(new),
        "intervals": lambda: fit.predict_frame(new, "confidence")["lower", "upper", "status"],
        "score": lambda: fit.score(both),
        "anova": lambda: fit.anova(1)["sum_sq"],
        "updated": lambda: brief(fit.update(both)),
        "merged": lambda: brief(lineal.merge([fit, fit])),
        "saved": lambda: brief(saved(fit)),
        "robust": lambda: None if on_arrays else fit.with_vcov("HC1", ROWS).se,
    }


def estimator_questions(estimator):
    last = estimator[-1] if hasattr(estimator, "steps") else estimator
    names = (
        "coef_ intercept_ rank_ singular_ n_iter_ dual_gap_ alpha_ alphas_ mse_path_ best_score_ "
        "solver_ n_features_in_ feature_names_in_ alpha fit_intercept positive"
    )
    asked = {name: lambda name=name: getattr(last, name) for name in names.split()}
    X, y = matrix(12, getattr(last, "n_features_in_", 3), 7)
    if not hasattr(last, "coef_"):
        return asked | {"fit": lambda: estimator.fit(X, y).coef_}
    if np.ndim(last.coef_) == 2:
        y = np.column_stack([y, y * y])
    return asked | {
        "predict": lambda: estimator.predict(X),
        "fit_": lambda: (
            list(map(brief, last.fit_)) if isinstance(last.fit_, list) else brief(last.fit_)
        ),
        "partial_fit": lambda: estimator.partial_fit(X, y).coef_,
    }


def brief(fit):
    frame = fit.table()
    return [fit.terms, frame["coef"], frame["se"], fit.n, fit.n_dropped, fit.n_excluded, fit.rss]


def saved(fit):
    with tempfile.TemporaryDirectory() as folder:
        fit.save(Path(folder, "model.json"))
        return lineal.load(Path(folder, "model.json"))


def plain(value):
    """As JSON values. Of a long list, about twenty evenly spaced entries stand for it."""
    if isinstance(value, pl.DataFrame):
        return {column.name: plain(column) for column in value}
    if isinstance(value, pl.Series):
        value = value.to_list()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [plain(item) for item in value[:: max(1, len(value) // 20)]]
    if value is None or isinstance(value, bool | int | float):
        return value
    for members in MEMBERS.values():
        names = members.split()
        if len(names) > 2 and all(hasattr(value, name) for name in names):
            return {name: plain(getattr(value, name)) for name in names}
    return [value.statistic, value.effect] if hasattr(value, "effect") else str(value)


def load(name, content):
    import pickle

    import joblib

    if name.endswith(".json"):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "model.json").write_bytes(content)
            return lineal.load(Path(folder, "model.json"))
    return (joblib if name.endswith(".joblib") else pickle).load(io.BytesIO(content))

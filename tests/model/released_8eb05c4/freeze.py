"""Made `pickles.zip` and `examples.json`, under the release at commit 8eb05c4.

They are never regenerated: they stand for what users have on their disks. This script is kept to
show what each one is. It was run as ``PYTHONPATH=tests:tests/model python freeze.py CHECKOUT``.
In the archive, a name that ends in ``.json`` is a model file.
"""

import contextlib
import io
import json
import os
import pickle
import re
import sys
import tempfile
import warnings
import zipfile
from pathlib import Path

import joblib
import numpy as np
import polars as pl
from model.released import freeze as earlier
from model.released_answers import NEW_ROWS, ROWS, answers, load, matrix, scattered, table
from model.released_answers_8eb05c4 import questions
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import lineal
from lineal import CV, L1, L1L2, L2, Cluster, DriscollKraay, NeweyWest, sklearn

fit, X, Y = earlier.fit, earlier.X, earlier.Y
INSTRUMENTED = "y ~ w | y2 ~ x + z"


def dense(n, columns):
    X = scattered(5, n, columns) - 0.5
    return X, 1 + X[:, :3] @ [2.0, -1.0, 0.5] + scattered(6, n)


def targets(y, count):
    return y[:, None] + scattered(11, len(y), count)


def tall_and_sparse(columns):
    """Each column is alone in a row, and two rows are empty. Repeats keep the files small."""
    X = sparse.vstack([sparse.eye_array(columns)] * 2 + [sparse.csr_array((2, columns))])
    return X.tocsr(), 1.0 + np.arange(X.shape[0]) % 4


def huge_category():
    visit, level = np.divmod(np.arange(3 * 5100), 5100)
    x = visit + level % 4 / 4
    return pl.DataFrame({"id": level, "x": x, "y": 2 * x + level % 5 + (visit + level) % 2 / 2})


WIDE, SPARSE, VAST = dense(12, 210), matrix(60, 110, 3), matrix(20, 5001, 3)
VAST_DENSE = VAST[0].toarray(), VAST[1]


def fits():
    large = ("many_levels", "sparse_170", "sparse_5001")  # `wide` has their like
    yield from ((name, thing) for name, thing in earlier.fits() if name not in large)
    yield "driscoll_kraay", fit(vcov=DriscollKraay("firm", 2))
    yield "line", fit("y ~ x")


def panels():
    alone = pl.concat([ROWS, table(3, 4).with_columns(firm=pl.col("firm") + 100)])
    formulas = {
        "one": "y ~ x + z | firm",
        "two": "y ~ x + z | firm + g",
        "three": "y ~ x + z | firm + g + h",
        "instruments": INSTRUMENTED,
        "instruments_absorbed": "y ~ w | firm + g | y2 ~ x + z",
    }
    covariances = {
        "HC0": "HC0",
        "HC1": "HC1",
        "cluster": Cluster("firm"),
        "cluster_two": Cluster("firm", "day"),
        "newey_west": NeweyWest(2),
        "driscoll_kraay": DriscollKraay("firm", 1),
    }
    for name, formula in formulas.items():
        yield name, fit(formula)
        yield f"{name}_weighted", fit(formula, weights="w", frequency="f")
        if name not in ("one", "three"):
            for label, vcov in covariances.items():
                yield f"{name}_{label}", fit(formula, vcov=vcov)
    for vcov in ("HC2", "HC3"):
        yield f"one_{vcov}", fit(formulas["one"], vcov=vcov)
    yield "three_cluster", fit(formulas["three"], vcov=Cluster("firm"))
    yield "driscoll_kraay_dates", fit(formulas["one"], vcov=DriscollKraay("day", 3))
    yield "singletons", fit(formulas["two"], alone)
    yield "singletons_kept", fit(formulas["one"], alone, singletons="keep")
    yield "combined", fit("y ~ x | g^h")
    yield "components", fit("y ~ x | g + f")
    yield "absorbed_term", fit("y ~ x + f + h | g")
    yield "effects_only", fit("y ~ 1 | g")
    yield "event", fit("y ~ i(f, x, reference=1) | firm + f")
    yield "two_instrumented", fit("y ~ h | y2 + w ~ x + z + I(w**2)")
    yield "updated", fit(formulas["one"]).update(NEW_ROWS)
    yield "warm", earlier.warmed(fit(formulas["instruments_absorbed"]))


def wide():
    routes = {
        "ridge": {"penalty": L2(0.1)},
        "lasso": {"penalty": L1(0.01)},
        "elastic_net": {"penalty": L1L2(0.01, 0.5)},
    }
    for shape, data in {"dense": WIDE, "sparse": SPARSE, "vast": VAST}.items():
        for route, options in routes.items():
            yield f"{shape}_{route}", lineal.fit_arrays(*data, **options)
    yield "dense_least_norm", lineal.fit_arrays(*WIDE, solver="pinv")
    yield "dense_weighted", lineal.fit_arrays(*WIDE, penalty=L2(0.1), weights=1 + WIDE[0][:, 9])
    yield "dense_ridge_cv", lineal.fit_arrays(*dense(12, 70), penalty=L2(CV(3)))
    yield "dense_summarized", earlier.warmed(lineal.fit_arrays(*dense(12, 70), penalty=L2(0.1)))
    yield "sparse_least_norm", lineal.fit_arrays(*SPARSE, solver="pinv")
    yield "sparse_normal", lineal.fit_arrays(*tall_and_sparse(110))
    yield "sparse_lsmr", lineal.fit_arrays(*tall_and_sparse(110), solver="lsmr")
    yield "sparse_lsmr_ridge", lineal.fit_arrays(*SPARSE, solver="lsmr", penalty=L2(0.1))
    yield "vast_lsmr", lineal.fit_arrays(*tall_and_sparse(5001))
    yield "vast_dense_least_norm", lineal.fit_arrays(*VAST_DENSE)
    yield "vast_dense_ridge", lineal.fit_arrays(*VAST_DENSE, penalty=L2(0.1))
    levels = huge_category()
    yield "category_lsmr", fit("y ~ x + C(id)", levels, solver="lsmr")
    yield "category_ridge", fit("y ~ x + C(id)", levels, penalty=L2(0.001))
    yield "category_lasso", fit("y ~ x + C(id)", levels, penalty=L1(0.0003))


def collections():
    yield from earlier.collections()
    yield "responses_17", lineal.fit_many(X, targets(Y, 17))
    yield "responses_17_ridge", lineal.fit_many(X, targets(Y, 17), penalty=L2(0.1))
    yield "responses_wide", lineal.fit_many(dense(12, 70)[0], targets(Y[:12], 2), penalty=L2(0.1))
    yield "responses_panel", lineal.fit_many("y + y2 ~ x | firm + g", ROWS, vcov=Cluster("firm"))
    yield "groups_panel", lineal.fit_groups("y ~ x | g", ROWS, "h")
    yield "groups_instruments", lineal.fit_groups(INSTRUMENTED, ROWS, "h")
    yield "groups_lasso", lineal.fit_groups("y ~ x + z", ROWS, "h", penalty=L1(0.05))
    yield "first_stage", fit(INSTRUMENTED).first_stage


def estimators():
    for name in (name for name in sklearn.__all__ if not name.islower()):
        kind = getattr(sklearn, name)
        options = {"alpha": 0.01} if name in ("Lasso", "ElasticNet") else {}
        if name in ("LassoCV", "ElasticNetCV"):
            options = {"alphas": [0.1, 0.03, 0.01], "cv": 3}
        yield name, kind(**options).fit(X, Y)
        yield f"{name}_unfitted", kind(**options)
        yield f"{name}_wide", kind(**options).fit(*WIDE)
        yield f"{name}_sparse", kind(**options).fit(*SPARSE)
        if name not in ("LassoCV", "ElasticNetCV"):
            yield f"{name}_targets", kind(**options).fit(X, targets(Y, 2))
        if name in ("LinearRegression", "Ridge", "Lasso"):
            yield f"{name}_vast", kind(**options).fit(*VAST)
    for kind in (sklearn.LinearRegression, sklearn.Ridge):
        name = kind.__name__
        yield f"{name}_partial", kind().partial_fit(X[:9], Y[:9]).partial_fit(X[9:], Y[9:])
        yield f"{name}_17_targets", kind().fit(X, targets(Y, 17))
        yield f"{name}_wide_targets", kind().fit(dense(12, 70)[0], targets(Y[:12], 2))
    yield "vast_dense", sklearn.LinearRegression().fit(*VAST_DENSE)
    yield "alpha_for_each", sklearn.Ridge([0.5, 2.0]).fit(X, targets(Y, 2))
    yield "positive", sklearn.LinearRegression(positive=True).fit(X, Y, sample_weight=Y)
    yield "redundant", sklearn.LinearRegression(fit_intercept=False).fit(X[:, [0, 1, 1]], Y)
    yield "named", sklearn.Ridge().fit(pl.DataFrame(X, ["first", "b", "c"]), Y)
    yield "pipeline", make_pipeline(StandardScaler(), sklearn.Ridge()).fit(X, Y)
    used = sklearn.LinearRegression().fit(X, Y)
    used.fit_, used.singular_  # noqa: B018
    yield "used", used


def results():
    yield from earlier.results()
    line, clustered = fit("y ~ x"), fit("y ~ x + z | g", vcov=Cluster("firm"))
    for result in (
        line.invert(6.0),
        line.estimate("x / Intercept"),
        line.term("x"),
        clustered.wild_test("z = -1", ROWS),
        lineal.compare({"line": line, "panel": clustered}, stars=True),
        DriscollKraay("firm", 2),
    ):
        yield type(result).__name__, result
    yield "Calibration_several", line.invert([5.5, 6.0])
    yield "DriscollKraay_array", DriscollKraay(ROWS["firm"].to_numpy(), 1)


def errors():
    yield from earlier.errors()
    for fail in (
        lambda: fit("y ~ x | id"),
        lambda: fit("y ~ x", {"x": [1, "a", 2.5, b"b"], "y": [1, 2, 3, 4]}),
        lambda: fit(weights="-w"),
    ):
        try:
            fail()
        except lineal.LinealError as error:
            yield type(error).__name__, error
    yield "LinealError", lineal.LinealError("Something is wrong.")
    yield "LinealWarning", lineal.LinealWarning("Something is doubtful.")


def functions():
    yield from earlier.functions()
    yield from ((name, getattr(sklearn, name)) for name in sklearn.__all__ if name.islower())


def files():
    """From each file's name to its bytes."""
    made = {}
    for kind in (fits, panels, wide, collections, estimators, results, errors, functions):
        for name, thing in kind():
            stem = f"{kind.__name__}/{name}"
            made[f"{stem}.pickle"] = pickle.dumps(thing)
            if isinstance(thing, lineal.Fit | lineal.Fits):
                thing.save("model.json")
                made[f"{stem}.json"] = Path("model.json").read_bytes()
            if name in ("instruments_absorbed", "bulk", "Comparison", "Ridge"):
                made |= {f"{stem}_{n}.pickle": pickle.dumps(thing, n) for n in (0, 2, 5)}
            if name in ("two", "responses_17", "pipeline", "LinearRegression", "Lasso_wide"):
                joblib.dump(thing, stream := io.BytesIO(), compress=3 * (name == "Lasso_wide"))
                made[f"{stem}.joblib"] = stream.getvalue()
    return made


def archive_files(folder):
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        made = files()
    promised = {name: answers(load(name, made[name]), asking=questions) for name in made}
    for suffix in ("pickle", "json"):  # Some columns are equal, so a new lasso may pick others.
        for question in ("updated", "merged"):
            del promised[f"wide/sparse_lasso.{suffix}"][question]
    with zipfile.ZipFile(folder / "pickles.zip", "x", zipfile.ZIP_LZMA) as archive:
        for name, content in (made | {"answers.json": json.dumps(promised)}).items():
            archive.writestr(name, content)


def manual(checkout, folder):
    pages = {}
    for page in (checkout / "README.md", *sorted(checkout.glob("docs/*.md"))):
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            os.symlink(checkout / "examples", "examples")
            if steps := earlier.examples(page):
                pages[page.name] = steps
            for step in steps:  # How long a solver takes is no promise.
                step["printed"] = re.sub(r" after \d+ iterations", "", step["printed"])
    with open(folder / "examples.json", "x", encoding="utf-8") as stream:
        json.dump(pages, stream, indent=1, ensure_ascii=False)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    archive_files(Path(__file__).resolve().parent)
    manual(Path(sys.argv[1]).resolve(), Path(__file__).resolve().parent)

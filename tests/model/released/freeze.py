"""Made `pickles.zip` and `examples.json`, in a checkout of release 0.1.0 (commit 68f23d1).

They are never regenerated: they stand for what users have on their disks. This script is kept to
show what each one is. It was run as ``PYTHONPATH=tests/model python freeze.py CHECKOUT``.
"""

import ast
import contextlib
import io
import json
import os
import pickle
import re
import shlex
import subprocess
import sys
import tempfile
import warnings
import zipfile
from pathlib import Path

import joblib
import numpy as np
import polars as pl
from released_answers import NEW_ROWS, ROWS, answers, load, matrix, saved, table
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import lineal
from lineal import CV, L1, L1L2, L2, SGD, Cluster, GradientDescent, NeweyWest, sklearn

X, Y = matrix(40, 3, 3)
TWO_TARGETS = np.column_stack([Y, Y * Y])
EVERY_NODE = (
    "not (g in ['a', 'z'] and -log(x) * 2 > z ** 2 / 3) or h != 'p' and firm not in [1, 2.5]"
)


def fit(formula="y ~ x + z + g", data=ROWS, **options):
    return lineal.fit(formula, data, **options)


def warmed(thing):
    """With every cached property filled in."""
    answers(thing), repr(thing)
    return thing


def fits():
    yield "formula", fit()
    yield "warm", warmed(fit("y ~ poly(x, 2) * g + bs(z, df=4)", where="x > 0.55", vcov="HC1"))
    yield "intercept_only", fit("y ~ 1")
    yield "categories", fit("y ~ g * h + C(firm, reference=3) + flag + x:g")
    yield "ordered", fit("y ~ 0 + size + x")
    yield "splines", fit("y ~ bs(x, df=5) + bs(z, knots=[1], degree=2):h")
    yield "poly", fit("log(y) ~ poly(x, 3) + poly(z, 2, raw=True) + I(w**2) + offset(w)")
    yield "scaled", fit("scale(y) ~ center(x) * scale(z)")
    yield "dot", fit("y ~ . - z", ROWS["y", "x", "z", "g", "pop (1000s)"])
    yield from ((name, fit(f"y ~ x + {name}")) for name in ("day", "moment", "span"))
    yield "float32", fit("y ~ single + gappy")
    yield "aliased", fit("y ~ x + I(2*x) + z")
    yield "exact", fit("y ~ x", ROWS[:2])
    yield "weights", fit(weights="1 / w**2", missing="error")
    yield "weights_named", fit(weights="pop (1000s)")
    yield "weights_array", fit(weights=ROWS["w"].to_numpy(), frequency=ROWS["f"].to_numpy())
    yield "frequency", fit(frequency="f", weights="w")
    yield "where", fit(where=EVERY_NODE)
    yield "where_date", fit(where="day >= '2019-04-20' and flag == False")
    yield "extended", fit(precision="extended")
    for vcov in ("HC0", "HC1", "HC2", "HC3"):
        yield vcov, fit(vcov=vcov)
    yield "cluster", fit(vcov=Cluster("firm"))
    yield "cluster_two", fit(vcov=Cluster("gappy", "firm"))
    yield "cluster_array", fit(vcov=Cluster(ROWS["firm"].to_numpy()))
    yield "newey_west", fit(vcov=NeweyWest(2))
    for solver in ("normal", "qr", "pinv", "gd", "sgd", "lsmr"):
        yield solver, fit("y ~ x + g + h", solver=solver)
        yield f"arrays_{solver}", lineal.fit_arrays(X, Y, solver=solver)
    yield "least_norm", fit("y ~ x + I(2*x)", solver="pinv")
    yield "descent", fit("y ~ x", solver=GradientDescent(0.1, max_iter=5, keep_coef=True))
    yield "ridge", fit(penalty=L2(0.1, standardize=True))
    yield "lasso", fit(penalty=L1(0.05))
    yield "elastic_net", fit(penalty=L1L2(0.05, 0.3))
    yield "lasso_cv", fit("y ~ x + z", penalty=L1(CV(3, rule="1se")))
    yield "ridge_cv", lineal.fit_arrays(X, Y, penalty=L2("cv"))
    yield "arrays_named", lineal.fit_arrays(X, Y, False, ["first", "a `b`", "ç"], weights=Y)
    yield "arrays_float32", warmed(lineal.fit_arrays(X.astype(np.float32), Y))
    yield "many_levels", fit("y ~ C(id)", table(340, 1))
    yield "sparse_170", lineal.fit_arrays(*matrix(200, 170, 3))
    yield "sparse_5001", lineal.fit_arrays(*matrix(20, 5001, 3))
    yield "loaded", saved(fit(vcov="HC3"))
    yield "merged", lineal.merge([fit(), fit(data=NEW_ROWS)])
    yield "updated", fit().update(NEW_ROWS)


def collections():
    def groups(by="g", formula="y ~ x + z", data=ROWS, **options):
        return lineal.fit_groups(formula, data, by, **options)

    spoiled = ROWS.with_columns(w=pl.when(pl.col("id") == 3).then(-1.0).otherwise("w"))
    yield "responses", lineal.fit_many("y + log(gappy) ~ x + g", ROWS)
    yield "responses_arrays", warmed(lineal.fit_many(X, TWO_TARGETS, penalty=L2(0.1)))
    yield "bulk", groups()
    yield "bulk_warm", warmed(groups(formula="y ~ x * gappy + I(x**2)", where="z > 0.6"))
    yield "bulk_options", groups(frequency="f", weights="w", solver="normal", precision="extended")
    yield "bulk_array_weights", groups(weights=ROWS["w"].to_numpy())
    yield "bulk_small", groups("id", data=ROWS[:5])
    yield "bulk_aliased", groups(formula="y ~ x + f + I(2*x)")
    yield "summaries", groups("h", "y ~ poly(x, 2) + g")
    yield "rows", groups("h", vcov="HC1", solver="qr")
    yield "refused_and_empty", groups("firm", data=spoiled, weights="w", where="firm != 5")
    yield "refused_by_solver", groups("h", "y ~ C(firm, reference=0)", ROWS[:9])
    yield "several_keys", groups(["g", "flag"], "y ~ x")
    for key in ("firm", "size", "kind", "day", "moment", "span", "gappy", "single"):
        yield f"key_{key}", groups(key, "y ~ 1", ROWS[:8])


def estimators():
    for name in sklearn.__all__:
        kind = getattr(sklearn, name)
        options = {"alpha": 0.01} if name in ("Lasso", "ElasticNet") else {}
        yield name, kind(**options).fit(X, Y)
        yield f"{name}_unfitted", kind(**options)
        if name != "LassoCV":
            yield f"{name}_targets", kind(**options).fit(X, TWO_TARGETS)
    for kind in (sklearn.LinearRegression, sklearn.Ridge):
        yield f"{kind.__name__}_partial", kind().partial_fit(X[:9], Y[:9]).partial_fit(X[9:], Y[9:])
    yield "positive", sklearn.LinearRegression(positive=True).fit(X, Y, sample_weight=Y)
    yield "redundant", sklearn.LinearRegression(fit_intercept=False).fit(X[:, [0, 1, 1]], Y)
    yield "named", sklearn.Ridge().fit(pl.DataFrame(X, ["first", "b", "c"]), Y)
    yield "pipeline", make_pipeline(StandardScaler(), sklearn.Ridge()).fit(X, Y)


def results():
    plain, descent = fit(), fit("y ~ x", solver=GradientDescent(keep_coef=True))
    penalty, diagnosis = fit("y ~ x", penalty=L1L2(CV(3))).penalty, plain.diagnose(ROWS)
    for result in (
        L1(CV(3, 1, "1se")),
        L2(0.5, standardize=True),
        L1L2(0.1, 0.25),
        CV(4),
        SGD(0.1, "inverse", 2, 3, True, False, 4, 0.5, True, True),
        GradientDescent(0.1, 5, 0.0, True, 0.5, [1, 2], True),
        Cluster("firm", ROWS["f"].to_numpy()),
        NeweyWest(3),
        lineal.read(["a.csv"], separator=";", decimal=",", header=2, names=["a"], na="-", text="a"),
        plain.score(NEW_ROWS),
        plain.test("x = 2, z = 0"),
        descent.solver,
        descent.solver.history,
        penalty,
        penalty.path,
        diagnosis,
        diagnosis.findings[0],
        diagnosis.breusch_pagan,
        diagnosis.durbin_watson,
        diagnosis.reset,
    ):
        yield type(result).__name__, result


def errors():
    Path("dates.csv").write_text("y,day\n1,01/02/2020\n2,03/04/2020\n")
    for fail in (
        lambda: fit(solver=GradientDescent(learning_rate=10)),
        lambda: lineal.fit_groups("y ~ x", ROWS, "g", where="g != 'a'")["a"],
        lambda: fit(cluster="firm"),
        lambda: fit(where="x < 0"),
        lambda: fit("y ~ C(k)", {"k": range(6000), "y": range(6000)}),
        lambda: fit("y ~ day", "dates.csv"),
        lambda: fit("y ~ (x"),
        lambda: fit("y ~ absent"),
        lambda: fit(solver="best"),
        lambda: fit(solver="lsmr").se,
        lambda: lineal.load("dates.csv"),
        lambda: fit().save("absent/model.json"),
    ):
        try:
            fail()
        except lineal.LinealError as error:
            yield type(error).__name__, error


def functions():
    return ((name, getattr(lineal, name)) for name in lineal.__all__ if name.islower())


def pickles():
    """From each file's name to its bytes."""
    made = {}
    for kind in (fits, collections, estimators, results, errors, functions):
        for name, thing in kind():
            stem = f"{kind.__name__}/{name}"
            made[f"{stem}.pickle"] = pickle.dumps(thing)
            if name in ("where", "warm", "bulk_warm", "Diagnosis", "LassoCV"):
                made |= {f"{stem}_{n}.pickle": pickle.dumps(thing, n) for n in (0, 2, 5)}
            if name in ("formula", "bulk", "pipeline", "LinearRegression", "Lasso"):
                joblib.dump(thing, stream := io.BytesIO(), compress=3 * (name == "Lasso"))
                made[f"{stem}.joblib"] = stream.getvalue()
    return made


def examples(page):
    """A page's Python statements, then its commands, each with what it printed."""
    text, names, steps = page.read_text(encoding="utf-8"), {}, []
    for block in re.findall(r"^```python\n(.*?)^```", text, re.S | re.M):
        for statement in ast.parse(block).body:
            source = ast.get_source_segment(block, statement)
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(source, names)
            steps.append({"python": source, "printed": printed.getvalue()})
    for block in re.findall(r"^```console\n(.*?)^```", text, re.S | re.M):
        for command in re.findall(r"^\$ (lineal .*)", block, re.M):
            run = [sys.executable, "-m", *shlex.split(command)]
            result = subprocess.run(run, capture_output=True, encoding="utf-8", check=True)
            steps.append({"console": command, "printed": result.stdout})
    return steps


def main(checkout, folder):
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        made = pickles()
    promised = {name: answers(load(name, content)) for name, content in made.items()}
    with zipfile.ZipFile(folder / "pickles.zip", "x", zipfile.ZIP_LZMA) as archive:
        for name, content in (made | {"answers.json": json.dumps(promised)}).items():
            archive.writestr(name, content)
    pages = {}
    for page in (checkout / "README.md", *sorted(checkout.glob("docs/*.md"))):
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            os.symlink(checkout / "examples", "examples")
            if steps := examples(page):
                pages[page.name] = steps
    with open(folder / "examples.json", "x", encoding="utf-8") as stream:
        json.dump(pages, stream, indent=1, ensure_ascii=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(__file__).resolve().parent)

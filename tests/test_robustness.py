"""Advice can be followed, and nothing that a caller passes ends in a crash or a raw error."""

import io
import os
import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model
from sklearn.model_selection import KFold

import lineal
from lineal import Cluster, DataError, LinealError, LinealWarning
from lineal.sklearn import Ridge, RidgeCV

LINE = {"x": [1.0, 2, 4, 5], "y": [3.0, 5, 9, 12]}


@pytest.mark.parametrize(
    ("formula", "vcov", "wrong"),
    [
        ("y ~ leg(x)", "iid", "log"),
        ("y ~ acosh(x)", "iid", "cos"),
        ("y ~ x", "HAC", "HC3"),
        ("y ~ x", "CR2", "HC2"),
    ],
)
def test_a_suggestion_never_changes_the_meaning(formula, vcov, wrong):
    with pytest.raises(LinealError) as caught:
        lineal.fit(formula, LINE, vcov=vcov)
    assert f"mean '{wrong}" not in str(caught.value) and f"mean {wrong}" not in str(caught.value)


def test_an_innocent_column_is_not_blamed():
    rng = np.random.default_rng(0)
    shares = rng.dirichlet(np.ones(5), 300).astype(np.float32).astype(float)
    X, y = np.column_stack([shares, rng.normal(size=300)]), rng.normal(size=300)
    with pytest.warns(LinealWarning, match="e is nearly a combination of a, b, c and d"):
        fit = lineal.fit_arrays(X, y, names=list("abcdez"))
    assert not any(note.startswith("z ") for note in fit.notes)


def test_a_term_that_is_constant_within_a_category():
    rng = np.random.default_rng(0)
    person = np.arange(60) % 12
    data = {"id": person, "school": 8 + person % 5, "y": rng.normal(size=60)}
    with pytest.warns(LinealWarning, match="redundant|coefficient of school means nothing") as seen:
        lineal.fit("y ~ school + C(id)", data)
    assert any("means nothing" in str(each.message) for each in seen)


def test_one_treated_cluster():
    rng = np.random.default_rng(0)
    g = np.arange(400) % 40
    data = {"g": g, "one": 1 * (g == 7), "half": g % 2, "y": rng.normal(size=400)}
    with pytest.warns(LinealWarning, match="cannot be trusted"):
        lineal.fit("y ~ one", data, vcov=Cluster("g"))
    assert not lineal.fit("y ~ half", data, vcov=Cluster("g")).notes


def test_a_fold_of_one_row():
    X, y = np.random.default_rng(0).normal(size=(7, 2)), np.arange(7.0)
    for scoring in ("neg_mean_squared_error", None):
        with pytest.warns() if scoring is None else np.errstate():
            theirs = linear_model.RidgeCV(cv=KFold(5), scoring=scoring).fit(X, y)
            ours = RidgeCV(cv=KFold(5), scoring=scoring).fit(X, y)
        assert ours.alpha_ == theirs.alpha_


@pytest.mark.parametrize(
    "call",
    [
        lambda: lineal.fit_arrays([1, 2, 10**400], [1, 2, 3]),
        lambda: lineal.fit_arrays([1, 2, 3], [1, 2, 10**400]),
        lambda: lineal.fit("y ~ x", {"x": [1, 2, 10**400], "y": [1, 2, 3]}),
        lambda: lineal.fit("y ~ x", LINE, weights=[1, 1, 1, 10**400]),
        lambda: lineal.fit("y ~ g", {"g": ["a", "\ud800", "a"], "y": [1, 2, 3]}),
        lambda: lineal.fit("y ~ `\ud800`", {"\ud800": [1, 2, 4], "y": [1, 2, 3]}),
        lambda: lineal.fit("y ~ x", LINE, where="x != '\ud800'"),
    ],
)
def test_no_raw_errors(call):
    with pytest.raises(LinealError):
        call()


@pytest.mark.parametrize("index", [7, -1])
@pytest.mark.parametrize("fit", [lineal.fit_arrays, Ridge().fit], ids=["arrays", "estimator"])
def test_a_broken_sparse_matrix(fit, index):
    X = sparse.csr_array(np.eye(3))
    X.indices[1] = index
    with pytest.raises(DataError):
        fit(X, np.arange(3.0))


def python(code, **env):
    run = [sys.executable, "-c", code]
    return subprocess.run(run, capture_output=True, timeout=100, env=os.environ | env)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="It forks.")
def test_fork_after_a_fit_works_or_names_spawn(tmp_path):
    (path := tmp_path / "a.csv").write_text("x,y\n1,3\n2,5\n4,9\n")
    result = python(f"""
import multiprocessing, lineal
def slope(_):
    return lineal.fit("y ~ x", {str(path)!r}).coef[1]
slope(0)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(*pool.map(slope, [0]))
""")
    assert result.stdout == b"2.0\n" or b"spawn" in result.stderr


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="It limits the size of files.")
@pytest.mark.parametrize("name", ["out.parquet", "out.csv"])
def test_a_full_disk(name, tmp_path):
    (data := tmp_path / "a.csv").write_text("x\n" + "".join(f"{i}\n" for i in range(9999)))
    lineal.fit("y ~ x", LINE).save(model := tmp_path / "m.json")
    result = python(f"""
import resource, sys
from lineal.cli import main
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
sys.argv = ["lineal", "predict", {str(model)!r}, {str(data)!r}, "-o", {str(tmp_path / name)!r}]
sys.exit(main())
""")
    assert result.returncode and name.encode() in result.stderr
    assert b"Traceback" not in result.stderr and sorted(tmp_path.iterdir()) == [data, model]


@pytest.mark.parametrize("encoding", ["cp1250", "cp932", "ascii"])
def test_a_narrow_console(encoding, monkeypatch):
    monkeypatch.setattr(sys, "stdout", out := io.TextIOWrapper(io.BytesIO(), encoding))
    fit = lineal.fit("y ~ x + I(x**2)", LINE)
    print(fit, lineal.compare([fit, fit]), lineal.fit_many("y + x ~ 1", LINE), flush=True)
    assert b"Intercept" in out.buffer.getvalue()


def test_results_are_immutable():
    descent = lineal.fit("y ~ x", LINE, solver="gd").solver.history
    path = lineal.fit("y ~ x", LINE, penalty=lineal.L2(lineal.CV(folds=2))).penalty.path
    for array in (descent.loss, path.coef):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0

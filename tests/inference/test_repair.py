"""A two-way covariance with negative eigenvalues is announced, and can be repaired."""

import itertools
import pickle
from decimal import Decimal, localcontext

import numpy as np
import pytest
from reference import REFERENCE, needs_reference

import lineal

pytestmark = pytest.mark.filterwarnings("ignore:There are only")
REPAIR = lineal.Cluster("a", "b", repair=True)


def indefinite(unit=1.0):
    x, z, v, y = np.random.default_rng(0).normal(size=(4, 60))
    rows = np.arange(60)
    return {"x": x * unit, "z": z, "v": v / unit, "y": y, "a": rows % 4, "b": rows % 3}


def jacobi(matrix):
    """The eigenvalues and eigenvectors of a symmetric matrix of decimals."""
    axes = np.eye(len(matrix), dtype=object)
    for i, j in list(itertools.combinations(range(len(matrix)), 2)) * 8:
        if matrix[i, j]:
            gap = (matrix[j, j] - matrix[i, i]) / (2 * matrix[i, j])
            tangent = 1 / (gap + (gap * gap + 1).sqrt().copy_sign(gap))
            turn = np.eye(len(matrix), dtype=object)
            turn[i, i] = turn[j, j] = 1 / (tangent * tangent + 1).sqrt()
            turn[i, j] = tangent * turn[i, i]
            turn[j, i] = -turn[i, j]
            matrix = turn.T @ matrix @ turn
            axes = axes @ turn
    return matrix.diagonal(), axes


@pytest.mark.parametrize("unit", [1, 1e6, 1e-6])
def test_the_repair_is_that_of_exact_eigenvalues(unit):
    data = indefinite(unit)
    with pytest.warns(lineal.LinealWarning, match="every standard error is in doubt.*repair=True"):
        raw = lineal.fit("y ~ x + z + v", data, vcov=lineal.Cluster("a", "b"))
    with localcontext(prec=80):
        values, axes = jacobi(np.vectorize(Decimal)(raw.cov))
        expected = np.sqrt((axes**2 @ np.maximum(values, 0)).astype(float))
    fit = lineal.fit("y ~ x + z + v", data, vcov=REPAIR)
    assert fit.se == pytest.approx(expected, rel=1e-7, abs=0)
    assert raw.with_vcov(REPAIR, data).se == pytest.approx(expected, rel=1e-7, abs=0)


def test_the_repair_is_kept(tmp_path):
    assert repr(pickle.loads(pickle.dumps(REPAIR))) == "Cluster('a', 'b', repair=True)"
    fit = lineal.fit("y ~ x + z + v", indefinite(), vcov=REPAIR)
    fit.save(tmp_path / "model.json")
    loaded = lineal.load(tmp_path / "model.json")
    assert loaded._model.covariance.repair
    assert loaded.cov == pytest.approx(fit.cov)
    assert "were set to 0" in " ".join(loaded.notes)


def test_a_sound_covariance_is_left_alone():
    x, y = np.random.default_rng(0).normal(size=(2, 1600))
    data = {"x": x, "y": y, "a": np.arange(1600) % 40, "b": np.arange(1600) // 40}
    fit = lineal.fit("y ~ x", data, vcov=REPAIR)
    assert list(fit.se) == list(lineal.fit("y ~ x", data, vcov=lineal.Cluster("a", "b")).se)
    assert not fit.notes


def test_repair_is_true_or_false():
    with pytest.raises(lineal.OptionError, match="True or False"):
        lineal.Cluster("a", "b", repair="no")


@needs_reference
def test_an_event_study_has_the_error_that_fixest_gives():
    formula = "log(violent) ~ i(year, late, ref=1988) | state + year"
    vcov = lineal.Cluster("state", "year", repair=True)
    fit = lineal.fit(formula, REFERENCE / "r/data/guns.csv", vcov=vcov)
    assert fit.se[0] == pytest.approx(0.04464, abs=5e-6)

"""New pickles carry a version and plain values."""

import io
import pickle

import numpy as np
import pytest
from model.released_answers import load
from model.test_released_pickles import FROZEN

import lineal
from lineal import pickles

pytestmark = pytest.mark.filterwarnings("ignore")
KINDS = ("fits", "panels", "wide", "collections", "estimators", "results")


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in FROZEN if name.split("/")[1] in KINDS])
def test_a_pickle_names_no_private_module(name):
    named = set()

    class Watching(pickle.Unpickler):
        def find_class(self, module, name):
            named.add(module)
            return super().find_class(module, name)

    Watching(io.BytesIO(pickle.dumps(load(name, FROZEN[name])))).load()
    ours = {module for module in named if module.startswith(("lineal", "polars"))}
    assert ours and ours <= {"lineal.pickles", "lineal.sklearn"}


def test_a_newer_pickle_says_to_upgrade(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(pickles, "VERSION", pickles.VERSION + 1)
        content = pickle.dumps(lineal.L1(1))
    with pytest.raises(lineal.ModelFileError, match="Upgrade"):
        pickle.loads(content)


class Mine(lineal.L2):
    pass


def test_a_users_subclass_stays_theirs():
    assert type(Mine(1).__reduce_ex__(2)[1][0](2)) is Mine


def test_the_arrays_of_results_are_read_only():
    x = np.arange(20.0)
    descent = lineal.fit_arrays(x, x % 3, solver="gd")
    tuned = lineal.fit_arrays(x, x % 3, penalty=lineal.L1("cv"))
    for array in (descent.solver.history.loss, pickle.loads(pickle.dumps(tuned)).penalty.path.coef):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0

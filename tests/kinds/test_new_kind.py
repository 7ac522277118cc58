"""A kind that is only registered works everywhere, with degrees of freedom that vary by contrast.

Its t has 4 degrees of freedom along the intercept, and 20 along the slope.
"""

import pickle
from dataclasses import dataclass, replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import lineal
from lineal.inference import Covariance
from lineal.kinds import Fitter, Kind, Wording, registry
from lineal.kinds.offers import TABLE, Feature, Lack

DATA = {"toy": [-2, -1, 0, 1, 2], "y": [1, 0, 3, 2, 5]}
DF = np.array([4, 20])


class VaryingDf(Covariance):
    def df_along(self, solution, directions):
        return DF @ directions**2 / (directions**2).sum(axis=0)

    def term_df(self, solution):
        return self.df_along(solution, solution.factorization.inverse)

    def joint_df(self, solution, directions):
        return self.df_along(solution, directions).min()


class ToyFitter(Fitter):
    def __init__(self, inner):
        super().__init__(inner.problem, inner.passes)
        self.inner = inner

    def fit(self, plan, estimator):
        outcome = self.inner.fit(plan, estimator)
        return outcome._replace(estimates=ToyKind("blue").added_to(outcome.estimates))


@dataclass(frozen=True)
class ToyKind(Kind):
    name = "toy"
    colour: str

    def added_to(self, estimates):
        return replace(estimates, covariance=VaryingDf()).with_kind(self)

    @classmethod
    def fitter(cls, inner):
        return ToyFitter(inner)

    def wording(self, estimates):
        return Wording(model_facts=(("Colour", self.colour),), methods=("Toy",))

    def encode(self, writer):
        return {"colour": self.colour}

    @classmethod
    def decode(cls, saved, estimates, plan, reader):
        return cls(reader.text(saved["colour"])).added_to(estimates)


@pytest.fixture(params=["fitted", "loaded", "unpickled"])
def fit(request, monkeypatch, tmp_path):
    def is_asked(plan, solver):
        return "toy" in plan.formula

    monkeypatch.setitem(TABLE[Feature.LIKELIHOOD].lacks, "toy", Lack("A toy has no {what}."))
    registry.KINDS.append(registry.Registration("toy", f"{__name__}:ToyKind", "toy", is_asked))
    fit = lineal.fit("y ~ toy", DATA)
    fit.save(tmp_path / "toy.json")
    ways = {
        "loaded": lineal.load(tmp_path / "toy.json"),
        "unpickled": pickle.loads(pickle.dumps(fit)),
    }
    yield ways.get(request.param, fit)
    registry.KINDS.pop()


def test_every_answer_takes_the_degrees_of_freedom_of_its_contrast(fit):
    p = 2 * stats.t.sf(abs(fit.t), DF)
    upper = fit.coef + fit.se * stats.t.ppf(0.975, DF)
    assert_allclose(fit.p, p)
    assert_allclose(fit.confint()[:, 1], upper)
    assert_allclose([fit.test(term).p for term in fit.terms], p)
    assert_allclose([fit.estimate(term).upper for term in fit.terms], upper)
    assert fit.test("toy, Intercept").df2 == pytest.approx(4)
    assert_allclose(fit.effects(DATA)["p"], p[1])
    assert_allclose(fit.means(DATA, "toy", {"toy": 0})["upper"], upper[0])
    assert_allclose(fit.predict_frame({"toy": [0, 1]}, "confidence")["upper"][0], upper[0])


def test_its_words_and_refusals_reach_the_reader(fit):
    assert "Colour     blue" in repr(fit) and "Log-lik" not in repr(fit)
    assert "Toy: (1)." in str(lineal.compare([fit]))
    with pytest.raises(lineal.UnavailableError, match="A toy has no likelihood."):
        _ = fit.aic

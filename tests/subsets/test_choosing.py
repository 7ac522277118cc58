"""select and importance against brute force, and rows with new levels."""

import itertools
import json
import pickle

import numpy as np
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from reference import REFERENCE, needs_reference

import lineal
from lineal.kernels import backend
from lineal.solvers.subsets import search, shapley

pytestmark = pytest.mark.filterwarnings("ignore:.*redundant", "ignore:.*collinear")

TERMS = {
    "plain": ["a", "b", "c", "d", "e"],
    "categories": ["a", "g", "b", "h", "c"],
    "interactions": ["a", "b", "g", "a:b", "a:g"],
    "redundant": ["a", "b", "I(a + b)", "c", "d"],
}


def rows(seed, n=60, dominant=1.0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(5, 5)) @ random.normal(size=(5, n))
    g, h = random.permutation(n) % 3, random.permutation(n) % 4
    y = random.normal(size=5) @ x + dominant * x[0] + 0.3 * x[0] * x[1] + g + random.normal(size=n)
    sizes = np.array([1, 1e6, 1e-4, 1, 1])[:, None]
    frame = pl.DataFrame(dict(zip("abcde", x * sizes + [[0], [0], [0], [1e6], [0]], strict=True)))
    labels = {"g": [f"g{i}" for i in g], "h": [f"h{i}" for i in h]}
    return frame.hstack(pl.DataFrame(labels | {"y": y, "w": random.uniform(0.5, 2, n)}))


def said(fit):
    return " ".join(str(fit).split())


def alike(seed, count, n):
    """Terms that share three hidden factors, and a response that depends on a few."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, 3)) @ random.normal(size=(3, count))
    X += random.normal(size=(n, count)) / 3
    y = X[:, :6] @ random.normal(size=6) + random.normal(size=n)
    return pl.from_numpy(X, orient="row").with_columns(y=y)


def every_fit(terms, frame, **options):
    """For each subset in which an interaction has its parts."""
    subsets = (s for k in range(len(terms) + 1) for s in itertools.combinations(terms, k))
    return {
        frozenset(subset): lineal.fit("y ~ " + " + ".join(["1", *subset]), frame, **options)
        for subset in subsets
        if all(part in subset for term in subset for part in term.split(":"))
    }


@pytest.mark.slow
@settings(max_examples=16, phases=[Phase.generate])
@given(st.integers(0, 999), st.sampled_from(list(TERMS)), st.sampled_from([1.0, 1e7]))
def test_select_and_importance_agree_with_brute_force(seed, kind, dominant):
    terms = TERMS[kind]
    # The sum a + b is rounded, which a dominant a would magnify past the noise.
    frame = rows(seed, dominant=1.0 if kind == "redundant" else dominant)
    formula = "y ~ " + " + ".join(terms)
    fits = every_fit(terms, frame, weights="w")

    chosen = lineal.select(formula, frame, weights="w")
    assert chosen.bic == pytest.approx(min(fit.bic for fit in fits.values()), abs=1e-4)
    sizes = sorted({len(fit.terms) - 1 for fit in fits.values()})[1:]
    assert chosen.subsets["size"].to_list() == sizes
    for size, names, rss, aic, _ in chosen.subsets.rows():
        least = min(fit.rss for fit in fits.values() if len(fit.terms) - 1 == size)
        assert rss == pytest.approx(least, rel=1e-6)
        assert aic == pytest.approx(fits[frozenset(names)].aic, abs=1e-4)

    added = []
    for order in itertools.permutations(terms):
        steps = [frozenset(order[:k]) for k in range(len(terms) + 1)]
        if all(step in fits for step in steps):
            gains = dict(zip(order, np.diff([fits[step].r2 for step in steps]), strict=True))
            added.append([gains[term] for term in terms])
    shares = fits[frozenset(terms)].importance()
    assert shares["term"].to_list() == terms
    np.testing.assert_allclose(shares["share"], np.mean(added, axis=0), atol=1e-8)


@pytest.mark.parametrize("seed", range(3))
def test_the_search_cuts_no_branch_that_holds_a_best_subset(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(40, 3)) @ random.normal(size=(3, 11)) + random.normal(size=(40, 11)) / 3
    X -= X.mean(axis=0)
    y = X @ random.normal(size=11) + 3 * random.normal(size=40)
    y -= y.mean()
    least = [
        min(
            np.linalg.lstsq(X[:, s], y)[1][0]
            for s in map(list, itertools.combinations(range(11), k))
        )
        for k in range(1, 12)
    ]
    chosen = lineal.select("y ~ .", pl.from_numpy(X).with_columns(y=y))
    np.testing.assert_allclose(chosen.subsets["rss"], least, rtol=1e-9)


@needs_reference
def test_matches_leaps():
    cases = json.loads((REFERENCE / "r" / "models.json").read_text())
    [case] = [case for case in cases if case["kind"] == "subsets"]
    fit = lineal.select(case["formula"], REFERENCE / "r" / "data" / case["data"], **case["options"])
    assert fit.terms[1:] == case["expect"]["terms"]
    np.testing.assert_allclose(fit.subsets["rss"], case["expect"]["rss"], rtol=1e-9)


@pytest.mark.parametrize("by", ["bic", "cv"])
def test_a_polynomials_degree_is_chosen(by):
    x = np.linspace(-1, 1, 200)
    data = {"x": x + 2000, "y": x**3 + 0.02 * (-1.0) ** np.arange(200)}
    fit = lineal.select("y ~ poly(x, 7)", data, by)
    assert fit.formula == "y ~ poly(x, 3)"
    assert "chose degree 3 for poly(x, 7)." in said(fit)
    fit = lineal.select("y ~ poly(x, 7) + z", data | {"z": np.arange(200) % 3}, by)
    assert "chose 1 of 2 terms, with degree 3 for poly(x, 7)." in said(fit)


def test_cross_validation_searches_afresh_in_each_fold():
    frame = rows(1).with_columns(fold=pl.int_range(60) % 3)
    formula = "y ~ a + b + c + d + e"
    scores = lineal.cross_validate(formula, frame, "fold", select="bic")
    for fold, rmse in scores.select("fold", "rmse").rows():
        fit = lineal.select(formula, frame, where=f"fold != {fold}")
        assert rmse == pytest.approx(fit.score(frame.filter(fold=int(fold))).rmse, rel=1e-7)
    whole = lineal.cross_validate(formula, frame)
    by_cv = lineal.select(formula, frame, "cv").subsets["cv"][-1]
    assert by_cv == pytest.approx((whole["rmse"] ** 2 * whole["n"]).sum() / 60, rel=1e-7)
    assert lineal.cross_validate(formula, frame, 3, select="cv")["rmse"].is_finite().all()


@pytest.mark.parametrize("ending", ["", " + offset(w)", " | h"])
def test_the_chosen_fit_is_that_of_its_formula_on_the_complete_rows(ending, tmp_path):
    noise = pl.Series(np.random.default_rng(9).normal(size=60)).scatter([3, 7], None)
    frame = rows(2).with_columns(noise=noise)
    batches = iter(frame.iter_slices(25))
    fit = lineal.select("y ~ noise + a * b + g" + ending, batches, vcov="HC1")
    assert "noise" not in fit.formula
    assert "ignore that search" in str(fit)
    expected = lineal.fit(fit.formula, frame.drop_nulls(), vcov="HC1")
    np.testing.assert_allclose([fit.coef, fit.se], [expected.coef, expected.se], rtol=1e-9)
    fit.save(tmp_path / "model.json")
    for again in (lineal.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(fit))):
        assert again.subsets.equals(fit.subsets)
        np.testing.assert_allclose(again.with_vcov("HC1", frame).se, fit.se, rtol=1e-9)


def test_past_the_limits_the_search_is_stepwise_and_the_orders_are_sampled(monkeypatch):
    frame = rows(3)
    formula = "y ~ a * b + a * g + c"
    whole = lineal.fit(formula, frame)
    exact = whole.importance()["share"]
    monkeypatch.setattr(shapley, "MOST_EXACT", 2)
    np.testing.assert_allclose(whole.importance()["share"], exact, atol=0.01)
    assert whole.importance()["share"].sum() == pytest.approx(whole.r2)
    monkeypatch.setattr(search, "MOST_EXACT", 2)
    with pytest.warns(lineal.LinealWarning, match="may have missed"):
        stepwise = lineal.select(formula, frame)
    for names, rss in stepwise.subsets.select("terms", "rss").rows():
        assert rss == pytest.approx(lineal.fit("y ~ " + " + ".join(names), frame).rss)


@pytest.mark.filterwarnings("ignore:.*may have missed")
@pytest.mark.parametrize("kind", list(TERMS))
def test_no_drop_swap_or_addition_betters_a_stepwise_search(kind, monkeypatch):
    monkeypatch.setattr(search, "MOST_EXACT", 2)
    frame = rows(6)
    fits = every_fit(TERMS[kind], frame)
    table = lineal.select("y ~ " + " + ".join(TERMS[kind]), frame).subsets
    least = dict(table.select("size", "rss").rows())
    for leader in map(frozenset, table["terms"].to_list()):
        for other, fit in fits.items():
            if other and len(other - leader) <= 1 and len(leader - other) <= 1:
                assert least[len(fit.terms) - 1] <= fit.rss * (1 + 1e-6)


def test_past_40_terms_one_that_later_terms_make_needless_is_dropped():
    random = np.random.default_rng(0)
    X = random.normal(size=(2_000, 44))
    both = X[:, 0] + X[:, 1]
    frame = pl.from_numpy(X).with_columns(
        proxy=both + random.normal(size=2_000) / 2, y=both + random.normal(size=2_000) / 2
    )
    fit = lineal.select("y ~ .", frame)
    assert fit.subsets["terms"].to_list()[0] == ["proxy"]
    assert fit.formula == "y ~ column_0 + column_1"
    assert "the search is stepwise" in said(fit)


@pytest.mark.parametrize("by", ["bic", "aic"])
def test_a_search_that_cannot_settle_every_size_still_settles_the_choice(by, monkeypatch):
    frame = alike(4, 16, 40)
    expected = lineal.select("y ~ .", frame, by)
    assert "limit of work" not in said(expected)
    limits = iter([0, 10**12])
    unlimited = search.search_subsets
    monkeypatch.setattr(search, "search_subsets", lambda *a: unlimited(*a[:-1], next(limits)))
    monkeypatch.setattr(search.stepwise, "improve", lambda leaders: None)
    fit = lineal.select("y ~ .", frame, by)
    assert fit.formula == expected.formula
    assert f"No subset has a lower {by.upper()}." in said(fit)

    limits = iter([0, 0])
    with pytest.warns(lineal.LinealWarning, match="may have missed"):
        assert getattr(lineal.select("y ~ .", frame, by), by) > getattr(expected, by)


@pytest.mark.slow
@pytest.mark.skipif(backend.native is None, reason="The twin would take minutes.")
def test_40_correlated_terms_are_searched_to_the_end():
    frame = alike(0, 40, 300)
    fit = lineal.select("y ~ .", frame)
    assert "limit of work" not in said(fit)
    backwards = lineal.select("y ~ .", frame.select(frame.columns[::-1]))
    np.testing.assert_allclose(fit.subsets["rss"], backwards.subsets["rss"], rtol=1e-10)


def test_a_row_with_a_new_level_is_told_of_the_average_where_that_would_answer_it():
    frame = rows(5)
    new = frame[:2].with_columns(g=pl.Series(["new", "g1"]))

    def warning(method, data):
        with pytest.warns(lineal.LinealWarning, match="no (prediction|residual)") as caught:
            method(data)
        return str(caught[0].message)

    fit = lineal.fit("y ~ a + g", frame)
    assert 'unseen="mean"' in warning(fit.predict, new)
    assert 'unseen="mean"' in warning(lineal.fit("y ~ a | g", frame).predict, new)
    assert "unseen=" not in warning(fit.predict, new.with_columns(g=pl.Series([None, "g1"])))
    assert "unseen=" not in warning(fit.residuals, new)
    assert "unseen=" not in warning(lineal.fit("y ~ a | g[b]", frame).predict, new)
    assert "unseen=" not in warning(lineal.fit_groups("y ~ a", frame, "g").predict, new)


@pytest.mark.filterwarnings("ignore:.*absorb all their variation")
@pytest.mark.parametrize("ending", ["", " | h"])
@pytest.mark.parametrize("seed", range(3))
def test_a_column_that_cannot_vary_explains_nothing(seed, ending):
    of_level = pl.col("h").str.slice(1).cast(float) * 0.37 if ending else pl.lit(0.3)
    frame = rows(seed).with_columns(k=pl.lit(1.0), m=of_level)
    without, whole = (f"y ~ a + b + poly(c, 2) + g{more}{ending}" for more in ("", " + k + m"))
    expected, found = (lineal.select(formula, frame).subsets for formula in (without, whole))
    assert found["terms"].to_list() == expected["terms"].to_list()
    np.testing.assert_allclose(found["bic"], expected["bic"], rtol=1e-9)
    shares = [*lineal.fit(without, frame).importance()["share"], 0, 0]
    np.testing.assert_allclose(lineal.fit(whole, frame).importance()["share"], shares, atol=1e-12)
    assert lineal.select("y ~ k + m" + ending, frame).subsets.is_empty()


def test_an_empty_cell_does_not_count_in_a_subsets_size():
    frame = rows(7, n=120).filter((pl.col("g") != "g2") | (pl.col("h") < "h2"))
    fits = every_fit(["a", "b", "g", "h", "g:h"], frame)
    table = lineal.select("y ~ a + b + g * h", frame).subsets
    for size, rss in table.select("size", "rss").rows():
        alike_in_rank = [fit for fit in fits.values() if frame.height - fit.df_resid == size + 1]
        assert rss == pytest.approx(min(fit.rss for fit in alike_in_rank))


def test_shares_add_up_to_the_within_r2():
    fit = lineal.fit("y ~ a + b + g | h", rows(4))
    assert fit.importance()["share"].sum() == pytest.approx(fit.r2_within)


@pytest.mark.parametrize("formula", ["y ~ a + g", "y ~ a * g + h", "y ~ a | g", "y ~ a | h + g"])
def test_a_new_level_has_the_average_effect_of_the_fitted_rows(formula):
    frame = rows(5, n=90).filter((pl.col("g") != "g0") | (pl.col("a") > 0))
    fit = lineal.fit(formula, frame)
    row = frame[:1].drop("g")
    expected = fit.predict(row.join(frame.select("g"), how="cross")).mean()
    new = pl.concat([row.with_columns(g=pl.lit(level)) for level in ("new", "g1", None)])
    answers = fit.predict_frame(new, unseen="mean")
    assert answers["status"].to_list() == ["new_level", "ok", "missing"]
    assert answers["fit"][0] == pytest.approx(expected)
    assert fit.predict(new[:1], unseen="mean")[0] == answers["fit"][0]
    assert fit.predict_frame(new)["status"][0] == "unseen_level"


def test_more_rows_keep_the_caution_about_the_search():
    chosen = lineal.select("y ~ a + b + c", rows(0))
    for fit in (chosen.update(rows(1)).update(rows(2)), lineal.merge([chosen, chosen])):
        assert " ".join(str(fit).split()).count("ignore that search") == 1
    assert "search" not in str(lineal.fit("y ~ a", rows(0)).update(rows(1)))

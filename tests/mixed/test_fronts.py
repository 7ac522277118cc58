"""A mixed fit through every front: tests, predictions, files, tables, pictures and the command."""

import json
import pickle

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from mixed_designs import design
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import lineal
from lineal.cli import main


def study(seed=0, subjects=24):
    """A split plot: each subject has one of three drugs, and is measured on four days."""
    rng = np.random.default_rng(seed)
    subject, day = np.indices((subjects, 4)).reshape(2, -1)
    level, slope = rng.normal([10, 1], [3, 1], (subjects, 2))[subject].T
    drug = np.array(["a", "b", "c"])[subject % 3]
    y = level + slope * day + 2 * (drug == "c") + rng.normal(size=len(day))
    return pl.DataFrame({"y": y, "day": day, "drug": drug, "subject": subject})


DATA = study()
SLOPES = lineal.fit("y ~ day + (day | subject)", DATA)


@pytest.mark.parametrize("kind", [1, 2, 3])
def test_a_split_plot_gets_the_classical_tests(kind):
    fit = lineal.fit("y ~ drug * C(day) + (1 | subject)", DATA)
    means = DATA.group_by("subject", "drug").agg(pl.col("y").mean())
    between = lineal.fit("y ~ drug", means)
    table = fit.anova(kind)
    assert table["term"].to_list() == ["drug", "C(day)", "drug:C(day)"]
    assert_allclose(table["df2"], [21, 63, 63], rtol=1e-4)
    assert_allclose(table.select("f", "p").row(0), [between.f, between.f_p], rtol=1e-4)
    pairs = fit.means(DATA, "drug", pairs="tukey")
    assert_allclose(pairs["p"], between.means(means, "drug", pairs="tukey")["p"], rtol=1e-4)


def test_balanced_slopes_are_tested_as_the_subjects_own():
    own = lineal.fit_groups("y ~ day", DATA, by="subject").table().filter(term="day")["coef"]
    expected = stats.ttest_1samp(own, 0)
    assert_allclose([SLOPES.t[1], SLOPES.df[1]], [expected.statistic, 23], rtol=1e-4)
    for p in (SLOPES.p[1], SLOPES.test("day = 0").p, SLOPES.wald.p, SLOPES.effects(DATA)["p"][0]):
        assert p == pytest.approx(expected.pvalue, rel=1e-3)
    assert_array_equal(lineal.fit("y ~ day", DATA).df, [94, 94])


def test_likelihood_ratios_are_under_ml():
    formulas = ["y ~ 1", "y ~ (1 | subject)", "y ~ day + (day || subject)", SLOPES.formula]
    table = lineal.anova(*(lineal.fit(formula, DATA) for formula in formulas))
    logliks = [lineal.fit(formula, DATA, reml=False).loglik for formula in formulas]
    assert_allclose(table["loglik"], logliks, atol=1e-8)
    assert table["df"].to_list() == [None, 1, 2, 1]
    assert_allclose(table["p"][1:], stats.chi2.sf(2 * np.diff(logliks), [1, 2, 1]), rtol=1e-6)
    with pytest.raises(lineal.OptionError, match="smallest"):
        lineal.anova(SLOPES, lineal.fit(formulas[1], DATA))
    with pytest.raises(lineal.UnavailableError, match="not nested"):
        lineal.anova(lineal.fit("y ~ drug + (1 | subject)", DATA), SLOPES)


def test_a_new_level_is_predicted_as_the_population():
    new = {"day": [2, 2, 2], "subject": [3, 99, None]}
    frame = SLOPES.predict_frame(new, "prediction")
    assert frame["status"].to_list() == ["ok", "new_level", "missing"]
    population = SLOPES.predict_frame({"day": [2]}, "prediction", random=False)
    assert frame.row(1)[:3] == pytest.approx(population.row(0)[:3])
    assert SLOPES.predict(2, random=False) == pytest.approx(SLOPES.coef @ [1, 2])
    mean = SLOPES.predict_frame({"day": [2]}, "confidence", random=False)
    assert mean["upper"][0] == pytest.approx(SLOPES.estimate("Intercept + 2 * day").upper)


@pytest.mark.slow
def test_intervals_cover_known_and_new_levels():
    covered = []
    for seed in range(120):
        data = study(seed, subjects=30)
        is_held = (pl.col("subject") >= 24) | ((pl.col("day") + pl.col("subject")) % 8 == 0)
        fit = lineal.fit("y ~ drug + day + (day | subject)", data.filter(~is_held))
        for rows in (pl.col("subject") < 24, pl.col("subject") >= 24):
            covered.append(fit.score(data.filter(is_held & rows), interval="prediction").coverage)
    assert_allclose(np.reshape(covered, (-1, 2)).mean(axis=0), 0.95, atol=0.02)


@pytest.mark.parametrize("seed", [1, 6, 8, 11])
def test_a_saved_model_gives_the_same_bits(seed, tmp_path):
    formula, data = design(seed)
    fit = lineal.fit(formula, data, weights="w")
    fit.save(tmp_path / "model.json")
    for other in (lineal.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(fit))):
        assert_array_equal(other.predict(data), fit.predict(data))
        assert other.predict_frame(data, "confidence").equals(fit.predict_frame(data, "confidence"))
        assert other.table().equals(fit.table()) and repr(other) == repr(fit)
        assert other.random_effects().equals(fit.random_effects())
        assert other.with_vcov("iid").table().equals(fit.table())


def test_one_pass_over_any_source():
    import dask.dataframe as dd

    formula, data = design(9)
    fit = lineal.fit(formula, data, where="v > -1.5")
    passes = []

    def tables():
        passes.append(1)
        return data.iter_slices(11)

    frame = dd.from_pandas(data.to_pandas(), npartitions=5)
    for source in (tables, data.iter_slices(13), frame):
        assert lineal.fit(formula, source, where="v > -1.5").loglik == pytest.approx(fit.loglik)
    assert len(passes) == 1


def test_many_fits_keep_each_terms_degrees_of_freedom():
    data = DATA.with_columns(half=pl.col("subject") % 2, z=pl.col("y") ** 2)
    formula = "y ~ day + drug + (1 | subject)"
    fits = lineal.fit_groups(formula, data, by="half")
    one = lineal.fit(formula, data.filter(half=1))
    assert_allclose(fits.table().filter(half=1)["p", "upper"], one.table()["p", "upper"], rtol=1e-5)
    assert_allclose(fits.predict(data.filter(half=1)), one.predict(data.filter(half=1)))
    assert_allclose(
        fits.predict({"half": [1], "day": [0], "drug": ["a"]}, random=False), one.coef[0]
    )
    both = lineal.fit_many("z + y ~ day + (day | subject)", data)
    assert both["y"].loglik == pytest.approx(SLOPES.loglik)


def test_terms_of_any_form():
    polynomial = lineal.fit("y ~ poly(day, 2) + (poly(day, 1) | subject)", DATA, reml=False)
    raw = "y ~ day + I(day**2) + I(2 * day) + offset(day) + (1 + day | subject)"
    with pytest.warns(lineal.LinealWarning):
        assert lineal.fit(raw, DATA, reml=False).loglik == pytest.approx(polynomial.loglik)
    assert lineal.fit("y ~ 0 + day + (day | subject)", DATA).terms == ["day"]
    assert lineal.fit("y ~ (0 + day | subject) + .", DATA).terms[1:] == [
        "day",
        "drug[b]",
        "drug[c]",
    ]
    assert lineal.fit("y ~ I(day > 2 | day < 1)", DATA).rank == 2


def test_the_boundary_is_explained():
    y = np.tile([1.0, 2, 4], 6) + np.arange(18) // 3 * 1e-2
    fit = lineal.fit("y ~ (1 | g)", {"y": y, "g": np.arange(18) // 3})
    assert fit.variances()["variance"][0] == 0 and "is 0" in fit.notes[0]
    assert not SLOPES.notes


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        ("y ~ (1 | row)", {}, "a level for every row"),
        ("y ~ (1 | one)", {}, "a single level"),
        ("y ~ (C(day) | subject)", {}, "96 random effects for 96 rows"),
        ("y ~ C(subject) + (1 | subject)", {}, "already give each level"),
        ("y ~ (one | subject)", {}, "does not vary"),
        ("y ~ (1 | subject) + (day | subject)", {}, "both give each level"),
        ("y ~ day:(1 | subject)", {}, "only be added"),
        ("y ~ (1 | subject + drug)", {}, "one label"),
        ("y ~ (0 | subject)", {}, "names what differs"),
        ("y ~ (1 | subject) | drug", {}, "absorbed"),
        ("y ~ (1 | subject)", {"loss": "huber"}, "random effects"),
        ("y ~ (1 | subject)", {"reml": 0}, "True or False"),
    ],
)
def test_refusals(formula, options, cause):
    with pytest.raises(lineal.LinealError, match=cause):
        lineal.fit(formula, DATA.with_row_index("row").with_columns(one=1), **options)


@pytest.mark.parametrize(
    ("formula", "warning"),
    [("y ~ (1 | drug)", "only 3 levels"), ("y ~ (1 | subject) + (1 | copy)", "same likelihood")],
)
def test_warnings(formula, warning):
    with pytest.warns(lineal.LinealWarning, match=warning):
        lineal.fit(formula, DATA.with_columns(copy=-pl.col("subject")))


def test_no_residual_is_never_silent():
    data = DATA.with_columns(y=pl.col("subject").sin() + pl.col("day"))
    with pytest.raises((lineal.DataError, lineal.LinealWarning), match="residual"):
        lineal.fit("y ~ day + (1 | subject)", data)


def test_too_many_crossed_levels_are_refused_at_once():
    a = np.arange(44_000) % 11_000
    data = {"y": np.sin(np.arange(44_000)), "a": a, "b": (a + np.arange(44_000) // 11_000) % 11_000}
    with pytest.raises(lineal.DataError, match=r"limit is 10,000.*absorb"):
        lineal.fit("y ~ (1 | a) + (1 | b)", data)


def test_tables_have_the_variances_at_the_foot():
    table = lineal.compare([lineal.fit("y ~ day", DATA), SLOPES], statistics=["n", "aic"])
    rows = {label: cells for label, *cells in table.to_frame().rows()}
    assert float(rows["Variance: subject day"][1]) == pytest.approx(
        SLOPES.random_cov["subject"][1, 1], 1e-3
    )
    assert rows["Levels: subject"] == ["", "24"] and "under REML" in " ".join(table.notes)


@pytest.mark.slow
def test_pictures_and_report(tmp_path):
    ax = Figure().add_subplot()
    SLOPES.plot(DATA, ax=ax)
    slopes = [np.polyfit(*line.get_data(), 1)[0] for line in ax.lines]
    effects = SLOPES.random_effects().filter(term="day")["effect"]
    assert_allclose(sorted(slopes), sorted([SLOPES.coef[1], *(SLOPES.coef[1] + effects)]))
    panel = SLOPES.plot(kind="random_effects").axes[1]
    assert_allclose(np.sort(panel.collections[1].get_offsets()[:, 0]), effects.sort())
    SLOPES.report(DATA, tmp_path / "report.html")
    assert "Random effects" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_diagnosis_leads_here():
    [finding] = [
        each for each in lineal.fit("y ~ day", DATA).diagnose(DATA).findings if "runs" in each.text
    ]
    assert "y ~ day + (day | subject)" in finding.advice


def test_the_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    DATA.write_csv("study.csv")

    def run(*words):
        assert main(words) == 0
        return capsys.readouterr()

    flags = ("--ml", "--save", "m.json", "--random-effects", "levels.csv", "--json")
    printed = json.loads(run("fit", SLOPES.formula, "study.csv", *flags).out)
    expected = lineal.fit(SLOPES.formula, DATA, reml=False)
    assert_allclose(printed["df"], expected.df)
    assert_allclose(pl.read_csv("levels.csv")["effect"], expected.random_effects()["effect"])
    out, err = run("predict", "m.json", "--at", "day=0", "--at", "subject=99")
    assert "new_level" in out and "taken as 0" in err and "no prediction" not in err
    assert run("predict", "m.json", "--at", "day=0", "--population").out == out.replace(
        "new_level", "ok"
    )
    run("fit", "y ~ day", "study.csv", "--save", "plain.json")
    assert "chi2" in run("compare", "plain.json", "m.json", "--anova").out

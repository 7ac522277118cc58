"""With ``unseen="mean"``, a new level is the weighted average of the fitted ones, in any fit."""

import numpy as np
import polars as pl
import pytest

import lineal
from lineal.model.encoding import encode_model
from lineal.model.file import write


def sales(n=200):
    rng = np.random.default_rng(0)
    shop = rng.integers(0, 10, n)
    brand = rng.choice(3, n, p=[0.6, 0.3, 0.1])
    x, noise = rng.normal(size=(2, n))
    y = x + 3 * brand + 2 * rng.normal(size=(10, 3))[shop, brand] + noise
    return pl.DataFrame(
        {
            "shop": [f"s{each}" for each in shop],
            "brand": [f"b{each}" for each in brand],
            "day": rng.integers(0, 5, n),
            "x": x,
            "z": x + rng.normal(size=n),
            "y": y,
            "w": rng.uniform(1, 2, n) * (1 + brand) ** 2,
            "repeats": 1 + 2 * brand,
        }
    )


DATA = sales()
NEW = DATA[:5].with_columns(brand=pl.lit("new"))


def average_over_brands(fit, weight):
    totals = DATA.group_by("brand").agg(weight.sum().alias("total"))
    each = [fit.predict(NEW.with_columns(brand=pl.lit(brand))) for brand in totals["brand"]]
    return np.average(each, axis=0, weights=totals["total"])


@pytest.mark.parametrize(
    "options",
    [{"weights": "w"}, {"frequency": "repeats"}, {"weights": "w", "frequency": "repeats"}],
)
@pytest.mark.parametrize(
    "terms",
    [
        "x | brand",
        "x | brand + shop",
        "x | shop + day + brand",
        "1 | brand | x ~ z",
        "x + brand + (1 | shop)",
        "x + brand + (brand | shop)",
    ],
)
def test_the_average_is_by_the_weight_of_the_fitted_rows(terms, options, tmp_path):
    fit = lineal.fit(f"y ~ {terms}", DATA, **options)
    expected = average_over_brands(fit, pl.fold(1.0, lambda a, b: a * b, list(options.values())))
    assert fit.predict(NEW, unseen="mean") == pytest.approx(expected)
    fit.save(tmp_path / "fit.json")
    assert lineal.load(tmp_path / "fit.json").predict(NEW, unseen="mean") == pytest.approx(expected)


def test_a_file_without_the_weights_of_its_levels_gives_no_average(tmp_path):
    path = tmp_path / "fit.json"
    document = encode_model(lineal.fit("y ~ x | brand + shop", DATA, weights="w")._model)
    document["absorbed"]["weights"] = None
    write(document, path)
    with pytest.raises(lineal.UnavailableError, match="Fit it again"):
        lineal.load(path).predict(NEW, unseen="mean")


@pytest.mark.filterwarnings("ignore:brand has only 3 levels")
@pytest.mark.parametrize("terms", ["x + brand", "x | brand", "x + (1 | brand)"])
def test_limits_that_were_learned_on_known_levels_are_not_lent_to_a_new_one(terms):
    fit = lineal.fit(f"y ~ {terms}", DATA[::2]).conformal(DATA[1::2])
    found = fit.predict_frame(pl.concat([NEW[:1], DATA[:1]]), "conformal", unseen="mean")
    assert found["status"].to_list() == ["new_level", "ok"]
    assert found["fit"][0] == pytest.approx(fit.predict(NEW[:1], unseen="mean")[0])
    assert found.select("lower", "upper").row(0) == (None, None)
    assert found.row(1) == fit.predict_frame(DATA[:1], "conformal").row(0)


def test_limits_that_were_learned_on_new_random_levels_serve_others(tmp_path):
    is_held = pl.col("shop") > "s5"
    fit = lineal.fit("y ~ x + brand + (1 | shop)", DATA.filter(~is_held))
    held_out = DATA.filter(is_held)[:39]
    residuals = np.sort(fit.residuals(held_out))
    fit.conformal(held_out).save(tmp_path / "fit.json")
    new = pl.concat([DATA[:1], NEW[:1]]).with_columns(shop=pl.lit("new"))
    found = lineal.load(tmp_path / "fit.json").predict_frame(new, "conformal", unseen="mean")
    assert (found["lower"] - found["fit"]).to_list() == [pytest.approx(residuals[1]), None]
    assert (found["upper"] - found["fit"]).to_list() == [pytest.approx(residuals[-2]), None]

import datetime as dt
import pickle
import warnings

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lineal


def shops(n=240):
    rng = np.random.default_rng(0)
    shop, (x, noise) = rng.integers(0, 6, n), rng.normal(size=(2, n))
    columns = {"shop": shop, "x": x + 1e6, "y": shop * x + noise, "v": noise - x}
    days = [dt.date(2024, 1, 1 + i % 2) for i in range(n)]
    return pl.DataFrame(columns | {"c": rng.choice(list("ab"), n), "day": days})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x", {}),
        ("y ~ x + I(x**2)", {}),
        ("y ~ x + c", {}),
        ("y ~ x", {"vcov": "HC1"}),
    ],
)
@pytest.mark.parametrize("by", [["shop"], ["day", "shop"]])
def test_each_row_is_predicted_by_its_own_group(tmp_path, formula, options, by):
    data = shops()
    fits = lineal.fit_groups(formula, data, by, **options)
    fits.save(tmp_path / "fits.json")
    data.write_csv(tmp_path / "rows.csv")
    frame, statistics = fits.predict_frame(data, "prediction"), fits.statistics()
    for key, own in data.with_row_index().group_by(by):
        alone = lineal.fit(formula, own, **options)
        expected = alone.predict_frame(own, "prediction")
        assert_allclose(frame[own["index"], :3], expected[:, :3], 1e-8, 1e-9)
        row = statistics.filter(**dict(zip(by, key, strict=True))).row(0, named=True)
        for name in ("n", "r2", "adj_r2", "sigma", "f", "f_p", "aic"):
            assert row[name] == pytest.approx(getattr(alone, name), 1e-8), name
    for again in (lineal.load(tmp_path / "fits.json"), pickle.loads(pickle.dumps(fits))):
        assert_array_equal(again.predict(tmp_path / "rows.csv"), frame["fit"])
        assert again.table().equals(fits.table())


def test_rows_without_a_fit_say_why():
    data = pl.concat([shops(), shops()[:1].with_columns(shop=pl.lit(9, pl.Int64))])
    with warnings.catch_warnings(action="ignore"):
        fits = lineal.fit_groups("y ~ x", data, "shop")
    new = {"shop": [0, 77, None, 0, 9], "x": [1.0, 1.0, 1.0, None, 1.0]}
    statuses = ["ok", "unseen_level", "missing", "missing", "not_estimable"]
    assert fits.predict_frame(new)["status"].to_list() == statuses
    with pytest.warns(lineal.LinealWarning, match="4 of 5 rows"):
        assert np.isnan(fits.predict(new)[1:]).all()


def test_responses_give_a_column_each(tmp_path):
    data = shops()
    lineal.fit_many("y + v ~ x + c", data).save(tmp_path / "fits.json")
    fits = lineal.load(tmp_path / "fits.json")
    assert_allclose(fits.predict(data)[:, 1], lineal.fit("v ~ x + c", data).predict(data))
    assert fits.predict_frame(data).columns == ["y", "v", "status", "extrapolated"]


def test_the_picture_has_a_point_for_each_group():
    fits = lineal.fit_groups("y ~ x", shops(), "shop")
    [ax] = fits.plot("x").axes
    assert [label.get_text() for label in ax.get_yticklabels()] == list("012345")
    lines, points = ax.collections
    for place, point, line in zip(
        ax.get_yticks(), points.get_offsets(), lines.get_segments(), strict=True
    ):
        slope = lineal.fit("y ~ x", shops().filter(shop=int(place))).term("x")
        assert_allclose(point, [slope.coef, place], 1e-9)
        assert_allclose(line, [[slope.lower, place], [slope.upper, place]], 1e-9)

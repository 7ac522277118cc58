"""Saving and loading."""

import json
import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import K, mixed

import lineal
from lineal import ModelFileError, OutputError
from lineal.model.file import checksum

DATA = mixed().with_columns(id=np.arange(400) % 170, day=pl.col("firm").cast(pl.Date))
ARRAYS = DATA["x", "z"].to_numpy(), DATA["y"].to_numpy()
VERSION_1 = Path(__file__).with_name("version1")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::lineal.LinealWarning")
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        (
            "log(y) ~ poly(x, 3)*g + bs(z, df=5) + day + offset(w)",
            {"weights": "1/z", "where": "h == 'p'"},
        ),
        ("y ~ . - id + log(w)", {"weights": "w", "vcov": "HC2"}),
        ("y ~ x + I(2*x) + g:h", {"vcov": lineal.Cluster("firm", "id"), "frequency": "f"}),
        ("y ~ C(id) + x", {"vcov": lineal.NeweyWest(2)}),
        ("y ~ 0 + C(g, reference='b'):x", {"weights": np.arange(400.0)}),
        ("y ~ x + I(2*x)", {"solver": "pinv"}),
        *(("y ~ poly(x, 2) + g + h", {"solver": name}) for name in ("qr", "gd", "sgd", "lsmr")),
        ("y ~ x + g", {"penalty": lineal.L1L2("cv", 0.5)}),
        *((None, {"solver": name}) for name in ("auto", "gd", "sgd", "lsmr")),
    ],
)
def test_a_loaded_model_has_the_same_bits(tmp_path, formula, options):
    fit = lineal.fit(formula, DATA, **options) if formula else lineal.fit_arrays(*ARRAYS, **options)
    new = DATA if formula else ARRAYS[0]
    fit.save(tmp_path / "first.json")
    loaded = lineal.load(tmp_path / "first.json")
    loaded.save(tmp_path / "second.json")
    assert (tmp_path / "second.json").read_text() == (tmp_path / "first.json").read_text()
    assert (str(loaded), loaded.equation, loaded.aliased) == (str(fit), fit.equation, fit.aliased)
    assert loaded.table().equals(fit.table())
    assert_array_equal(loaded.predict(new), fit.predict(new))
    assert_array_equal(loaded.solver.history.loss, fit.solver.history.loss)
    if fit.table()["se"].count():
        assert_array_equal(loaded.cov, fit.cov)
        assert loaded.predict_frame(new, "confidence").equals(fit.predict_frame(new, "confidence"))


@pytest.mark.filterwarnings("ignore::lineal.LinealWarning")
@pytest.mark.parametrize("name", ["clustered", "weighted", "lasso", "descent", "arrays"])
def test_version_1_files_still_open(name):
    promised = json.loads((VERSION_1 / "answers.json").read_text(encoding="utf-8"))[name]
    fit = lineal.load(VERSION_1 / f"{name}.json")
    assert fit.table().to_dict(as_series=False)["coef"] == promised["coef"]
    assert fit.table()["se"].to_list() == promised["se"]
    assert (fit.terms, fit.n, fit.solver.name) == (
        promised["terms"],
        promised["n"],
        promised["solver"],
    )
    frame = fit.predict_frame(promised["new"], promised["interval"])
    for column, values in promised["predictions"].items():
        assert_allclose(frame[column], values, rtol=1e-12)
    if "updated" in promised:
        expected = np.array(promised["updated"], dtype=float)
        assert_allclose(fit.update(promised["new"]).coef, expected, rtol=1e-10)


def test_the_file_holds_no_rows(tmp_path):
    sizes = []
    for n in (100, 100_000):
        data = mixed(n).with_columns(note=pl.lit("a secret"))
        lineal.fit(
            "y ~ x + g", data, weights=data["w"].to_numpy(), vcov=lineal.Cluster("firm")
        ).save(tmp_path / "m")
        assert "secret" not in (tmp_path / "m").read_text()
        sizes.append((tmp_path / "m").stat().st_size)
    assert sizes[1] < 1.2 * sizes[0]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.json"
    lineal.fit("y ~ x*g", K, vcov="HC1").save(path)
    return path.read_text()


def load_text(folder, text):
    (folder / "model.json").write_text(text, encoding="utf-8")
    return lineal.load(folder / "model.json")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[: len(text) // 2], "damaged: it is cut short"),
        (lambda text: text.replace('"n": 12', '"n": 13'), "damaged.*checksum"),
        (lambda text: text.replace('"format_version": 3', '"format_version": 4'), "newer.*Upgrade"),
        (
            lambda text: text.replace('"format_version": 3', '"format_version": "1"'),
            "format_version",
        ),
        (lambda text: "", "not a lineal model"),
        (lambda text: "x,y\n1,2\n", "not a lineal model"),
        (lambda text: '{"coef": [1, 2]}', "not a lineal model"),
        (lambda text: '{"a":' * 100_000, "not a lineal model"),
    ],
)
def test_a_bad_file_gets_a_clear_message(tmp_path, saved, change, message):
    with pytest.raises(ModelFileError, match=message):
        load_text(tmp_path, change(saved))


def test_a_file_that_is_absent(tmp_path):
    with pytest.raises(ModelFileError, match="Cannot read.*absent.json"):
        lineal.load(tmp_path / "absent.json")


def test_a_reformatted_file_opens(tmp_path, saved):
    assert (
        load_text(tmp_path, "\ufeff" + json.dumps(json.loads(saved), indent=4, sort_keys=True)).n
        == 12
    )


def places(value, path=()):
    inside = (
        value.items()
        if isinstance(value, dict)
        else enumerate(value[:1])
        if isinstance(value, list)
        else ()
    )
    return [place for key, item in inside for place in [(*path, key), *places(item, (*path, key))]]


@pytest.mark.filterwarnings("ignore")
@given(st.data())
def test_any_wrong_value_under_a_right_checksum_loads_or_is_refused(tmp_path, saved, data):
    document = json.loads(saved)
    head = {
        key: document.pop(key) for key in ("format", "format_version", "written_by", "checksum")
    }
    *path, key = data.draw(st.sampled_from(places(document)))
    holder = document
    for step in path:
        holder = holder[step]
    holder[key] = data.draw(st.sampled_from([None, [], [[1]], {}, "__import__('os')", 10**6]))
    try:
        fit = load_text(tmp_path, json.dumps(head | {"checksum": checksum(document)} | document))
    except ModelFileError as error:
        assert "damaged" in str(error)
    else:
        assert len(fit.coef) == 6


def test_a_failed_write_leaves_the_old_file_whole(tmp_path, monkeypatch):
    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "model.json").write_text("old")
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OutputError, match="No space left"):
        lineal.fit("y ~ x", K).save(tmp_path / "model.json")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("model.json", "old")]


@pytest.mark.parametrize(
    ("name", "message"), [("absent/model.json", "folder does not exist"), (".", "is a folder")]
)
def test_an_unwritable_path(tmp_path, name, message):
    with pytest.raises(OutputError, match=message):
        lineal.fit("y ~ x", K).save(tmp_path / name)

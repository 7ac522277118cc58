"""Files that hold more or less than a table are read right, or give advice that works."""

import ast
import gzip
import io
import pickle
import re
import sqlite3
import sys
import tarfile
import warnings
import zipfile

import dask.dataframe as dd
import duckdb
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
from numpy.testing import assert_allclose

import lineal
from lineal import DataError, LinealError, LinealWarning, read


def lines(text):
    """In these cases ``/`` separates lines."""
    return "\n".join(line.strip(" ") for line in text.split("/")) + "\n"


def complaint(formula, data):
    """The error, or else the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            lineal.fit(formula, data)
        except DataError as error:
            return str(error)
    return " ".join(str(each.message) for each in caught)


def advised(message):
    found = re.findall(r"\b(rows|comment|na|header)=('[^']*'|\d+)", message)
    return {name: ast.literal_eval(value) for name, value in found}


@pytest.mark.parametrize(
    ("text", "formula", "coef"),
    [
        ("# t u v / 1 5 70 / 2 7 10 / 3 9 40 / 4 11 20", "u ~ t", [3, 2]),
        ("# rooms,y / 1,3 / 2,5 / 4,9", "y ~ `# rooms`", [1, 2]),
        ("x  y / 1  3 / 2  5 / 4  9", "y ~ x", [1, 2]),
        ("x \ty / 1\t3 / 2  5 / 4 \t 9", "y ~ x", [1, 2]),
        *(
            ('"x"_"y" / "a"_1_3 / "b"_2_5 / "c"_4_9'.replace("_", mark), "y ~ .", [1, 2])
            for mark in " ,;\t"
        ),
        ("m,y / 2020-01,0 / 2020-02,31 / 2020-03,60", "y ~ date(m)", [-18262, 1]),
        ("m,y / Jan 2020,0 / Feb 2020,31 / Mar 2020,60", "y ~ date(m)", [-18262, 1]),
        ("m,y / 202001,0 / 202002,31 / 202003,60", "y ~ date(m)", [-18262, 1]),
        ("m,y / 43831,0 / 43862,31 / 43891,60", "y ~ date(m, origin='1899-12-30')", [-18262, 1]),
    ],
)
def test_read_with_no_option(text, formula, coef, save):
    assert_allclose(lineal.fit(formula, save(lines(text))).coef, coef, rtol=1e-12)


@pytest.mark.parametrize("as_workbook", [False, True])
@pytest.mark.parametrize(
    ("text", "said", "options"),
    [
        ("id,x,y / a,1,3 / b,2,5 / #c,3,99 / d,4,9", "4", {"comment": "#"}),
        ("x,y / 1,3 / 2,5 / 3,7 / / Yearly / x,y / 10,0 / 20,1", "7", {"rows": 3}),
        ("k,x,y / a,1,3 / b,2,5 / c,4,9 / Total,7,17 / Source: own data,,", "5", {"rows": 3}),
        ("x,y / 1,3 / 2,5 / 3,7 / / * provisional", "6", {"rows": 3}),
    ],
)
def test_advice_works_when_followed(text, said, options, as_workbook, save, tmp_path):
    path = save(lines(text))
    if as_workbook:
        book = openpyxl.Workbook()
        for line in lines(text).splitlines():
            book.active.append([int(c) if c.isdigit() else c or None for c in line.split(",")])
        book.save(path := tmp_path / "data.xlsx")
    message = complaint("y ~ x", path)
    assert re.search(rf"(line|row) {said}\b", message) and advised(message) == options
    assert_allclose(lineal.fit("y ~ x", read(path, **options)).coef, [1, 2])


def test_a_row_of_units(save):
    with pytest.warns(LinealWarning, match="second header row"):
        fit = lineal.fit("y ~ x", save(lines("x,y / (s),(m) / 1,3 / 2,5 / 4,9")))
    assert fit.coef.tolist() == [1, 2]


def test_a_code_for_missing(save):
    path = save("x,y\n" + "".join(f"{x},{-999 if x in (3, 8) else 2 * x}\n" for x in range(12)))
    fit = lineal.fit("y ~ x", read(path, **advised(complaint("y ~ x", path))))
    assert (fit.n_dropped, fit.coef.tolist()) == (2, [0, 2])


@pytest.mark.parametrize(
    ("text", "formula", "said"),
    [
        ("# a b / 1958 3 315 / 1958 4 317", "b ~ a", "names="),
        ("a,b / 1958,3,315 / 1958,4,317", "b ~ a", "names="),
        ('size,x,y / "5,1,3 / 6,2,5 / 7",3,7 / 8,4,9 / 9,5,11', "y ~ x", "spans lines"),
        ("x,y / 10 kg,1 / 20 kg,2 / 40 kg,4 / 50 kg,6", "y ~ x", "like numbers"),
    ],
)
def test_what_cannot_be_settled_is_said(text, formula, said, save):
    assert said in complaint(formula, save(lines(text)))


def test_merged_cells(tmp_path):
    book = openpyxl.Workbook()
    for row in [("g", "y"), ("a", 1), (None, 3), ("b", 5), (None, 9)]:
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.active.merge_cells("A4:A5")
    book.save(path := tmp_path / "merged.xlsx")
    assert "merged" in complaint("y ~ g", path) or lineal.fit("y ~ g", path).n == 4


def test_formulas_never_calculated(tmp_path):
    book = openpyxl.Workbook()
    for row in [("x", "y"), (1, "=2*A2"), (2, "=2*A3"), (4, "=2*A4")]:
        book.active.append(row)
    book.save(path := tmp_path / "script.xlsx")
    assert "formula" in complaint("y ~ x", path)


def test_a_file_that_is_not_text_is_named(save, tmp_path):
    sqlite3.connect(tmp_path / "a.db").execute("create table t (x, y)").connection.close()
    with tarfile.open(tmp_path / "a.tgz", "w:gz") as archive:
        archive.add(save("x,y\n1,2\n"), "data.csv")
    save(gzip.compress(b"X\n\0\0\0\3\0\4\3\1\0\3\5\0\0\0\0\5UTF-8"), "a.rds")
    save(pickle.dumps({"x": [1]}), "a.pkl")
    for name, said in {"db": "SQLite", "tgz": "tar", "rds": r"\bR\b", "pkl": "pickle"}.items():
        with pytest.raises(DataError, match=said):
            lineal.fit("y ~ x", tmp_path / f"a.{name}")


def test_ordinary_wrappers(save):
    text = b"x,y\n1,3\n2,5\n4,9\n"
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name in (".DS_Store", "__MACOSX/._data.csv"):
            archive.writestr(name, b"\0\1")
        archive.writestr("data.csv", text)
    skippable = b"\x50\x2a\x4d\x18\4\0\0\0abcd"
    for name, content in {
        "a.json": '[\n{"x": 1, "y": 3},\n {"y": 5,\n "x": 2}, {"x": 4, "y": 9}]',
        "a.zip": packed.getvalue(),
        "a.csv.zst": skippable + pa.compress(text, "zstd", asbytes=True),
    }.items():
        assert_allclose(lineal.fit("y ~ x", save(content, name)).coef, [1, 2])


@pytest.mark.parametrize("writer", ["pandas", "polars", "dask", "duckdb", "duckdb csv"])
def test_a_partitioned_folder_is_one_table(writer, tmp_path):
    data = pd.DataFrame({"year": [2019, 2020, 2022] * 4, "shop": ["a b", "c-d"] * 6})
    data["x"] = [i * i % 7 for i in range(12)]
    data["y"] = data.x + 3.0 * data.year + 5 * (data.shop == "c-d")
    folder, keys = tmp_path / "table", ["year", "shop"]
    if writer == "pandas":
        data.to_parquet(folder, partition_cols=keys)
    elif writer == "polars":
        pl.from_pandas(data).write_parquet(folder, partition_by=keys)
    elif writer == "dask":
        dd.from_pandas(data, npartitions=2).to_parquet(folder, partition_on=keys)
    else:
        form = "csv" if "csv" in writer else "parquet"
        duckdb.sql(f"copy data to '{folder}' (format {form}, partition_by (year, shop))")
    (folder / "_SUCCESS").touch()
    (folder / ".part-0.crc").write_bytes(b"\0\1")
    expected = {"Intercept": 0, "x": 1, "year": 3, "shop[c-d]": 5}
    assert lineal.fit("y ~ .", folder).coefficients == pytest.approx(expected, abs=1e-8)


def test_a_partition_value_with_a_slash_is_not_cut_short(tmp_path):
    data = pd.DataFrame({"unit": ["km/h", "km/s"] * 3, "x": [1, 2, 4, 5, 7, 9]})
    data["y"] = data.x + 5.0 * (data.unit == "km/s")
    dd.from_pandas(data, npartitions=1).to_parquet(tmp_path, partition_on=["unit"])
    assert lineal.fit("y ~ x", tmp_path).n == 6
    for formula in ("y ~ .", "y ~ x + unit"):
        assert "one folder, unit=km%2Fh" in complaint(formula, tmp_path)
    for last in "hs":
        (tmp_path / "unit=km" / last).rename(tmp_path / f"unit=km%2F{last}")
    expected = {"Intercept": 0, "x": 1, "unit[km/s]": 5}
    assert lineal.fit("y ~ .", tmp_path).coefficients == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("suffix", ["dta", "sav", "xpt"])
def test_statistical_files(suffix, tmp_path):
    data = pd.DataFrame({"x": [1.0, 2, 4, 5, None, 3, 7], "g": [2.0, 1, 3, 2, 1, 1, 3]})
    data["y"] = 2 * data.x + 10 * data.g
    path, labels = tmp_path / f"survey.{suffix}", {"g": {1: "low", 2: "mid", 3: "high"}}
    if suffix == "xpt":
        pyreadstat.write_xport(data, path)
        expected = {"Intercept": 0, "x": 2, "g": 10}
    else:
        options = {"missing_ranges": {"x": [-9]}} if suffix == "sav" else {}
        coded = data.fillna({"x": -9, "y": 0}) if options else data
        getattr(pyreadstat, f"write_{suffix}")(coded, path, variable_value_labels=labels, **options)
        expected = {"Intercept": 10, "x": 2, "g[mid]": 10, "g[high]": 20}
    fit = lineal.fit("y ~ x + g", path)
    assert fit.n_dropped == 1 and list(fit.terms) == list(expected)
    assert fit.coefficients == pytest.approx(expected, abs=1e-12)
    assert lineal.fit("y ~ x", read(path, rows=3)).n == 3


def test_without_the_extra_the_message_says_how_to_install_it(tmp_path, monkeypatch):
    pyreadstat.write_dta(pd.DataFrame({"x": [1.0]}), path := tmp_path / "a.dta")
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(LinealError, match="pip install.*readstat"):
        lineal.fit("x ~ 1", path)


def test_rows_counts_in_each_file(save, tmp_path):
    for name in ("a.csv", "b.csv"):
        save("x,y\n1,3\n\n2,5\nnot a row\n", name)
    assert lineal.fit("y ~ x", read(tmp_path / "*.csv", rows=2)).n == 4


def test_labels_that_all_start_with_a_hash_are_no_comments(save):
    with warnings.catch_warnings():
        warnings.simplefilter("error", LinealWarning)
        assert lineal.fit("y ~ x", save(lines("id,x,y / #1,1,3 / #2,2,5 / #3,4,9"))).n == 3


def test_a_file_with_no_header_whose_first_row_repeats_a_value(save):
    assert "no header" in complaint("`5` ~ .", save(lines("0,0,5 / 1,2,6 / 3,4,8")))


def test_very_long_lines_between_spaces(save):
    names = " ".join(f"{'column' * 9}{i}" for i in range(3000))
    path = save(f"x y {names}\n" + "".join(f"{x} {2 * x}{' 0' * 3000}\n" for x in (1, 2, 4)))
    assert lineal.fit("y ~ x", path).coef.tolist() == [0, 2]

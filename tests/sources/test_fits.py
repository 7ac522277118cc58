"""Whole fits, from files as people save them and from every kind of source."""

import gzip
import io
import sys

import duckdb
import numpy as np
import polars as pl
import pytest
import xlsxwriter

import lineal


def test_a_late_fraction_is_a_number(save):
    x = [str(i % 7) for i in range(250_000)]
    x[199_999] = "1.5"
    fit = lineal.fit("y ~ x", save("x,y\n" + "".join(f"{v},{1 + 2 * float(v)}\n" for v in x)))
    assert fit.n == 250_000 and fit.rss == 0
    assert fit.coefficients == pytest.approx({"Intercept": 1, "x": 2}, abs=1e-12)


@pytest.mark.parametrize(("first", "dropped"), [(["NA"], 1), ([" 0"], 0), ([""] * 150, 150)])
def test_numbers_are_not_taken_for_text(save, first, dropped):
    rows = [f"{x},1" for x in first] + ["1,6", "2,11", "3,16"]
    fit = lineal.fit("y ~ x", save("\n".join(["x,y", *rows])))
    assert fit.coefficients == pytest.approx({"Intercept": 1, "x": 5})
    assert fit.n_dropped == dropped


def test_a_typo_among_numbers_is_named(save):
    with pytest.raises(lineal.DataError, match=r"data.csv, line 3, column 'x': '12\.\.5'"):
        lineal.fit("y ~ x", save("x,y\n1,6\n12..5,11\n3,16\n4,21\n"))


def test_nan_is_dropped_and_counted(tmp_path):
    frame = pl.DataFrame({"x": [1, 2, float("nan"), 3], "y": [6, 11, 0, 16]}, strict=False)
    frame.write_parquet(tmp_path / "a.parquet")
    fit = lineal.fit("y ~ x", tmp_path / "a.parquet")
    assert fit.n_dropped == 1 and fit.coef == pytest.approx([1, 5])


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    x, g, firm = rng.normal(50, 5, 600), rng.integers(3, size=600), rng.integers(60, size=600)
    y = 1 + 2 * x + g + rng.normal(size=600) * (1 + g)
    frame = pl.DataFrame({"y": y, "x": x, "g": np.array(["a", "b", "c"])[g], "firm": firm})
    return frame.with_columns(x=pl.when(pl.int_range(600) != 7).then("x"))


@pytest.fixture(scope="module")
def expected(table):
    """The coefficients, with HC1 and clustered errors, from their textbook formulas."""
    rows = table.drop_nulls()
    X = np.column_stack([np.ones(rows.height), rows["x"], rows["g"] == "b", rows["g"] == "c"])
    (n, p), inverse = X.shape, np.linalg.pinv(X)
    coef = inverse @ rows["y"].to_numpy()
    scores = inverse * (rows["y"].to_numpy() - X @ coef)
    sums = scores @ (rows["firm"].to_numpy()[:, None] == np.arange(60))
    robust = np.sqrt((scores**2).sum(1) * n / (n - p))
    return coef, robust, np.sqrt((sums**2).sum(1) * 60 / 59 * (n - 1) / (n - p))


def written(frame, path):
    kind = path.suffix[1:]
    if kind == "gz":
        path.write_bytes(gzip.compress(frame.write_csv().encode()))
    elif kind == "xlsx":
        with xlsxwriter.Workbook(path) as book:
            sheet = book.add_worksheet()
            for i, row in enumerate([frame.columns, *frame.rows()]):
                sheet.write_row(i, 0, row)
    else:
        method = {"jsonl": "ndjson", "arrow": "ipc", "arrows": "ipc_stream"}.get(kind, kind)
        getattr(frame, f"write_{method}")(path)
    return path


def in_parts(frame, folder):
    second = written(frame[250:].select(reversed(frame.columns)), folder / "part2.parquet")
    return [written(frame[:250], folder / "part1.csv"), second]


SOURCES = {
    "polars": lambda t, _: t,
    "lazy": lambda t, _: t.lazy(),
    "pandas": lambda t, _: t.to_pandas(),
    "arrow table": lambda t, _: t.to_arrow(),
    "dict": lambda t, _: t.to_dict(as_series=False),
    "list": lambda t, _: list(t.iter_slices(70)),
    "iterator": lambda t, _: t.iter_slices(70),
    "function": lambda t, _: lambda: t.iter_slices(70),
    "duckdb": lambda t, _: duckdb.connect().from_arrow(t.to_arrow()).to_arrow_reader(100),
    "paths": in_parts,
    "glob": lambda t, folder: in_parts(t, folder)[0].with_name("part*"),
    "standard input": lambda t, _: "-",
    **{
        suffix: lambda t, folder, suffix=suffix: written(t, folder / f"data.{suffix}")
        for suffix in ("csv", "csv.gz", "xlsx", "jsonl", "parquet", "arrow", "arrows")
    },
}


@pytest.mark.slow
@pytest.mark.parametrize("source", SOURCES)
def test_every_source_gives_the_same_fit(table, expected, source, tmp_path, monkeypatch):
    coef, *errors = expected
    for vcov, se in zip(("HC1", lineal.Cluster("firm")), errors, strict=True):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(table.write_csv().encode())))
        fit = lineal.fit("y ~ x + g", SOURCES[source](table, tmp_path), vcov=vcov)
        assert (fit.n, fit.n_dropped) == (599, 1)
        np.testing.assert_allclose([fit.coef, fit.se], [coef, se], rtol=1e-9)

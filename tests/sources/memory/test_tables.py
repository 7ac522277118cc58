import datetime as dt
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from lineal.errors import DataError
from lineal.sources import Wanted, is_dask, open_source

FORMS = {
    "polars": lambda f: f,
    "lazy": lambda f: f.lazy(),
    "pandas": lambda f: f.to_pandas(),
    "pandas objects": lambda f: f.to_pandas().astype(object),
    "pandas nullable": lambda f: f.to_pandas().convert_dtypes(),
    "pandas arrow": lambda f: f.to_pandas(use_pyarrow_extension_array=True),
    "arrow": lambda f: f.to_arrow(),
    "arrow batch": lambda f: f.to_arrow().to_batches()[0],
    "arrow reader": lambda f: f.to_arrow().to_reader(max_chunksize=1),
    "lists": lambda f: f.to_dict(as_series=False),
    "series": lambda f: f.to_dict(),
    "arrays": lambda f: {c.name: c.to_numpy() for c in f},
    "structured": lambda f: f.to_pandas().to_records(index=False),
    "records": lambda f: f.to_dicts(),
    "iterator": lambda f: f.iter_slices(1),
    "function": lambda f: lambda: f.iter_slices(3),
    "function of a table": lambda f: f.to_pandas,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_rows(load, frame, form):
    assert load(FORMS[form](frame), "y", ".") == frame.to_dict(as_series=False)
    assert load(FORMS[form](frame), " X") == {" X": [1, 2, 3, 4]}
    with pytest.raises(DataError, match="no column 'yy'.*Did you mean 'y'"):
        load(FORMS[form](frame), "yy")
    with open_source(FORMS[form](frame), Wanted(()), replay=True) as source:
        assert [sum(b.frame.height for b in source.batches()) for _ in range(2)] == [4, 4]


@pytest.mark.parametrize(
    ("values", "dtype", "expected"),
    [
        (np.array([1.5], "f4"), pl.Float32, [1.5]),
        (np.array([1.5], "f2"), pl.Float32, [1.5]),
        (np.array([1.5], ">f8"), pl.Float64, [1.5]),
        (np.ma.array([1, 2], mask=[0, 1]), pl.Int64, [1, None]),
        (np.array(["2020-01-02"], "M8[D]"), pl.Date, [dt.date(2020, 1, 2)]),
        (np.array(["2020-01-02", "NaT"], "M8[s]"), pl.Datetime, [dt.datetime(2020, 1, 2), None]),
        (np.array([2], "m8[h]"), pl.Duration, [dt.timedelta(hours=2)]),
        (range(2), pl.Int64, [0, 1]),
        ([1, 2.5, None, np.nan, Decimal("0.5")], pl.Float64, [1, 2.5, None, None, 0.5]),
        ([2**62 + 1, np.nan], pl.Int64, [2**62 + 1, None]),
        ([True, None], pl.Boolean, [True, None]),
        (["a", np.nan, pd.NA], pl.String, ["a", None, None]),
        ([pd.Timestamp(2020, 1, 2), pd.NaT], pl.Datetime, [dt.datetime(2020, 1, 2), None]),
        ([None], pl.Float64, [None]),
        (3, pl.Int64, [3]),
        ("ab", pl.String, ["ab"]),
        (pl.Series([Decimal("1.5")]), pl.Float64, [1.5]),
        (pd.Series([True, None], dtype="boolean"), pl.Boolean, [True, None]),
        (pd.Series(["a", None], dtype="string[python]"), pl.String, ["a", None]),
        (pd.Categorical([2.0, None, 1.5]), pl.Categorical, ["2", None, "1.5"]),
        (pd.Categorical(["a"], ["b", "a"], ordered=True), pl.Enum(["b", "a"]), ["a"]),
        (pd.cut([1], [0, 2]), pl.Enum(["(0, 2]"]), ["(0, 2]"]),
        (pa.DictionaryArray.from_arrays([1], [9, 3], ordered=True), pl.Enum(["9", "3"]), ["3"]),
        (
            pd.to_datetime(["2020-01-02 01:00+01:00"]),
            pl.Datetime,
            [dt.datetime(2020, 1, 2, tzinfo=dt.UTC)],
        ),
    ],
)
def test_column_types(load, values, dtype, expected):
    assert open_source({"x": values}, Wanted(("x",))).schema == {"x": dtype}
    assert load({"x": values}, "x") == {"x": expected}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"y": [1, 2], "x": [1]}, "'y' has 2 values and 'x' has 1"),
        ({"y": [1, "oops", 3]}, r"'y' holds numbers, but also 'oops' \(str\) at row 2"),
        ({"y": [[1], [2]]}, r"\(list\) at row 1"),
        ({"y": np.ones((2, 2))}, r"shape \(2, 2\)"),
        ({"y": {1, 2}}, "is a set"),
        ({"y": [10**400]}, "too large"),
        (pl.DataFrame({"y": [[1]]}), "type List"),
        (pd.DataFrame([[1, 2]], columns=["y", "y"]), "duplicate"),
        (np.ones((2, 2)), "fit_arrays"),
        ([[1, 2]], "not a table"),
        (None, "cannot be used as data"),
        ([], "no tables"),
        ([{"y": [1]}, {"y": ["a"]}], "holds numbers .from row 1., but text at row 2"),
        ([{"y": [1]}, {"y": [1], "x": [2]}], "table 2 of the data has 'x'"),
        (pl.LazyFrame({"y": ["a"]}).cast(pl.Int64), "query failed"),
    ],
)
def test_bad_data(load, data, message):
    with pytest.raises(DataError, match=message):
        load(data, "y", ".")


def test_unused_columns_do_not_matter(load):
    assert load(pd.DataFrame({"y": [1], "junk": [object()], 3: [4]}), "y", "3") == {
        "y": [1],
        "3": [4],
    }


def test_labels_may_mix_numbers_and_text(load):
    assert load({"g": [1.0, "a", None]}, "g", labels="g") == {"g": ["1", "a", None]}
    tables = [{"g": [2**62 + 1]}, {"g": [0.5]}, {"g": ["a"]}]
    assert load(tables, "g", labels="g") == {"g": [2**62 + 1, 0.5, "a"]}


def test_a_large_frame_is_sliced_without_a_copy():
    y = np.arange(1_200_000.0)
    with open_source(pd.DataFrame({"y": y}, copy=False), Wanted(("y",))) as source:
        first, second = source.batches()
    assert source.n_rows == len(y) == second.start + second.frame.height
    assert all(np.shares_memory(b.frame["y"].to_numpy(), y) for b in (first, second))
    assert second.locate(0) == f"row {second.start + 1}"


def test_tiny_tables_are_joined_even_from_a_reused_buffer():
    def tables():
        buffer = np.empty(2)
        for i in range(50):
            buffer[:] = i
            yield {"y": buffer, "g": [np.nan] * 2 if i < 3 else ["a"] * 2}

    with open_source(tables(), Wanted(("y", "g"))) as source:
        assert source.schema == {"y": pl.Float64, "g": pl.String}
        (batch,) = source.batches()
    assert batch.frame.rows() == [(i // 2, None if i < 6 else "a") for i in range(100)]
    assert batch.locate(99) == "row 100"


def test_a_pass_that_stops_early_loses_no_rows():
    tables = ({"y": np.full(60_000, i)} for i in range(4))
    with open_source(tables, Wanted(("y",)), replay=True) as source:
        next(source.batches())
        for _ in range(2):
            assert sum(b.frame["y"].sum() for b in source.batches()) == 6 * 60_000


@pytest.mark.parametrize("second", [[1, 3], [1]])
def test_a_function_whose_rows_change(second):
    results = iter([[1, 2], [2, 1], second])
    with open_source(lambda: {"y": next(results)}, Wanted(("y",))) as source:
        list(source.batches())
        list(source.batches())
        with pytest.raises(DataError, match="changed between passes"):
            list(source.batches())


def test_duckdb_record_batches(load):
    duckdb = pytest.importorskip("duckdb")
    query = "select range as x, range * 0.5 as y from range(5) where range < {}"
    expected = {"y": [0, 0.5, 1], "x": [0, 1, 2]}
    assert load(duckdb.sql(query.format(3)).to_arrow_reader(2), "y", "x") == expected
    assert load(duckdb.sql(query.format(3)), "y", "x") == expected
    assert load(duckdb.sql(query.format(0)).to_arrow_reader(2), "y") == {"y": []}


@pytest.mark.slow
def test_pandas_needs_no_pyarrow():
    script = """
import sys
sys.modules["pyarrow"] = None
import pandas as pd
from lineal.sources import Wanted, open_source
table = pd.DataFrame({"g": ["a", None], "k": pd.Categorical(["u", "v"]), "y": [1.5, 2]})
print(next(open_source(table, Wanted((), True)).batches()).frame.rows())
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.strip() == "[('a', 'u', 1.5), (None, 'v', 2.0)]", done.stderr


def test_is_dask(frame):
    dd = pytest.importorskip("dask.dataframe")
    assert is_dask(dd.from_pandas(frame.to_pandas(), npartitions=1))
    assert not is_dask(frame.to_pandas())

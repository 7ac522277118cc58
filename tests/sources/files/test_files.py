import bz2
import gzip
import io
import lzma
import os
import sys
import tempfile
import threading
import zipfile

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from lineal.errors import DataError, LinealWarning, OptionError, UnavailableError
from lineal.sources import Wanted, open_source, read


def written(frame, method):
    out = io.BytesIO()
    getattr(frame, method)(out)
    return out.getvalue()


def zipped(data):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr("inner.csv", data)
    return out.getvalue()


FORMS = {
    "a.csv": lambda f: written(f, "write_csv"),
    "a.csv.gz": lambda f: gzip.compress(written(f, "write_csv")),
    "a.csv.bz2": lambda f: bz2.compress(written(f, "write_csv")),
    "a.csv.xz": lambda f: lzma.compress(written(f, "write_csv")),
    "a.csv.zst": lambda f: pa.compress(written(f, "write_csv"), "zstd", asbytes=True),
    "a.zip": lambda f: zipped(written(f, "write_csv")),
    "a.jsonl": lambda f: written(f, "write_ndjson"),
    "a.jsonl.gz": lambda f: gzip.compress(written(f, "write_ndjson")),
    "a[1].parquet": lambda f: written(f, "write_parquet"),
    "a.arrow": lambda f: written(f, "write_ipc"),
    "a.arrows": lambda f: written(f, "write_ipc_stream"),
    "a.xlsx": lambda f: written(f, "write_excel"),
}


def pipe_in(monkeypatch, data):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))


@pytest.mark.parametrize("name", FORMS)
def test_every_format_gives_the_same_rows(load, save, frame, monkeypatch, name):
    expected = frame.to_dict(as_series=False)
    assert load(save(FORMS[name](frame), name), "y", ".") == expected
    if name != "a.zip":
        pipe_in(monkeypatch, FORMS[name](frame))
        assert load("-", "y", ".") == expected


@pytest.mark.parametrize("name", [name for name in FORMS if name != "a.csv"])
def test_truncated_files(load, save, frame, name):
    data = FORMS[name](frame)
    with pytest.raises(DataError, match="truncated|line 3 is not one whole JSON"):
        load(save(data[: len(data) * 2 // 3], name), "y")


def test_globs_are_in_natural_order_and_columns_in_any(load, save, tmp_path):
    save("X,y\n3,30\n", "part10.csv")
    save("y,x\n10,1\n", "part1.csv")
    save("y;x\n20;\n", "part2.csv")
    save("y,x\n", "part0.csv")
    assert load(tmp_path / "part*.csv", "y", ".") == {"y": [10, 20, 30], "x": [1, None, 3]}


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("y,x\n1,a\n", r"'x' holds numbers \(from .*a.csv, line 2\), but text at .*b.csv, line 2"),
        ("y,x,z\n1,2,3\n", "b.csv has 'z', but .*a.csv does not"),
        ("x,z\n1,2\n", "no column 'y' in .*b.csv"),
    ],
)
def test_files_that_disagree(load, save, second, message):
    with pytest.raises(DataError, match=message):
        load([save("y,x\n1,2\n", "a.csv"), save(second, "b.csv")], "y", ".")


def test_paths_that_lead_nowhere(load, save, tmp_path):
    save("y\n1\n", "sales.csv")
    for path, message in [
        (tmp_path / "sale.csv", "no file.*Did you mean 'sales.csv'"),
        (tmp_path / "*.tsv", "No file matches"),
        ("https://example.invalid/a.csv", "local files only"),
    ]:
        with pytest.raises(DataError, match=message):
            load(path, "y")


def test_a_file_that_changes_between_passes(save):
    with open_source(save("y\n1\n"), Wanted(("y",))) as source:
        assert len(list(source.batches())) == len(list(source.batches())) == 1
        save("y\n1\n2\n")
        with pytest.raises(DataError, match="data.csv changed"):
            list(source.batches())


def test_standard_input_is_replayed_only_on_request(monkeypatch):
    pipe_in(monkeypatch, b"y\n1\n\n2\n")
    with open_source("-", Wanted(("y",)), replay=True) as source:
        for _ in range(2):
            (batch,) = source.batches()
            assert batch.frame["y"].to_list() == [1, 2]
            assert batch.locate(1) == "standard input, line 4"
    pipe_in(monkeypatch, b"y\n1\n")
    with open_source("-", Wanted(("y",))) as source:
        assert not source.replayable
        list(source.batches())
        with pytest.raises(DataError, match="only once"):
            list(source.batches())


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="needs /dev/fd")
def test_a_pipe_named_by_path(load):
    out, into = os.pipe()
    os.write(into, b"y\n1\n2\n")
    os.close(into)
    assert load(f"/dev/fd/{out}", "y") == {"y": [1, 2]}
    os.close(out)


def test_an_interrupt_leaves_no_file_or_thread(save, frame, tmp_path, monkeypatch, small_blocks):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setattr("lineal.sources.stream.batch_rows", lambda width: 150)
    pipe_in(monkeypatch, written(pl.concat([frame] * 100), "write_parquet"))
    for data in ("-", save("y\n" + "1\n" * 2000)):
        with pytest.raises(KeyboardInterrupt), open_source(data, Wanted(("y",)), replay=True) as s:
            batches = s.batches()
            next(batches)
            raise KeyboardInterrupt
        assert list(scratch.iterdir()) == []
        assert not any("lineal-read" in thread.name for thread in threading.enumerate())


def test_a_total_row_is_warned_of_once(save, load):
    path = save("g,y,x\na,1.5,10\nb,2.5,30\nc,4,20\nTotal,8,60\n")
    with pytest.warns(LinealWarning, match="line 5.*total") as caught:  # noqa: SIM117
        with open_source(path, Wanted(("y", "x"))) as source:
            assert [sum(b.frame.height for b in source.batches()) for _ in range(2)] == [4, 4]
    assert len(caught) == 1
    assert load(save("x,y\n1,6\n2,11\n3,16\n"), "x", "y")["x"] == [1, 2, 3]


@pytest.mark.parametrize("method", ["to_parquet", "to_feather"])
def test_ordered_categories_keep_their_order(tmp_path, method):
    table = pd.DataFrame({"g": pd.Categorical(["hi", "lo"], ["lo", "mid", "hi"], ordered=True)})
    getattr(table.set_axis([5, 1]).iloc[[1, 0, 1]], method)(tmp_path / "data")
    with open_source(tmp_path / "data", Wanted((), everything=True)) as source:
        assert source.schema == {"g": pl.Enum(["lo", "mid", "hi"])}


def test_json_lines(load, save, small_blocks):
    text = '{"y": 1}\n\n{"y": NaN}\n{"y": "2.5"}\n{}\n' * 10
    assert load(save(text, "a.jsonl"), "y") == {"y": [1, None, 2.5, None] * 10}
    with pytest.raises(DataError, match="line 51, column 'y': 'oops'"):
        load(save(text + '{"y": "oops"}\n', "a.jsonl"), "y")
    with pytest.raises(DataError, match="has the key 'x' only after line"):
        load(save(text + '{"y": 1, "x": 2}\n', "a.jsonl"), "y", ".")


def test_a_missing_optional_package(load, save, frame, monkeypatch):
    path = save(FORMS["a.csv.zst"](frame), "a.csv.zst")
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(UnavailableError, match="a.csv.zst.*pip install pyarrow"):
        load(path, "y")


@pytest.mark.parametrize(
    "options",
    [
        *({"format": "xml"}, {"sheet": 0}, {"encoding": "klingon"}, {"encoding": "hex"}),
        *({"separator": "ab"}, {"decimal": ";"}, {"date_order": "dm"}, {"header": -1}),
        *({"names": "ab"}, {"na": [1]}, {"text": 3}),
    ],
)
def test_bad_options(options):
    with pytest.raises(OptionError, match=next(iter(options)) + "= in lineal.read"):
        read("a.csv", **options)


def test_an_option_that_does_not_apply(load, save):
    with pytest.raises(OptionError, match="sheet=.*does not apply"):
        load(read(save("y\n1\n"), sheet="Data"), "y")

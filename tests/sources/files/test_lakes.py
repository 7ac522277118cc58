"""A Delta or Iceberg table's folder gives its current rows."""

import datetime as dt
import json
import shutil
import sys
from decimal import Decimal

import polars as pl
import pytest
from databases.optional import needed

import lineal
from lineal import DataError
from lineal.cli import main
from lineal.sources import Wanted, open_source

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*did not match any records")]
LABELS = ["1.1", "1.10", "a/b 5%", None]


def rows(start, stop, slope=2):
    x = list(range(start, stop))
    return pl.DataFrame(
        {"x": x, "y": [1.0 + slope * i for i in x], "g": [LABELS[i % 4] for i in x]}
    )


class Delta:
    def __init__(self, parent, frame, by=None):
        self.library = needed("deltalake")
        self.folder = parent / "sales"
        self.library.write_deltalake(self.folder, frame.to_arrow(), partition_by=by)

    def append(self, frame):
        self.library.write_deltalake(
            self.folder, frame.to_arrow(), mode="append", schema_mode="merge"
        )

    def overwrite(self, frame):
        self.library.write_deltalake(self.folder, frame.to_arrow(), mode="overwrite")

    def delete(self, condition):
        self.library.DeltaTable(self.folder).delete(condition)


class Iceberg:
    def __init__(self, parent, frame, by=None):
        catalogs = needed("pyiceberg.catalog.sql")
        catalog = catalogs.SqlCatalog("test", uri="sqlite://", warehouse=f"file://{parent}")
        catalog.create_namespace("shop")
        self.folder = parent / "sales"
        self.table = catalog.create_table(
            "shop.sales", frame.to_arrow().schema, location=f"file://{self.folder}"
        )
        if by:
            with self.table.update_spec() as change:
                change.add_identity(by)
        self.append(frame)

    def append(self, frame):
        with self.table.update_schema() as change:
            change.union_by_name(frame.to_arrow().schema)
        self.table.append(frame.to_arrow())

    def overwrite(self, frame):
        self.table.overwrite(frame.to_arrow())

    def delete(self, condition):
        self.table.delete(condition)


@pytest.fixture(params=[Delta, Iceberg])
def make(request, tmp_path):
    return lambda frame, by=None: request.param(tmp_path, frame, by)


def held(load, data):
    return pl.DataFrame(load(data, ".")).sort("x").to_dict(as_series=False)


@pytest.mark.parametrize("by", [None, "g"])
def test_overwritten_and_deleted_rows_are_gone(make, by, load):
    table = make(rows(0, 12, slope=-7), by)
    table.overwrite(rows(0, 8))
    table.append(rows(8, 20))
    table.delete("x >= 15")
    assert held(load, table.folder) == rows(0, 15).to_dict(as_series=False)
    assert lineal.fit("y ~ x", table.folder).equation == "y = 1 + 2·x"
    table.delete("x >= 0")
    with pytest.raises(DataError, match="no rows at all"):
        lineal.fit("y ~ x", table.folder)


def test_a_column_that_was_added_is_missing_in_older_rows(make, load):
    table = make(rows(0, 3))
    table.append(rows(3, 5).with_columns(z=pl.col("x") / 2))
    assert held(load, table.folder)["z"] == [None, None, None, 1.5, 2]


def test_icebergs_columns_are_known_by_id_and_not_by_name(tmp_path, load):
    table = Iceberg(tmp_path, rows(0, 3))
    with table.table.update_schema() as change:
        change.rename_column("y", "price").delete_column("g")
    with table.table.update_schema() as change:
        change.add_column("y", needed("pyiceberg.types").DoubleType())
    assert held(load, table.folder) == {"x": [0, 1, 2], "price": [1, 3, 5], "y": [None] * 3}


def test_types_and_an_unused_column_that_no_model_could_use(make, load):
    values = {
        "d": [dt.date(2020, 3, 4)],
        "t": [dt.datetime(2020, 3, 4, tzinfo=dt.UTC)],
        "b": [True],
    }
    table = make(pl.DataFrame(values | {"m": [Decimal("0.3")], "nested": [[1, 2]]}))
    assert load(table.folder, "d", "t", "b", "m") == values | {"m": [0.3]}


def test_every_pass_sees_one_snapshot_in_one_order(make, load):
    table = make(rows(0, 8), "g")
    for start in (8, 16, 24):
        table.append(rows(start, start + 8))
    before = load(table.folder, "x")["x"]
    assert load(table.folder, "x", "g")["x"] == before
    with open_source(table.folder, Wanted(("x",))) as source:
        for _ in range(3):
            assert [x for batch in source.batches() for x in batch.frame["x"]] == before
            table.overwrite(rows(100, 104))
    assert sorted(load(table.folder, "x")["x"]) == [100, 101, 102, 103]


def test_it_works_as_other_data_does(make, monkeypatch, capsys):
    frame = rows(0, 40).with_columns(pl.col("y") + pl.col("x").sin(), k=pl.col("x") % 2 * 1.0)
    table = make(frame)
    monkeypatch.chdir(table.folder.parent)
    expected = lineal.fit("y ~ x + g", frame, vcov="HC1")
    assert lineal.fit("y ~ x + g", lineal.read("sales/"), vcov="HC1").se == pytest.approx(
        expected.se
    )
    assert lineal.fit("y ~ x", lineal.read("sales", rows=5)).n == 5
    assert lineal.columns("sales")["name"].to_list() == frame.columns
    assert lineal.fit_groups("y ~ x", "sales", by="k").table()["k"].dtype == pl.Float64
    flags = ["--y", "y", "--save", "model.json", "--report", "report.html", "--json"]
    assert main(["fit", "sales", *flags]) == 0
    assert json.loads(capsys.readouterr().out)["n"] == 30
    assert main(["predict", "model.json", "sales", "-o", "out.csv"]) == 0
    assert pl.read_csv("out.csv").height == 40
    with pytest.raises(lineal.OptionError, match=r"na= in lineal\.read does not apply"):
        lineal.fit("y ~ x", lineal.read("sales", na="-999"))
    with pytest.raises(DataError, match="is read alone"):
        lineal.fit("y ~ x", ["sales", "out.csv"])


@pytest.mark.parametrize("name", ["a b", "é 5%", "a[1]", "year=2020"])
@pytest.mark.parametrize("system", [Delta, Iceberg])
def test_an_odd_path(system, name, tmp_path):
    if system is Delta and "=" in name and pl.__version__.startswith("1."):
        pytest.skip("Polars 1 takes the folder for a partition, and refuses the table")
    parent = tmp_path / name
    if system is Delta:  # Its writer takes fewer paths than its reader.
        Delta(tmp_path / "plain", rows(0, 9), "g").folder.parent.rename(parent)
    else:
        Iceberg(parent, rows(0, 9), "g")
    assert lineal.fit("y ~ x", parent / "sales").n == 9


def rewrite_first_commit(table, change):
    """Give a Delta table a feature that its library reads, but does not write."""
    log = table.folder / "_delta_log" / f"{0:020}.json"
    actions = dict(json.loads(line).popitem() for line in log.read_text().splitlines())
    change(actions)
    log.write_text("\n".join(json.dumps({name: each}) for name, each in actions.items()))


def test_the_rows_in_a_deletion_vector_are_gone(tmp_path, load):
    def delete(actions):
        features = {"readerFeatures": ["deletionVectors"], "writerFeatures": ["deletionVectors"]}
        actions["protocol"] = {"minReaderVersion": 3, "minWriterVersion": 7, **features}
        actions["add"]["deletionVector"] = {
            "storageType": "i",
            "pathOrInlineDv": "^Bg9^0rr910000000000iXQKl0rr91000f55c8Xg0@@D72lkbi5=-{L",
            "sizeInBytes": 44,
            "cardinality": 6,
        }

    table = Delta(tmp_path, rows(0, 30))
    rewrite_first_commit(table, delete)
    assert set(range(30)) - set(load(table.folder, "x")["x"]) == {3, 4, 7, 11, 18, 29}


def test_delta_columns_that_were_renamed_are_not_read_by_their_old_names(tmp_path):
    def swap_names(actions):
        schema = json.loads(actions["metaData"]["schemaString"])
        for i, (field, name) in enumerate(zip(schema["fields"], "yxg", strict=True), 1):
            mapping = {"id": i, "physicalName": field["name"]}
            field["metadata"] = {f"delta.columnMapping.{key}": mapping[key] for key in mapping}
            field["name"] = name
        actions["metaData"]["schemaString"] = json.dumps(schema)
        actions["metaData"]["configuration"] = {"delta.columnMapping.mode": "name"}
        actions["protocol"] = {"minReaderVersion": 2, "minWriterVersion": 5}

    table = Delta(tmp_path, rows(0, 9).cast({"x": pl.Float64}))
    rewrite_first_commit(table, swap_names)
    with pytest.raises(DataError, match="column mapping"):
        lineal.fit("y ~ x", table.folder)


def test_a_lost_file_gives_no_fit_on_the_others(make):
    table = make(rows(0, 12), "g")
    max(table.folder.rglob("*.parquet")).unlink()
    with pytest.raises(DataError, match="sales cannot be read as an? (Delta Lake|Iceberg) table"):
        lineal.fit("y ~ x", table.folder)


@pytest.mark.parametrize("log", ["_delta_log/0.json", "metadata/v1.metadata.json"])
def test_a_missing_extra_is_named(log, tmp_path, monkeypatch):
    (tmp_path / log).parent.mkdir()
    (tmp_path / log).write_text("{}")
    for module in ("deltalake", "pyiceberg.table"):
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(lineal.UnavailableError, match=r"pip install 'lineal\[lake\]'"):
        lineal.fit("y ~ x", tmp_path)


def test_icebergs_versions_are_ordered_as_numbers(tmp_path):
    table = Iceberg(tmp_path, rows(0, 4))
    table.append(rows(4, 9))
    for number, file in enumerate(sorted(table.folder.glob("metadata/*.json")), 8):
        file.rename(file.with_name(f"v{number}.metadata.json"))
    assert lineal.fit("y ~ x", table.folder).n == 9
    assert lineal.fit("y ~ x", table.folder / "metadata" / "v9.metadata.json").n == 4


@pytest.mark.parametrize("rival", ["00001-0a1b2c3d-4e5f", "unnumbered", "made again"])
def test_an_ambiguous_iceberg_folder_is_refused_with_advice_that_works(rival, tmp_path):
    table = Iceberg(tmp_path, rows(0, 4))
    if rival == "made again":
        table.append(rows(4, 9))
        table = Iceberg(tmp_path, rows(0, 4))
    else:
        first = min(table.folder.glob("metadata/*.json"))
        shutil.copy(first, first.with_name(f"{rival}.metadata.json"))
    with pytest.raises(DataError, match=r"ambiguous.*metadata\.json.*give that file"):
        lineal.fit("y ~ x", table.folder)
    assert lineal.fit("y ~ x", table.table.metadata_location.removeprefix("file://")).n == 4


def test_an_iceberg_table_that_was_moved(tmp_path):
    moved = Iceberg(tmp_path, rows(0, 4)).folder.rename(tmp_path / "moved")
    with pytest.raises(DataError, match="or was moved"):
        lineal.fit("y ~ x", moved)

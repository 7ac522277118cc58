import datetime as dt
from pathlib import Path

import pytest
import xlsxwriter

from lineal.errors import DataError, LinealWarning
from lineal.sources import read


@pytest.fixture
def book(tmp_path):
    """Writes sheets of rows, starting in the second column, and returns the path."""

    def book(**sheets):
        path = tmp_path / "book.xlsx"
        with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as workbook:
            for name, rows in sheets.items():
                sheet = workbook.add_worksheet(name)
                for i, row in enumerate(rows):
                    sheet.write_row(i, 1, row)
                    if "#DIV/0!" in row:
                        sheet.write_formula(i, 1 + row.index("#DIV/0!"), "=1/0", None, "#DIV/0!")
        return path

    return book


def test_a_messy_sheet(load, book):
    day = dt.date(2020, 3, 4)
    rows = [
        [],
        ["Report"],
        [" Y ", "day", "ok", "g"],
        [0.1234567890123456, day, True, "a"],
        [],
        [" 2.5", "2020-03-04", False, "None"],
        ["#DIV/0!", day, True, 7],
        [1e-12, None, None, "b"],
    ]
    assert load(book(Empty=[], Notes=[["Read me"]], Data=rows), "y", ".") == {
        "y": [0.1234567890123456, 2.5, None, 1e-12],
        "day": [day, day, day, None],
        "ok": [True, False, True, None],
        "g": ["a", "None", "7", "b"],
    }


def test_real_numbers_are_never_reread_by_the_style_of_typed_ones(load, book):
    path = book(Data=[["y", "x", "z"], [1.234, "2,5", "1.234"], [2.345, 1.234, "7"]])
    expected = {"y": [1.234, 2.345], "x": [2.5, 1.234], "z": [1234, 7]}
    assert load(path, "y", ".") == load(read(path, decimal=","), "y", ".") == expected


def test_choosing_a_sheet(load, book):
    path = book(Jan=[["y"], [1]], Feb=[["y"], [2]])
    with pytest.raises(DataError, match="several sheets.*'Jan', 'Feb'.*sheet= in lineal.read"):
        load(path, "y")
    for sheet in ("Feb", "feb", 2, "2"):
        assert load(read(path, sheet=sheet), "y") == {"y": [2]}
    with pytest.raises(DataError, match="no sheet 'Febr'. Did you mean 'Feb'"):
        load(read(path, sheet="Febr"), "y")


def test_a_typo_names_the_sheet_and_row(load, book):
    with pytest.raises(DataError, match="sheet 'Data', row 5, column 'y': '12..5'"):
        load(book(Data=[[], ["y"], [1], [], ["12..5"], [2]]), "y")


def test_a_column_with_no_name(load, book):
    with pytest.warns(LinealWarning, match="has values but no name"):
        assert load(book(Data=[["y", "x"], [1, 2, None, "check"]]), "y", ".") == {
            "y": [1],
            "x": [2],
        }


def test_no_header_and_no_rows(load, book):
    assert load(read(book(Data=[[1, 2], [3, 4]]), names=["y", "x"]), "x") == {"x": [2, 4]}
    assert load(book(Data=[["y", "x"]]), "x") == {"x": []}
    with pytest.raises(DataError, match="is empty"):
        load(book(Data=[]), "x")


def test_a_row_of_error_cells_is_a_row(load, book, monkeypatch):
    monkeypatch.setattr("lineal.sources.files.excel.find_spec", lambda package: None)
    rows = [[], ["y", "x"], [1, 2], ["#DIV/0!"], [], [3, 4], [None, "#DIV/0!"]]
    path = book(Other=[["#DIV/0!"]] * 9, Data=rows)
    assert load(path, "y", "x") == {"y": [1, None, 3, None], "x": [2, None, 4, None]}


@pytest.mark.parametrize("name", ["sales.xls", "sales.ods"])
def test_other_kinds_of_workbook(load, name):
    assert load(Path(__file__).with_name(name), "y", ".") == {
        "y": [0.1234567890123456, None, -2.5],
        "day": [dt.date(2020, 3, day) for day in (4, 5, 6)],
        "ok": [True, False, True],
        "g": ["a", "Köln", "a"],
    }

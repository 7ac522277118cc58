import datetime as dt

import openpyxl
import pytest

import lineal


def test_a_row_for_each_column_and_the_layout_that_was_taken(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text(
        "Sales, 2020\n\nday;shop;price\n24.03.2020;b;1,5\n25.03.2020;a;\n26.03.2020;b;4\n"
    )
    found = lineal.columns(path)
    assert found.select("name", "kind", "missing", "values").rows() == [
        ("day", "date", 0, "2020-03-24 to 2020-03-26"),
        ("shop", "category", 0, "2 levels: a, b"),
        ("price", "number", 1, "1.5 to 4"),
    ]
    assert found.select("rows", "header", "separator").row(0) == (3, 3, ";")


def test_a_workbook_names_its_sheet(tmp_path):
    book = openpyxl.Workbook()
    book.active.title = "Prices"
    for row in [("t", "y"), (dt.datetime(2020, 1, 1, 5), 1), (dt.datetime(2020, 1, 2, 6), 2)]:
        book.active.append(row)
    book.save(path := tmp_path / "a.xlsx")
    found = lineal.columns(path)
    assert found.select("kind", "sheet").rows() == [("datetime", "Prices"), ("number", "Prices")]


def test_a_faulty_column_does_not_hide_the_others(tmp_path):
    (path := tmp_path / "a.csv").write_text("x,y\n1,2\n2,oops\n3,4\n4,5\n")
    with pytest.warns(lineal.LinealWarning, match="line 3.*oops"):
        assert lineal.columns(path)["kind"].to_list() == ["number", "refused"]

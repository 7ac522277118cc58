"""The one aligner of text tables."""

import lineal
from lineal.text.grid import Grid


def test_cells_are_measured_as_a_terminal_shows_them():
    rows = [("東京", "1", "-1.5*"), ("a\nb", "100", "(10.25)"), ("Paris", "", "Yes")]
    assert Grid.of_rows(rows, ["left", "right"]).lines() == [
        "東京     1    -1.5*",
        "a\\nb   100   (10.25)",
        "Paris          Yes",
    ]


def test_a_cell_wider_than_its_column_moves_only_its_own_row():
    grid = Grid.of_rows([("a", "1"), ("long name", "22")], ["left", "right"])
    assert grid.widths() == [9, 2]
    assert grid.lines(widths=[3, 2], gap=1) == ["a    1", "long name 22"]


def test_the_equations_of_many_fits_line_up():
    data = {"g": ["Paris", "Paris", "東京", "東京"], "y": [1, 3, 4, 6]}
    _, *lines = repr(lineal.fit_groups("y ~ 1", data, "g")).splitlines()
    assert lines == ["  Paris  y = 2", "  東京   y = 5"]

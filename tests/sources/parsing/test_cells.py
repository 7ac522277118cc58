import datetime as dt

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lineal.errors import DataError, LinealWarning
from lineal.sources import Wanted, open_source, read


@pytest.fixture
def column(load, save):
    """Reads these cells as column x of a file."""

    def column(cells, separator="\t", known=None, **options):
        text = f"x{separator}n\n" + "".join(f'"{cell}"{separator}z\n' for cell in cells)
        return load(read(save(text), **options), "x", **({known: "x"} if known else {}))["x"]

    return column


def test_a_fraction_in_row_200_000(save, batches_of):
    path = save("y,x\n" + "1000,2000\n" * 199_999 + "1.5,2\n" + "1,2\n" * 5)
    with batches_of(100_000), open_source(path, Wanted(("y", "x"))) as source:
        batches = list(source.batches())
    assert [(b.start, b.frame.height) for b in batches] == [
        (0, 100_000),
        (100_000, 100_000),
        (200_000, 5),
    ]
    assert batches[1].frame["y"][-1] == 1.5
    assert batches[1].locate(99_999) == f"{path}, line 200001"
    assert batches[-1].progress == 1


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "NA", " 2", "n/a", "-", ".", "None", "#DIV/0!", ""], [1, None, 2, *[None] * 6]),
        (["1,234", "2.5"], [1234, 2.5]),
        (["1,234", "2,5"], [1.234, 2.5]),
        (["1.234", "2,5"], [1234, 2.5]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["1,234,567", "1,234", "12,34,567"], [1234567, 1234, 1234567]),
        (["0,123", "1,5e3"], [0.123, 1500]),
        (["1'234.5", "1\u202f234.5"], [1234.5, 1234.5]),
        (["$5", "-$5", "$-5", "($5.00)", "$(5)", "−5", "5-", "+5"], [5, *[-5] * 6, 5]),
        (["1,50 €", "2 €"], [1.5, 2]),
        (["12.5%", "0", "3 %"], [12.5, 0, 3]),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["None", "Low", "-", "Na", "NA"], ["None", "Low", "-", "Na", None]),
        (["1", "a", "b"], ["1", "a", "b"]),
        (["1.2.3", "1.2.4"], ["1.2.3", "1.2.4"]),
    ],
)
def test_spellings(column, cells, values):
    assert column(cells) == values


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "12..5", "3"], r"line 3, column 'x': '12\.\.5' is not a number.*C\(x\).*text="),
        (["1O", "2", "3"], "line 2, column 'x': '1O' is not a number"),
        (["1", "1,23,4"], "'1,23,4' is not a number"),
        (["1", "(2", "3"], "not a number"),
        (["1", "--2", "3"], "not a number"),
        (["5", "1,234"], "line 3.*'1,234' is ambiguous.*1234 or 1.234.*decimal='.' in lineal.read"),
        (["1.5", "2.5", "3,5"], "'3,5' is not a number with '.'.*decimal="),
        (["12%", "0.12"], "'0.12' is not in the unit"),
        (["$1", "€1"], "'€1' is not in the unit"),
        (
            ["03/04/2020"],
            "'03/04/2020' is ambiguous.*03 April.*04 March.*date_order= in lineal.read",
        ),
        (["20-03-15"], "ambiguous.*'ymd'"),
        (["2020-01-01", "2020-02-30", "2020-03-01"], "line 3.*'2020-02-30' is not a date"),
        (["13/04/2020", "14/04/2020", "04/15/2020"], "'04/15/2020' is not a date"),
    ],
)
def test_mistakes_and_ambiguities(column, cells, message):
    with pytest.raises(DataError, match=message):
        column(cells)


def test_the_decimal_mark_comes_from_an_option_or_another_column(column, load, save):
    assert column(["1,234"], decimal=".") == [1234]
    assert column(["1,234", "1.234"], decimal=",") == [1.234, 1234]
    with pytest.raises(DataError, match="'1.234' is ambiguous"):
        column(["1.234"], ";")
    with pytest.raises(DataError, match="'1.5' is not a number with ','"):
        column(["1.5"], decimal=",")
    assert load(save("x;z\n1.234;0,5\n"), "x") == {"x": [1234]}
    assert load(save('x,z\n"1,234",0.5\n'), "x") == {"x": [1234]}
    with pytest.raises(DataError, match="ambiguous"):
        load(save('x,z\n1.234,"1,2"\n'), "x")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("early", "late", "separator", "value"),
    [
        ("1", "1.5", ",", 1.5),
        ("1", "NA", ",", None),
        ("1", "2 ", ",", 2),
        ("1.5", "1,234", ",", 1234),
        ("1", "1,5", ";", 1.5),
        ("1,5", "1.234", ";", 1234),
        ("", "7", ",", 7),
        ("NA", "word", ",", "word"),
        ("nan", "word", ",", "word"),
        ("None", "word", ",", "word"),
        ("", "2020-01-02", ",", dt.date(2020, 1, 2)),
        ("13/01/2020", "02/01/2020", ",", dt.date(2020, 1, 2)),
    ],
)
def test_late_cells_that_fit(column, small_blocks, early, late, separator, value):
    values = column([early] * 150 + [late], separator)
    assert (len(values), values[-1]) == (151, value)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("early", "late", "separator"),
    [
        ("1", "1,234", ","),
        ("1", "1.234", ";"),
        ("1", "12..5", ","),
        ("1", "word", ","),
        ("1", "5%", ","),
        ("5%", "1", ","),
        ("1.234", "1,5", "\t"),
        ("1,5", "1.5", ";"),
        ("true", "maybe", ","),
        ("13/01/2020", "01/13/2020", ","),
        ("2020-01-02", "2020-01-02 03:04:05", ","),
    ],
)
def test_late_cells_that_do_not(column, small_blocks, early, late, separator):
    with pytest.raises(DataError, match=f"data.csv, line 152, column 'x': '{late}'"):
        column([early] * 150 + [late, early], separator)


@pytest.mark.parametrize(("early", "count"), [("pending", 30), ("None", 200)])
def test_a_column_that_starts_as_text_but_is_mostly_numbers(column, small_blocks, early, count):
    with pytest.raises(DataError, match=rf"line \d+, column 'x': '{early}' is not a number"):
        column([early] * count + ["1.5"] * 100)


def test_text_where_numbers_are_needed(column):
    with pytest.raises(DataError, match="line 2, column 'x': 'a' is not a number"):
        column(["a", "b", "1"], known="numbers")


@pytest.mark.slow
@pytest.mark.parametrize(
    "cell",
    [
        *("2020-03-24", "2020/3/24", "24/03/2020", "3/24/2020", "24.03.2020", "3/24/20"),
        *("24 Mar 2020", "24-Mar-20", "March 24, 2020", "Tue, 24th March 2020", "24-03-2020"),
    ],
)
def test_dates(column, cell):
    assert column([cell, "NA"]) == [dt.date(2020, 3, 24), None]


@pytest.mark.parametrize(
    "cell",
    [
        *("2020-03-24 13:05:00", "2020-03-24T13:05:00", "2020-03-24T13:05:00.000Z"),
        *("2020-03-24T18:35:00+05:30", "2020-03-24 09:35-0330", "3/24/2020 1:05 PM"),
    ],
)
def test_times(column, cell):
    (time,) = column([cell])
    assert time == dt.datetime(2020, 3, 24, 13, 5, tzinfo=time.tzinfo and dt.UTC)


def test_the_date_order_option(column):
    assert column(["03/04/2020"], date_order="dmy") == [dt.date(2020, 4, 3)]
    assert column(["03/04/2020", "2020-05-06"], date_order="mdy") == [
        dt.date(2020, 3, 4),
        dt.date(2020, 5, 6),
    ]
    assert column(["20-03-15"], date_order="ymd") == [dt.date(2020, 3, 15)]
    assert column(["03.04.2020"]) == [dt.date(2020, 4, 3)]


def test_labels_stay_apart_or_together_as_written(column):
    ids = [1234567890123456789, 1234567890123456788]
    assert column(ids, known="labels") == ids
    assert column([*ids, 0.5], known="labels") == [*map(str, ids), "0.5"]
    assert column(["1.0", "1", "2.50"], known="labels") == [1, 1, 2.5]
    assert column(["1.0", "007", "7", "3+"], known="labels") == ["1", "007", "7", "3+"]
    assert column([" 1.0", "007"], known="text") == column(["1.0", "007"], text="X")
    assert column(["1.0", "007"], text="x") == ["1.0", "007"]


def test_missing_value_codes(column):
    assert column(["1", "-999", "-999.0", "NA", "x"], na=["-999", "x"]) == [1, *[None] * 4]
    with pytest.warns(LinealWarning, match="Namibia.*na="):
        assert column(["ZA", "NA", "BW"]) == ["ZA", None, "BW"]
    assert column(["ZA", "NA", ""], na="") == ["ZA", "NA", None]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.* looks like a total", "ignore:.*far from its")
@given(
    cents=st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=8),
    marks=st.sampled_from([",.", ".,", " ,", "'."]),
    unit=st.sampled_from(["{}", "${}", "{} €", "{}%"]),
)
def test_formatted_amounts_are_read_back(column, cents, marks, unit):
    local = str.maketrans(",.", marks)
    cells = [unit.format(f"{each / 100:,.2f}".translate(local)) for each in cents]
    assert column(cells, ";") == [each / 100 for each in cents]


@pytest.mark.slow
@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y"])
def test_a_late_date_settles_the_order(column, small_blocks, form):
    days = [dt.date(2020, 1, day) for day in range(1, 15) for _ in range(30)]
    assert column([f"{day:{form}}" for day in days]) == days
    with pytest.raises(DataError, match="line 32.*is ambiguous"):
        column([f"{day:{form}}" for day in days[:360]])


def test_dates_that_contradict_the_stated_order_are_not_labels(column):
    with pytest.raises(DataError, match="'24/03/2020' is not a date"):
        column(["24/03/2020", "25/03/2020"], date_order="mdy")


def test_late_labels_are_tidied_like_early_ones(column, small_blocks):
    late = ["a ", "NA", "b"] * 60
    assert column(["a", "b"] * 100 + late) == ["a", "b"] * 100 + ["a", None, "b"] * 60

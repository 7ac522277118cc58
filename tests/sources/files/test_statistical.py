"""The labels and times of Stata, SPSS and SAS mean what they mean there."""

import datetime as dt
import re

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from numpy.testing import assert_allclose

import lineal
from lineal import DataError, LinealWarning, read

WRITERS = {"dta": pyreadstat.write_dta, "sav": pyreadstat.write_sav, "xpt": pyreadstat.write_xport}
VOTED = {"x": range(6), "voted": [0, 0, 1, 0, 1, 1]}
JA = {"voted": {0: "Nein", 1: "Ja"}}
DAYS = np.array([21915, 21916, 21950, 22300, -400])
DATES = [dt.date(1960, 1, 1) + dt.timedelta(int(days)) for days in DAYS]


@pytest.fixture
def write(tmp_path):
    def write(columns, name="a.dta", labels=None, formats=None):
        options = {"variable_value_labels": labels} if labels else {}
        path = tmp_path / name
        WRITERS[path.suffix[1:]](pd.DataFrame(columns), path, variable_format=formats, **options)
        return path

    return write


def warning(formula, data, **options):
    with pytest.warns(LinealWarning) as caught:
        lineal.fit(formula, data, **options)
    return " ".join(str(each.message) for each in caught)


@pytest.mark.parametrize(
    ("name", "format", "per_second"),
    [
        *(("a.sav", format, 1) for format in ("DTIME12", "TIME8", "TIME11.2", "DTIME15.2")),
        *(("a.xpt", format, 1) for format in ("TIME", "TIME12.2", "HHMM", "MMSS8")),
        ("a.dta", "%tcHH:MM:SS", 1000),
    ],
)
def test_a_duration_does_not_wrap(name, format, per_second, write, load):
    seconds = np.array([-5400.0, 3600.5, *(3600.0 * np.arange(2, 73, 7))])
    path = write({"t": seconds * per_second, "y": seconds}, name, formats={"t": format})
    assert load(path, "t")["t"] == [dt.timedelta(seconds=each) for each in seconds]
    assert_allclose(lineal.fit("y ~ t", path).coef, [0, 1], atol=1e-9)
    assert lineal.fit("y ~ t", path, where="t > 86400").n == np.sum(seconds > 86400)


def test_a_duration_as_a_label_is_spelled_as_a_clock(write):
    columns = {"t": [3600.0, 7200, 93600] * 2, "y": range(6)}
    fit = lineal.fit("y ~ C(t)", path := write(columns, "a.sav", formats={"t": "TIME8"}))
    assert fit.terms == ["Intercept", "C(t)[02:00:00]", "C(t)[26:00:00]"]
    assert_allclose(fit.predict(path), [1.5, 2.5, 3.5] * 2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "format"),
    [
        *(("a.dta", f) for f in ("%td", "%tdMon_dd,_CCYY", "%tdnn/dd/CCYY", "%-td", "%dCY-N-D")),
        *(("a.xpt", f) for f in ("DATE7", "MMDDYY8", "YYMMDD10", "MONYY7", "E8601DA10")),
        *(("a.sav", f) for f in ("DATE9", "ADATE10", "MOYR8", "QYR8")),
    ],
)
def test_a_date_is_known_by_its_formats_family(name, format, write, load):
    since_1582 = (dt.date(1960, 1, 1) - dt.date(1582, 10, 14)).days
    stored = (DAYS + since_1582) * 86400.0 if name == "a.sav" else DAYS * 1.0
    path = write({"d": [*stored, np.nan], "y": range(6)}, name, formats={"d": format})
    assert load(path, "d")["d"] == [*DATES, None]
    assert lineal.fit("y ~ 1", path, where="d > '2020-01-01'").n == 3
    assert lineal.fit("y ~ 1", path, where=f"d > {stored[0]}").n == 3
    assert lineal.fit("y ~ 1", path, where=f"d in [{stored[0]}, {stored[4]}]").n == 2


@pytest.mark.parametrize("format", ["%tc", "%tcDDmonCCYY_HH:MM:SS", "%-tC"])
def test_a_stata_clock(format, write, load):
    stored = DAYS * 86_400_000.0 + 3_723_456
    path = write({"t": stored, "y": range(5)}, formats={"t": format})
    clock = dt.time(1, 2, 3, 456_000)
    assert load(path, "t")["t"] == [dt.datetime.combine(day, clock) for day in DATES]
    assert lineal.fit("y ~ 1", path, where=f"t >= {stored[1]}").n == 3


@pytest.mark.parametrize(
    ("format", "stored", "starts"),
    [
        ("%tm", [720, 722, -1], ["2020-01-01", "2020-03-01", "1959-12-01"]),
        ("%tqCCYY!qq", [240, 243, -1], ["2020-01-01", "2020-10-01", "1959-10-01"]),
        ("%th", [120, 121, -1], ["2020-01-01", "2020-07-01", "1959-07-01"]),
        ("%tw", [3120, 3122, -1], ["2020-01-01", "2020-01-15", "1959-12-24"]),
    ],
)
def test_a_count_of_periods_is_a_date_under_date(format, stored, starts, write):
    days = np.array(starts, dtype="M8[D]").astype(float)
    path = write({"m": stored, "y": days, "z": stored}, formats={"m": format})
    for term in ("date(m)", 'date(m, origin="1960-01-01")'):
        fit = lineal.fit(f"y ~ {term}", path)
        assert_allclose(fit.coef, [0, 1], atol=1e-9)
        assert_allclose(fit.predict(path), days)
    assert lineal.fit("y ~ date(m)", path, where=f"m >= {stored[0]}").n == 2
    assert_allclose(lineal.fit("z ~ m", path).coef, [0, 1], atol=1e-9)


def test_arithmetic_in_a_condition_keeps_its_meaning(write):
    columns = {"d": DAYS * 1.0, "old": DAYS - 10.0, "y": range(5)}
    path = write(columns, formats={"d": "%tdnn/dd/CCYY", "old": "%td"})
    assert lineal.fit("y ~ 1", path, where="d - 21915 > 0").n == 3
    assert lineal.fit("y ~ 1", path, where="d - old == 10").n == 5
    assert lineal.fit("y ~ 1", path, where="d - date('2020-01-01') > 0").n == 3
    assert lineal.fit("y ~ 1", path, where="old + 0 == 18252").n == 1


def test_a_number_that_is_no_date_is_refused(write):
    path = write({"d": [1.0, 9e15, 3], "y": range(3)}, formats={"d": "%td"})
    with pytest.raises(DataError, match="row 2, column 'd': 9e\\+15 is far outside"):
        lineal.fit("y ~ d", path)


@pytest.mark.parametrize("order", [1, -1])
def test_labels_are_decided_for_the_whole_set(order, write):
    labels = {"g": {1: "low", 2: "mid", 3: "high"}}
    columns = {"x": [1.0, 2, 4, 7, 11, 16, 22, 29], "y": [3.0, 1, 4, 1, 5, 9, 2, 6]}
    parts = [columns | {"g": [1, 2, 3, 1, 2, 3, 1, 2]}, columns | {"g": [1, 2, 3, 4] * 2}]
    paths = [write(part, f"{i}.dta", labels) for i, part in enumerate(parts)][::order]
    whole = write(pd.concat(map(pd.DataFrame, parts)), "whole.dta", labels)
    fit = lineal.fit("y ~ C(g)", paths)
    assert fit.terms == ["Intercept", "C(g)[2]", "C(g)[3]", "C(g)[4]"]
    assert_allclose(fit.predict(paths[0]), lineal.fit("y ~ C(g)", whole).predict(paths[0]))
    assert lineal.fit("y ~ x | g", paths).df_resid == 16 - 4 - 1
    assert len(lineal.fit_groups("y ~ 1", paths, by="g")) == 4


def test_a_file_without_labels_takes_those_of_its_set(write):
    paths = [write(VOTED, "bare.dta"), write(VOTED, "labelled.dta", JA)]
    assert lineal.fit("x ~ voted", paths).terms == ["Intercept", "voted[Ja]"]


def test_files_that_disagree_go_by_their_labels(write):
    swapped = {"x": range(6), "voted": [1, 1, 0, 1, 0, 0]}
    paths = [write(VOTED, "a.dta", JA), write(swapped, "b.dta", {"voted": {0: "Ja", 1: "Nein"}})]
    with pytest.warns(LinealWarning, match="b.dta, the code 0 is labelled 'Ja'"):
        fit = lineal.fit("x ~ voted", paths)
    assert_allclose(fit.coef, [4 / 3, 7 / 3])


@pytest.mark.parametrize("name", ["a.dta", "a.sav"])
def test_a_labelled_column_answers_to_its_codes(name, write, tmp_path):
    path = write(VOTED, name, JA)
    fit = lineal.fit("voted ~ x", path)
    assert_allclose(fit.coef, [0, 0.2], atol=1e-12)
    fit.save(tmp_path / "m.json")
    assert lineal.load(tmp_path / "m.json").score(path).r2 == pytest.approx(fit.r2)
    for where in ("voted == 1", "voted > 0.5", "voted in [1, 7]", "voted == 'Ja'", "1 <= voted"):
        assert_allclose(lineal.fit("x ~ 1", path, where=where).coef, [11 / 3])
        response = lineal.fit("voted ~ 1", path, where=where)
        assert response.n == 3 and len(response.influence(path)) in (3, 6)
    assert lineal.fit("x ~ 1", path, where="voted == x").n == 1

    assert lineal.fit("x ~ voted", path).terms == ["Intercept", "voted[Ja]"]
    assert lineal.fit("x ~ C(voted, reference=1)", path).terms[1] == "C(voted)[Nein]"
    assert lineal.fit("x ~ i(voted, ref=1)", path).terms[1] == "voted[Nein]"
    for term in ("I(voted == 1)", "I(2 * voted / 2)"):
        assert_allclose(lineal.fit(f"x ~ {term}", path).coef, [4 / 3, 7 / 3])
    tested = lineal.fit("x ~ I(voted == 1)", path)
    assert_allclose(tested.predict({"voted": ["Ja", "Nein"]}), [11 / 3, 4 / 3])
    assert_allclose(tested.effects(path)["estimate"], [7 / 3])


def test_new_rows_may_have_codes(write, save):
    fit = lineal.fit("x ~ voted", write(VOTED, labels=JA))
    assert_allclose(fit.predict(save("voted\n1\nNein\n0.0\n")), [11 / 3, 4 / 3, 4 / 3])


def test_a_saved_model_keeps_the_codes(write, tmp_path):
    fit = lineal.fit("x ~ C(voted, reference=1)", write(VOTED, labels=JA))
    fit.save(tmp_path / "m.json")
    loaded = lineal.load(tmp_path / "m.json")
    assert_allclose(loaded.predict({"voted": [1, 0]}), [11 / 3, 4 / 3])


def test_a_model_of_raw_day_numbers_takes_a_stata_date(write):
    fit = lineal.fit("y ~ d", {"d": DAYS, "y": 2 * DAYS})
    path = write({"d": DAYS * 1.0}, formats={"d": "%tdnn/dd/CCYY"})
    assert_allclose(fit.predict(path), 2 * DAYS)


def test_labelled_periods_are_in_the_order_of_their_codes(write):
    rng = np.random.default_rng(0)
    columns = {"t": [1, 2, 3, 4] * 10, "x": rng.normal(size=40), "y": rng.normal(size=40)}
    path = write(columns, labels={"t": {1: "Spring", 2: "Summer", 3: "Autumn", 4: "Winter"}})
    vcov = lineal.DriscollKraay("t", 1)
    assert_allclose(*(lineal.fit("y ~ x", data, vcov=vcov).se for data in (path, columns)))


def test_codes_that_are_text(write):
    columns = {"sex": list("MFMF"), "y": [1.0, 2, 3, 6]}
    path = write(columns, "a.sav", {"sex": {"M": "Male", "F": "Female"}})
    assert_allclose(lineal.fit("y ~ 1", path, where="sex == 'F'").coef, [4])
    assert lineal.fit("y ~ sex", path).terms == ["Intercept", "sex[Male]"]


def test_a_label_wins_over_another_levels_code(write):
    path = write({"kids": [1, 2, 3, 3], "y": range(4)}, labels={"kids": {1: "0", 2: "1", 3: "2"}})
    with pytest.warns(LinealWarning, match="2 is both a label and the code of '1'"):
        assert lineal.fit("y ~ 1", path, where="kids == 2").n == 2


@pytest.mark.parametrize("codes", [(8, 12, 16), (1, 2, 3)])
def test_labels_that_are_numbers(codes, write):
    labels = {"school": dict(zip(codes, ("8", "12", "16"), strict=True))}
    path = write({"school": codes * 2, "y": [17, 25, 33] * 2}, labels=labels)
    slope, dummies = re.findall(r"write (.*?)\.(?: |$)", warning("y ~ school", path))
    assert_allclose(lineal.fit(f"y ~ {slope}", path).coef, [1, 2])
    assert lineal.fit(f"y ~ {dummies}", path).terms[1:] == ["C(school)[12]", "C(school)[16]"]


@pytest.mark.parametrize(
    ("code", "label"), [(998, "Refused"), (998, "Verweigert"), (-1, "Filter"), (40, "Don't know")]
)
@pytest.mark.parametrize("formula", ["y ~ income", "income ~ y", "y ~ I(income / 10)"])
def test_a_labelled_code_among_amounts(code, label, formula, write):
    columns = {"income": [10, 15, code, 20, 30, 35], "y": [1.0, 3, 2, 5, 4, 7]}
    message = warning(formula, path := write(columns, labels={"income": {code: label}}))
    assert f"{code} ({label!r})" in message
    assert lineal.fit(formula, path, where=re.search('where="(.*)"', message)[1]).n == 5


def test_a_refusal_among_the_codes_of_a_response(write):
    columns = {"voted": [0, 1, 9, 1], "x": range(4)}
    path = write(columns, labels={"voted": {0: "No", 1: "Yes", 9: "Refused"}})
    assert "9 ('Refused')" in warning("voted ~ x", path)


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        (range(1, 8), {1: "Not at all", 7: "Very"}),
        (range(1, 11), {1: "a", 2: "b", 3: "c", 4: "d", 8: "e", 9: "f", 10: "g"}),
        (range(-3, 4), {-3: "Left", -2: "Leaning", -1: "Slightly", 3: "Right"}),
        ([0, 35, 38, 40, 45], {0: "None"}),
        ([18, 30, 50, 70, 89], {89: "89 or older"}),
    ],
)
def test_the_labelled_ends_of_a_scale_draw_no_warning(values, labels, write):
    path = write({"x": values, "y": np.sin(values)}, labels={"x": labels})
    assert lineal.fit("y ~ x", path).n == len(values)


@pytest.mark.parametrize("version", [114, 118])
def test_encodings(version, tmp_path, load):
    path = tmp_path / "a.dta"
    frame = pd.DataFrame({"city": ["BogotX", "Lima"], "g": pd.Categorical(["PerX", "b"])})
    frame.to_stata(path, version=version, write_index=False)
    path.write_bytes(
        path.read_bytes().replace(b"BogotX", b"Bogot\xe1").replace(b"PerX", b"Per\xfa")
    )
    for encoding in ("latin-1", "latin_1", "cp1252", "windows-1252"):
        found = load(read(path, encoding=encoding), "city", "g")
        assert found == {"city": ["Bogotá", "Lima"], "g": ["Perú", "b"]}
    for data in [read(path, encoding="utf-8"), *([path] if version == 118 else [])]:
        with pytest.raises(DataError, match="is not in .* encoding=.*cp1252"):
            load(data, "city")


def test_utf8_may_be_named(write, load):
    path = write({"city": ["Bogotá", "Łódź"]}, "a.sav")
    assert load(read(path, encoding="utf-8"), "city") == {"city": ["Bogotá", "Łódź"]}


def test_columns_lists_labels_and_dates(write):
    path = write(VOTED | {"d": [21915.0] * 6}, labels=JA, formats={"d": "%-td"})
    listed = lineal.columns(path).select(pl.col("kind", "values")).rows()
    assert listed[1:] == [("category", "2 levels: Nein, Ja"), ("date", "2020-01-01 to 2020-01-01")]

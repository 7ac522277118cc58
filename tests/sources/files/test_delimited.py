import csv
import io
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lineal.errors import DataError
from lineal.sources import Wanted, open_source, read
from lineal.sources.files import lines

CLEAN = {"y": [1.5, 2000.25], "x": [1, 2], "g": ["a", "b c"]}


@pytest.mark.parametrize(
    "text",
    [
        "y,x,g\n1.5,1,a\n2000.25,2,b c\n",
        "y,x,g\r\n1.5,1,a\r\n2000.25,2,b c",
        "y,x,g\r1.5,1,a\r2000.25,2,b c\r",
        "y,x,g\r\r\n1.5,1,a\r\r\n2000.25,2,b c\n\x1a",
        "\ufeffy,x,g\n1.5,1,a\n2000.25,2,b c\n",
        "y;x;g\n1,5;1;a\n2.000,25;2;b c\n",
        "sep=;\ny;x;g\n1.5;1;a\n2000.25;2;b c\n",
        "y\tx\tg\n1.5\t1\ta\n2,000.25\t2\tb c\n",
        "y|x|g\n1.5|1|a\n2 000.25|2|b c\n",
        "Sales, by region\n\nprinted 2020\ny,x,g\n1.5,1,a\n2000.25,2,b c\n",
        "y\ny,x,g\n1.5,1,a\n2000.25,2,b c\n",
        "\n\ny,x,g\n\n1.5,1,a\n,,\n  \n2000.25,2,b c\n\n,,\n",
        " Y , x ,g \n 1.5 , 1 , a \n2000.25 ,2,\u00a0b c\n",
        '"y", "x", "g"\n"1.5", "1" , "a"\n"2,000.25", 2, "b c"\n',
        "y,x,g,\n1.5,1,a,\n2000.25,2,b c,\n",
        "y,x,g\n1.5,1,a,,\n2000.25,2,b c, \n",
        "y,x,g\n$1.50,1%,a\n$2000.25,2 %,b c\n",
        '"","y","x","g"\n"1",1.5,1,"a"\n"2",2000.25,2,"b c"\n',
        '"y"\t"x"\t"g"\n"1"\t1.5\t1\t"a"\n"2"\t2000.25\t2\t"b c"\n',
    ],
)
def test_ordinary_variations_give_the_clean_answer(load, save, text):
    assert load(save(text), "y", ".") == CLEAN


def test_options_describe_the_layout(load, save):
    bare = save("1.5,1,a\n2000.25,2,b c\n")
    assert load(read(bare, names=["y", "x", "g"]), "y", ".") == CLEAN
    assert load(read(bare, header=False), "x2") == {"x2": [1, 2]}
    with pytest.raises(DataError, match="no column 'y'.*names= in lineal.read"):
        load(bare, "y")
    titled = save("y,x,g\nA,B,C\n1.5,1,a\n2000.25,2,b c\n")
    assert load(read(titled, header=2), "B") == {"B": [1, 2]}
    assert load(read(titled, header=2, names=["y", "x", "g"]), ".") == CLEAN
    spaced = save('  y   x\tg\n 1.5 1  a \n2000.25 2 "b c"\n')
    assert load(read(spaced, separator=" "), "y", ".") == CLEAN
    assert load(spaced, "y", "x", ".") == CLEAN


def test_a_value_that_is_a_columns_name_is_not_a_header(load, save):
    assert load(save(",y,g\n1,3,y\n2,4,n\n"), "y", ".") == {"y": [3, 4], "g": ["y", "n"]}


@pytest.mark.parametrize("text", ["y\n1,5\n\n2\n", "y,\n1.5,\n2,\n", "y\t\n1.5\t\n2\t\n"])
def test_one_column(load, save, text):
    assert load(save(text), "y") == {"y": [1.5, 2]}


def test_rows_with_only_the_wanted_columns_missing_are_rows(load, save):
    path = save("y,x,note\n1,2,a\n,,b\nNA,NA,\n3\n")
    assert load(path, "y", "x") == {"y": [1, None, None, 3], "x": [2, None, None, None]}


@pytest.mark.parametrize("text", ["y,x\n", "y,x", "y,x\n\n,\n"])
def test_a_header_alone_has_no_batches(save, text):
    with open_source(save(text), Wanted(("y",))) as source:
        assert list(source.batches()) == []


def test_rows_are_counted_when_no_column_is_wanted(save):
    with open_source(save("y,x\n1,2\n3,4\n"), Wanted(())) as source:
        assert [batch.frame.height for batch in source.batches()] == [2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "data.csv is empty"),
        (" \n\n", "data.csv is empty"),
        ("y,x,n\n1,2,a\n3,4,b,c\n", "line 3 has too many fields: 4, for 3 columns, with 'c'"),
        ("y,x\n1,2,5\n3,4,5\n", "line 2 has too many fields"),
        ('y,x,n\n1,2,"a\nb"\n3,4,b,,c\n', "line 4 has too many fields"),
        ("y,x,x\n1,2,3\n", "duplicate columns.*'x' .column 2. and 'x' .column 3."),
        ("y,X,X \n1,2,3\n", "duplicate columns"),
        ("y,xx\n1,2\n", "no column 'x'.*Did you mean 'xx'"),
        ('y,x,n\n1,2,a\n3,4,"b\n5,6,c\n', "line 3 opens a quote"),
        ('y,x,n\n1,2,"a\n3,4,"b"\n', "line 2 opens a quote"),
        (b"y,x,n\n1,2,a\n3,4,caf\xe9\n", "line 3 is not UTF-8.*encoding= in lineal.read"),
        ("y,x\n1,2\n".encode("utf-16"), "encoding="),
        ("y,x\n1,2\n".encode("utf-16-le"), "encoding="),
    ],
)
def test_bad_files_name_the_cause(load, save, content, message):
    with pytest.raises(DataError, match=message):
        load(save(content), "y", "x")


@pytest.mark.parametrize(
    ("row", "message"),
    [(b"1,2,a,b", "has too many fields"), (b"1,2,\xe9", "is not UTF-8"), (b'1,2,"', "opens a")],
)
def test_late_faults_in_unused_columns(load, save, small_blocks, row, message):
    with pytest.raises(DataError, match=f"line 102 {message}"):
        load(save(b"y,x,n\n" + b"1,2,a\n" * 100 + row + b"\n1,2,a\n"), "y")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_a_named_encoding(load, save, small_blocks, encoding):
    path = save(("y,städt\r\n" + "1,Köln\r\n" * 50).encode(encoding))
    assert load(read(path, encoding=encoding), "städt") == {"städt": ["Köln"] * 50}


def test_a_wrong_encoding(load, save):
    with pytest.raises(DataError, match="is not ascii text.*encoding="):
        load(read(save("y\né\n"), encoding="ascii"), "y")


def test_stray_quotes_are_text(load, save):
    path = save('y,g\n1,5" pipe\n2,rod\n3,7" pipe\n4,"Big" Jo\n')
    assert load(path, "g") == {"g": ['5" pipe', "rod", '7" pipe', '"Big" Jo']}


def test_a_block_may_start_like_compressed_data(load, save, small_blocks):
    assert load(save("g,y\n" + "x^,1\n" * 60), "g") == {"g": ["x^"] * 60}


def test_an_endless_line_is_refused(load, save, small_blocks, monkeypatch):
    monkeypatch.setattr(lines, "MAX_RECORD", 1000)
    with pytest.raises(DataError, match="line longer than"):
        load(save("y" * 300_000), "y")


@pytest.mark.slow
@given(
    rows=st.lists(
        st.tuples(
            st.floats(allow_nan=False),
            st.text('ab ,;"\né', max_size=6).map(lambda text: f"<{text}>"),
            st.integers(0, 2),
        ),
        min_size=1,
        max_size=25,
    ),
    separator=st.sampled_from(",\t|"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    block=st.integers(20, 200),
)
def test_what_the_csv_module_writes_is_read_back_with_its_lines(
    tmp_path_factory, rows, separator, ending, block
):
    out, starts = io.StringIO(), []
    writer = csv.writer(out, delimiter=separator, lineterminator="\n")
    writer.writerow(["y", "g"])
    for y, g, blanks in rows:
        out.write("\n" * blanks)
        starts.append(out.getvalue().count("\n") + 1)
        writer.writerow([y, g])
    path = tmp_path_factory.mktemp("csv") / "data.csv"
    path.write_bytes(out.getvalue().replace("\n", ending).encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines, "FIRST_BLOCK", block)
        patch.setattr(lines, "BLOCK", block)
        with open_source(path, Wanted(("y", "g"))) as source:
            (batch,) = source.batches()
    assert batch.frame.rows() == [(y, g) for y, g, _ in rows]
    assert [int(re.split("line ", batch.locate(i))[1]) for i in range(len(rows))] == starts


@pytest.mark.parametrize("last", [None, "1x,a,2\n", "1,a,2,3\n"])
def test_blocks_that_start_inside_a_quote_are_not_taken_for_rows(load, save, small_blocks, last):
    labels = ["a" if i % 3 else "1,b,2\n" * i + "c" for i in range(60)]
    values = [*map(str, range(59)), '"1,234.5"']
    rows = (f'{i},"{labels[i]}",{values[i]}\n' for i in range(60))
    text = "x,g,y\n" + "".join(rows)
    if last is None:
        expected = {"x": [*range(60)], "g": labels, "y": [*range(59), 1234.5]}
        assert load(save(text), "x", "g", "y") == expected
    else:
        with pytest.raises(DataError, match=rf"line {len(text.splitlines()) + 1}\b"):
            load(save(text + last), "x", "g", "y")

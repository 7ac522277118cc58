"""Every example in the README and under docs/ runs, and prints what its page shows.

A page's examples run in order, in one empty folder that holds `examples/`. All that they print
must stand on the page, straight after them:

- in a ``console`` block, under each ``$ lineal`` line: both streams, as a terminal shows them;
- after a ``python`` block, in a ``text`` block. A `print` of one short line may instead have it in
  a comment, three spaces to its right. Python's warnings are not shown.

A line of ``...`` stands for any lines that are left out. Numbers are compared to 8 digits, since
the last of 16 depend on the processor.

``LINEAL_UPDATE_DOCS=1 pytest tests/test_docs.py`` writes the real output into each block that
differs, and into an empty one. Read the diff, and the sentences around it.
"""

import ast
import io
import os
import re
import shlex
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import pytest

import lineal
from lineal.cli import main

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
UPDATING = os.environ.get("LINEAL_UPDATE_DOCS") == "1"

EXAMPLE = re.compile(
    r"^```console\n(?P<session>.*?)^```\n"
    r"|^```python\n(?P<code>.*?)^```\n(?:\n```text\n(?P<output>.*?)^```\n)?",
    re.S | re.M,
)
COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.M)


def read(page):
    return page.read_text(encoding="utf-8")


def page_name(page):
    return page.relative_to(ROOT).as_posix()


def comparable(text):
    """The text with its long numbers rounded, and no spaces at the ends of its lines."""
    text = re.sub(r"\d+\.\d{10,}", lambda number: f"{float(number[0]):.8g}", text)
    return re.sub(r" +$", "", text, flags=re.M)


def shows(shown, printed):
    lines = comparable(shown).splitlines(keepends=True)
    pattern = "".join(r"(?:.*\n)*" if line == "...\n" else re.escape(line) for line in lines)
    return re.fullmatch(pattern, comparable(printed)) is not None


def checked(shown, printed, example):
    """The output that the page should show for an example."""
    if shows(shown, printed):
        return shown
    assert UPDATING, f"{example}\nprints\n{printed}\nbut the page shows\n{shown}"
    return re.sub(r" +$", "", printed, flags=re.M)


class Screen(io.StringIO):
    """Standard output on a terminal."""

    def isatty(self):
        return True


class Messages(io.TextIOBase):
    """Standard error, on the same screen. It claims no terminal, so no progress bar is drawn."""

    def __init__(self, screen):
        self.write = screen.write


def run_session(session):
    """Runs a console block, and returns it as it should stand."""
    assert session.startswith("$ ")
    lines = []
    for command, shown in COMMAND.findall(session):
        program, *words = shlex.split(command)
        assert program == "lineal"
        screen = Screen()
        with redirect_stdout(screen), redirect_stderr(Messages(screen)):
            status = main(words)
        printed = screen.getvalue()
        assert status == 0 or "...\n" not in shown, f"{command}\nfails unseen:\n{printed}"
        lines += [f"$ {command}\n", checked(shown, printed, command)]
    return f"```console\n{''.join(lines)}```\n"


def run_code(code, shown, names):
    """Runs a Python block, and returns it with its output as they should stand."""
    output = ""
    for statement in ast.parse(code).body:
        with redirect_stdout(io.StringIO()) as stream:
            exec(compile(ast.Module([statement], []), "example", "exec"), names)
        line = code.splitlines()[statement.lineno - 1]
        if comment := re.fullmatch(r"print\(.*\) {3}# (.*)", line):
            assert stream.getvalue().strip() == comment[1], line
        else:
            output += stream.getvalue()
    output = checked(shown, output, code)
    return f"```python\n{code}```\n" + (f"\n```text\n{output}```\n" if output else "")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::lineal.LinealWarning")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(read(page))], ids=page_name
)
def test_examples_print_what_is_shown(page, tmp_path, monkeypatch):
    from matplotlib import pyplot

    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    names = {}

    def run(example):
        if example["session"]:
            return run_session(example["session"])
        return run_code(example["code"], example["output"] or "", names)

    text = EXAMPLE.sub(run, read(page))
    pyplot.close("all")
    if UPDATING and text != read(page):
        page.write_text(text, encoding="utf-8")


@pytest.mark.parametrize(
    ("shown", "agrees"),
    [
        ("a\nb 0.123456789012345\nc\n", True),
        ("a\nb 0.123456789012399\nc\n", True),
        ("...\nc\n", True),
        ("a\nb 0.123456889012345\nc\n", False),
        ("...\nd\n...\n", False),
        ("a\n", False),
        ("", False),
    ],
)
def test_wrong_output_is_noticed(shown, agrees):
    assert shows(shown, "a\nb 0.123456789012345\nc\n") == agrees


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_no_example_escapes_the_test(page):
    rest = EXAMPLE.sub("", read(page))
    assert not re.findall(r"^ *```(?:py|console).*|^(?:\$ )?lineal fit .*", rest, re.M)


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", read(page)):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", read(target), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_every_page_is_in_the_contents():
    contents = read(DOCS / "index.md")
    paths = [page.relative_to(DOCS).as_posix() for page in DOCS.rglob("*.md")]
    assert [path for path in paths if f"]({path})" not in contents] == ["index.md"]


def test_every_public_name_has_its_docstring_in_the_site():
    from lineal import sklearn

    listed = re.findall(r"^::: lineal\.(.*)", read(DOCS / "api.md"), re.M)
    assert set(listed) == {*lineal.__all__, *(f"sklearn.{name}" for name in sklearn.__all__)}


def test_every_public_name_is_in_the_reference():
    reference = read(DOCS / "fit.md")
    members = [name for name in dir(lineal.Fit) if not name.startswith("_")]
    assert [
        name for name in (*lineal.__all__, *members) if not re.search(rf"\b{name}\b", reference)
    ] == []

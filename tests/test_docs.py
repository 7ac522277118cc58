"""The examples in the README and the docs run, and print what they say they do."""

import ast
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import lineal

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::lineal.LinealWarning")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_python_examples(page, scratch, capsys):
    """A comment three spaces after a `print` is its output."""
    from matplotlib import pyplot

    names = {}
    for block in blocks(page, "python"):
        for statement in ast.parse(block).body:
            exec(compile(ast.Module([statement], []), page.name, "exec"), names)
            printed = capsys.readouterr().out.strip()
            if promised := re.fullmatch(
                r"print\(.*\)   # (.*)", block.splitlines()[statement.lineno - 1]
            ):
                assert printed == promised[1]
    pyplot.close("all")


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "console")], ids=lambda page: page.name
)
def test_shell_examples(page, scratch):
    """What follows a command in its block is its output."""
    for block in blocks(page, "console"):
        for command, promised in re.findall(r"^\$ (lineal .*)\n((?:(?!\$ ).*\n)*)", block, re.M):
            run = [sys.executable, "-m", *shlex.split(command)]
            result = subprocess.run(run, capture_output=True, encoding="utf-8", check=True)
            assert result.stdout == promised or not promised


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
    ):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_every_public_name_is_in_the_reference():
    reference = (ROOT / "docs" / "fit.md").read_text(encoding="utf-8")
    members = [name for name in dir(lineal.Fit) if not name.startswith("_")]
    assert [
        name for name in (*lineal.__all__, *members) if not re.search(rf"\b{name}\b", reference)
    ] == []

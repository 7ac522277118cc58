"""Draws the pictures in docs/images: python examples/pictures.py [PAGE...], by default all pages.

A picture is what the example before it drew: the file of that name if a command wrote one, and
otherwise the variable `figure`.
"""

import contextlib
import io
import re
import shlex
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from matplotlib import pyplot
from matplotlib.figure import Figure
from PIL import Image

import lineal
from lineal.cli import main

ROOT = Path(__file__).resolve().parents[1]
IMAGES = ROOT / "docs" / "images"
SCALE = 0.8
STEP = re.compile(
    r"^```python\n(?P<code>(?s:.*?))^```|^\$ lineal (?P<command>.*)|^!\[.*/(?P<picture>.*\.png)\)",
    re.M,
)


def million_rows() -> Figure:
    """A curve that the line misses, a growing spread, and three wild values."""
    rng = np.random.default_rng(0)
    x = rng.gamma(6, size=1_000_000)
    y = 2 * x + 0.08 * x**2 + rng.normal(size=len(x)) * (1 + x / 5)
    x[:3], y[:3] = (4, 21, 28), (45, 20, 60)
    fit = lineal.fit_arrays(x, y, names=["x"])
    figure, axes = pyplot.subplots(2, 2, figsize=(11, 8), layout="constrained")
    for kind, ax in zip(("residuals", "qq", "scale_location", "leverage"), axes.flat, strict=True):
        fit.plot((x, y), kind, ax=ax)
    return figure


def keep(name: str, figure: Figure | None) -> None:
    """Puts a small copy of the picture in docs/images."""
    if not Path(name).exists():
        (million_rows() if name == "residuals.png" else figure).savefig(name, dpi=150)
    image = Image.open(name).convert("RGB")
    image.thumbnail((SCALE * image.width, SCALE * image.height), Image.Resampling.LANCZOS)
    # A palette of 256 colours makes the file a third of the size.
    image.quantize(method=Image.Quantize.MAXCOVERAGE).save(IMAGES / name, optimize=True)


def draw(page: Path) -> None:
    """Runs a page as far as its last picture. A page without examples only borrows its pictures."""
    steps = list(STEP.finditer(page.read_text(encoding="utf-8")))
    while steps and not steps[-1]["picture"]:
        steps.pop()
    if all(step["picture"] for step in steps):
        return
    names = {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("examples").symlink_to(ROOT / "examples")
        for step in steps:
            if step["code"]:
                exec(step["code"], names)
            elif step["command"]:
                main(shlex.split(step["command"]))
            else:
                keep(step["picture"], names.get("figure"))
    pyplot.close("all")


warnings.simplefilter("ignore", lineal.LinealWarning)
for page in map(Path, sys.argv[1:] or [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]):
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        draw(page)

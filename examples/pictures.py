"""Draws the pictures in docs/images. Run it from the repository root."""

import re
from pathlib import Path

import numpy as np
from matplotlib import pyplot
from matplotlib.figure import Figure
from PIL import Image

import lineal

PENGUINS = "examples/penguins.csv"


def save(figure: Figure, name: str, dpi: int) -> None:
    path = Path("docs/images") / name
    figure.savefig(path, dpi=dpi)
    pyplot.close(figure)
    # A palette of 256 colours makes the file a third of the size.
    Image.open(path).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE).save(path)


fit = lineal.fit("body_mass_g ~ flipper_length_mm + species", PENGUINS)
figure = fit.plot(PENGUINS)
figure.set_size_inches(8.4, 5)
figure.set_layout_engine("constrained", w_pad=0.15, h_pad=0.15)
save(figure, "penguins.png", dpi=160)

fit = lineal.fit("body_mass_g ~ flipper_length_mm + bill_depth_mm + species + island", PENGUINS)
save(fit.plot(kind="coefficients"), "coefficients.png", dpi=110)

# A million rows with a curve that the line misses, a growing spread, and three wild values.
rng = np.random.default_rng(0)
x = rng.gamma(6, size=1_000_000)
y = 2 * x + 0.08 * x**2 + rng.normal(size=len(x)) * (1 + x / 5)
x[:3], y[:3] = (4, 21, 28), (45, 20, 60)
fit = lineal.fit_arrays(x, y, names=["x"])
figure, axes = pyplot.subplots(2, 2, figsize=(11, 8), layout="constrained")
for kind, ax in zip(("residuals", "qq", "scale_location", "leverage"), axes.flat, strict=True):
    fit.plot((x, y), kind, ax=ax)
save(figure, "residuals.png", dpi=90)

# The pictures that the docs' own examples draw.
for page, name in (("panels", "event"), ("answers", "means"), ("windows", "rolling")):
    text, names = Path(f"docs/{page}.md").read_text(encoding="utf-8"), {}
    for block in re.findall(r"^```python\n(.*?)^```", text.partition("![")[0], re.S | re.M):
        exec(block, names)
    save(names["figure"], f"{name}.png", dpi=110)

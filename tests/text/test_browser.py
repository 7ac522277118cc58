"""Opens a report in headless Chromium, and checks what is really rendered."""

import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest

import lineal

NAMES = ("chromium", "chromium-browser", "google-chrome")
FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--allow-file-access-from-files",
)
LABEL = "<img src=x onerror=document.title=1><script>document.title=1</script>"
WIDTHS = (360, 1280)

# The report has no script, so a page of ours frames it at each width and measures it.
PROBE = """<!doctype html><meta charset="utf-8">%s<pre id="seen"></pre><script>
function ink(image) {
  const canvas = new OffscreenCanvas(300, 200).getContext("2d");
  canvas.drawImage(image, 0, 0, 300, 200);
  const bytes = canvas.getImageData(0, 0, 300, 200).data;
  return bytes.filter((red, i) => i %% 4 == 0 && bytes[i + 2] > red + 40).length;
}
onload = () => seen.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(
  ({contentDocument: page}) => ({
    title: page.title,
    text: page.body.innerText,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    scripts: page.scripts.length,
    headline: page.querySelector(".headline").getBoundingClientRect().bottom,
    images: [...page.images].map(image => ({
      blue: ink(image), ...image.getBoundingClientRect().toJSON()
    })),
  })));
</script>"""


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    browser = next(filter(None, map(shutil.which, NAMES)), None)
    if browser is None:
        if os.environ.get("LINEAL_REQUIRE_BROWSER"):
            pytest.fail("LINEAL_REQUIRE_BROWSER is set, and there is no Chromium on PATH.")
        pytest.skip("there is no Chromium on PATH")
    folder = tmp_path_factory.mktemp("browser")
    x, z, e = np.random.default_rng(0).normal(size=(3, 12_000))
    long = "a_very_long_name" * 6
    data = {"x": x, long: z, "g": ["!", LABEL] * 6_000, "y": 2 * x + e}
    lineal.fit(f"y ~ x + {long} + g", data).report(data, folder / "r.html")
    frames = (f'<iframe src="r.html" width="{width}" height="700"></iframe>' for width in WIDTHS)
    (probe := folder / "probe.html").write_text(PROBE % "".join(frames), encoding="utf-8")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    profile = f"--user-data-dir={folder / 'profile'}"
    command = [browser, *FLAGS, *as_root, profile, "--dump-dom", probe.as_uri()]
    run = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=False)
    found = re.search(r'<pre id="seen">(\[.*?)</pre>', run.stdout, re.S)
    assert found, run.stderr
    return dict(zip(WIDTHS, json.loads(html.unescape(found[1])), strict=True))


@pytest.mark.slow
@pytest.mark.parametrize("width", WIDTHS)
def test_the_page_fits_the_screen_with_its_findings_at_the_top(seen, width):
    page = seen[width]
    assert page["overflow"] == 0 and page["headline"] < 700
    assert re.search(r"explains (79|80)\.\d% of the variation in y", page["text"])


@pytest.mark.parametrize("width", WIDTHS)
def test_every_picture_is_drawn_at_a_readable_size(seen, width):
    images = seen[width]["images"]
    assert len(images) == 7
    for image in images:
        assert image["blue"] > 20 and image["width"] > 300 and image["right"] <= width
    assert (images[1]["top"] == images[2]["top"]) == (width > 1000)


def test_a_label_is_shown_and_not_run(seen):
    page = seen[1280]
    assert f"g[{LABEL}]" in page["text"]
    assert (page["title"], page["scripts"]) == ("Regression of y", 0)

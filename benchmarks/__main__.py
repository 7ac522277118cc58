"""Runs each ``bench_*`` module in a process of its own, and prints its ratios."""

import argparse
import ast
import importlib
import json
import os
import pkgutil
import subprocess
import sys
import tempfile
from pathlib import Path

import benchmarks
from benchmarks.page import page

NAMES = [
    module.name.removeprefix("bench_")
    for module in pkgutil.iter_modules(benchmarks.__path__)
    if module.name.startswith("bench_")
]


PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"


def description(name: str) -> str:
    """The first line of a part's docstring."""
    source = Path(__file__).with_name(f"bench_{name}.py").read_text(encoding="utf-8")
    return (ast.get_docstring(ast.parse(source)) or "").splitlines()[0]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=benchmarks.__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument(
        "--page", action="store_true", help=f"run every part, and write {PAGE.name}"
    )
    arguments = parser.parse_args()
    if arguments.page and arguments.names:
        parser.error("the page is of one whole run, so --page takes no names")
    if unknown := set(arguments.names) - set(NAMES):
        parser.error(f"no benchmark is named {', '.join(unknown)}; choose from {', '.join(NAMES)}")
    if arguments.here:
        from benchmarks import harness

        importlib.import_module(f"benchmarks.bench_{arguments.names[0]}").run()
        return int(harness.missed > 0)

    # These two make OpenBLAS choose an older kernel, which can halve the peers' speed.
    environment = {
        name: value
        for name, value in os.environ.items()
        if name not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    }
    command = [sys.executable, "-m", "benchmarks", "--here"]
    if arguments.page:
        environment["LINEAL_BENCH_MAP"] = str(PAGE.parent / "images" / "shapes.png")
    failed = []
    parts = {}
    for name in arguments.names or NAMES:
        with tempfile.NamedTemporaryFile("r") as log:
            environment["LINEAL_BENCH_RECORDS"] = log.name
            if subprocess.run([*command, name], env=environment, check=False).returncode:
                failed.append(name)
            parts[name] = (description(name), [json.loads(line) for line in log])
    if arguments.page:
        PAGE.write_text(page(parts), encoding="utf-8")
    print(
        f"\nMissed a target or failed: {', '.join(failed)}" if failed else "\nEvery target holds."
    )
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())

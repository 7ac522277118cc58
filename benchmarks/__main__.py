"""Runs each ``bench_*`` module in a process of its own, and prints its ratios."""

import argparse
import importlib
import os
import pkgutil
import subprocess
import sys

import benchmarks

NAMES = [
    module.name.removeprefix("bench_")
    for module in pkgutil.iter_modules(benchmarks.__path__)
    if module.name.startswith("bench_")
]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=benchmarks.__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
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
    failed = [
        name
        for name in arguments.names or NAMES
        if subprocess.run([*command, name], env=environment, check=False).returncode
    ]
    print(
        f"\nMissed a target or failed: {', '.join(failed)}" if failed else "\nEvery target holds."
    )
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())

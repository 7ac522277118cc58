"""Timing, memory and agreement, for every benchmark."""

import gc
import json
import os
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import psutil

missed = 0
"""How many targets this process has missed."""

SETTLE_SECONDS = 0.15
"""BLAS and TBB threads spin for a while after their work, and would slow the next contender."""


_heading = ""


def record(what: str, value: float, **more: str) -> None:
    """Keep a figure for the page, under the last heading."""
    if path := os.environ.get("LINEAL_BENCH_RECORDS"):
        entry = {"heading": _heading, "what": what, "value": float(value), **more}
        with open(path, "a", encoding="utf-8") as log:
            print(json.dumps(entry), file=log)


def rscript() -> str | None:
    """R, if it is installed."""
    return os.environ.get("LINEAL_BENCH_RSCRIPT") or shutil.which("Rscript")


def heading(text: str) -> None:
    global _heading
    _heading = text
    print(f"\n{text}", flush=True)


def race(
    contenders: Mapping[str, Callable[[], Any]], rounds: int = 5, patience: float = 6.0
) -> tuple[dict[str, float], dict[str, Any]]:
    """Each contender's best time over interleaved rounds, and its answer.

    One that has used `patience` seconds sits out the rounds after the second.
    """
    times: dict[str, list[float]] = {name: [] for name in contenders}
    answers = {}
    for _ in range(rounds):
        for name, contender in contenders.items():
            if len(times[name]) >= 2 and sum(times[name]) > patience:
                continue
            gc.collect()
            time.sleep(SETTLE_SECONDS)
            start = time.perf_counter()
            answers[name] = contender()
            times[name].append(time.perf_counter() - start)
    best = {name: min(taken) for name, taken in times.items()}
    for name, seconds in best.items():
        print(f"  {name:<44}{seconds:>10.4g} s", flush=True)
        record(name, seconds, unit=" s")
    return best, answers


def seconds_per_call(call: Callable[[], Any], duration: float = 0.0) -> float:
    """The mean time of calls that go on for `duration` seconds; by default, of one call."""
    count, start = 0, time.perf_counter()
    while not count or time.perf_counter() - start < duration:
        call()
        count += 1
    return (time.perf_counter() - start) / count


def agree(name: str, ours: Any, theirs: Any, tolerance: float = 1e-8) -> None:
    """Stop unless two answers are the same, relative to the largest value in them."""
    ours, theirs = np.asarray(ours, dtype=float), np.asarray(theirs, dtype=float)
    difference = abs(ours - theirs).max() / abs(theirs).max()
    if not difference <= tolerance:
        raise SystemExit(f"lineal and {name} disagree by {difference:.1e}")


def report(
    what: str, value: float, *, at_least: float | None = None, at_most: float | None = None
) -> None:
    """Print a figure and, if it has a target, whether that holds."""
    global missed
    verdict = ""
    if at_least is not None or at_most is not None:
        holds = value >= at_least if at_least is not None else value <= at_most  # type: ignore[operator]
        bound = f"at least {at_least:g}" if at_least is not None else f"at most {at_most:g}"
        verdict = f"{bound}: {'holds' if holds else 'MISSED'}"
        missed += not holds
    print(f"  > {what}: {value:,.2f}{verdict and f'  ({verdict})'}", flush=True)
    record(what, value, verdict=verdict)


def extra_megabytes(work: Callable[[], Any]) -> float:
    """How far this process's resident memory rises while `work` runs. Call it before any race."""
    process, done = psutil.Process(), threading.Event()
    gc.collect()
    before = peak = process.memory_info().rss

    def watch() -> None:
        nonlocal peak
        while not done.wait(0.001):
            peak = max(peak, process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    work()
    done.set()
    watcher.join()
    return (max(peak, process.memory_info().rss) - before) / 1e6


def run_process(command: Sequence[str]) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def peak_megabytes(command: Sequence[str]) -> float:
    """The peak resident memory of a command.

    A small process starts it, since a child's peak begins at its parent's.
    """
    starter = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    unit = 1 if sys.platform == "darwin" else 1024
    return int(run_process([sys.executable, "-c", starter, *command])) * unit / 1e6

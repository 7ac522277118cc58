"""The estimators against scikit-learn's, both at their defaults, on every shape of data.

``LINEAL_BENCH_SHAPE`` keeps only the shapes whose names contain it.
"""

import os
import statistics
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn import linear_model

import lineal.sklearn
from benchmarks.baseline import Baseline, open_baseline, report_against_baseline
from benchmarks.estimator_costs import memory_and_pickles, predicting
from benchmarks.hard_shapes import HARD_SHAPES, HardShape
from benchmarks.harness import agree, heading, record, report, seconds_per_call
from benchmarks.optimality import shortfalls
from benchmarks.shapes import SHAPES, Shape, fitting, make_data, settings

LOOP_SECONDS = 0.03
"""A fit of under 10 ms is also timed as the mean of calls for this long, with warm caches."""

Timer = Callable[[float], float]
"""Gives the seconds for one call, from calls that go on for at least the seconds given."""


@dataclass(frozen=True)
class Outcome:
    """One shape's result. Each list has a ratio for one call and, if that is short, for a loop."""

    against_peer: list[float]
    against_baseline: list[float]
    is_optimal: bool


def best_times(timers: Sequence[Timer], duration: float) -> list[float]:
    """Each timer's best over interleaved rounds, each after a pause."""
    best = [np.inf] * len(timers)
    began = time.perf_counter()
    for number in range(5):
        for i, timer in enumerate(timers):
            time.sleep(0.12)
            best[i] = min(best[i], timer(duration))
        if number and time.perf_counter() - began > len(timers):
            break
    return best


def estimators(name: str, options: dict[str, float]) -> tuple[Any, Any]:
    """lineal's, and scikit-learn's."""
    return getattr(lineal.sklearn, name)(**options), getattr(linear_model, name)(**options)


def compare(
    name: str, ours: Any, theirs: Any, X: Any, y: np.ndarray, baseline: Timer | None = None
) -> Outcome:
    """Fit and time both estimators, check our answer, and print a line."""
    timers: list[Timer] = [
        partial(seconds_per_call, partial(model.fit, X, y)) for model in (ours, theirs)
    ]
    if baseline:
        timers.append(baseline)
    times = [best_times(timers, 0)]
    if times[0][1] < 0.01:
        times.append(best_times(timers, LOOP_SECONDS))
    against_peer = [taken[1] / taken[0] for taken in times]
    against_baseline = [taken[2] / taken[0] for taken in times] if baseline else []
    faults = shortfalls(ours, theirs, X, y)

    line = f"  {name:<66}{times[0][0]:>9.4f} s{against_peer[0]:>8.2f}"
    if len(times) > 1:
        line += f", {against_peer[1]:.2f} in a loop"
    if baseline:
        line += f"; {statistics.geometric_mean(against_baseline):.2f} of the baseline's speed"
    print(line, *(f"    NOT OPTIMAL: {fault}" for fault in faults), sep="\n", flush=True)
    record(f"{name}: times as fast", min(against_peer))
    return Outcome(against_peer, against_baseline, is_optimal=not faults)


def compare_plain(shape: Shape, baseline: Baseline | None) -> Outcome:
    X, y = make_data(shape)
    ours, theirs = estimators(shape.estimator, settings(shape, X, y))
    timer = baseline.timer(fitting, shape) if baseline else None
    outcome = compare(str(shape), ours, theirs, X, y, timer)
    if baseline:
        baseline.forget()
    agree(f"scikit-learn on {shape}", ours.predict(X), theirs.predict(X), 0.05)
    return outcome


def overall(ratios: list[list[float]]) -> float:
    """The geometric mean, in which each shape counts once."""
    return statistics.geometric_mean(map(statistics.geometric_mean, ratios))


def plain_shapes(shapes: list[Shape]) -> None:
    heading("Each shape, against scikit-learn")
    with open_baseline() as baseline:
        outcomes = {shape: compare_plain(shape, baseline) for shape in shapes}
    least = {shape: min(outcome.against_peer) for shape, outcome in outcomes.items()}
    report("share of the shapes won", np.mean(np.array([*least.values()]) > 1), at_least=0.9)
    report("the least ratio", min(least.values()), at_least=0.8)
    mean = overall([outcome.against_peer for outcome in outcomes.values()])
    report("the geometric mean", mean, at_least=3)
    wrong = sum(not outcome.is_optimal for outcome in outcomes.values())
    report("answers that are not optimal", wrong, at_most=0)
    if baseline:
        report_against_baseline(
            [statistics.geometric_mean(each.against_baseline) for each in outcomes.values()]
        )
    if path := os.environ.get("LINEAL_BENCH_MAP"):
        draw_map(least, path)


def hard_shapes(shapes: list[HardShape]) -> None:
    """Speed has no target here, since scikit-learn often stops far from the minimum."""
    heading("Each hard shape, against scikit-learn")
    outcomes = [
        compare(str(shape), *estimators(shape.estimator, shape.settings), *shape.make_data())
        for shape in shapes
    ]
    mean = overall([outcome.against_peer for outcome in outcomes])
    report("the geometric mean of the hard shapes", mean)
    wrong = sum(not outcome.is_optimal for outcome in outcomes)
    report("hard answers that are not optimal", wrong, at_most=0)


def draw_map(ratios: dict[Shape, float], path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure((10, 0.2 * len(ratios) / 2 + 1.4), layout="constrained")
    halves = [[*ratios][: (len(ratios) + 1) // 2], [*ratios][(len(ratios) + 1) // 2 :]]
    for ax, shapes in zip(figure.subplots(1, 2), halves, strict=True):
        values = np.array([ratios[shape] for shape in shapes])
        colours = np.where(values > 1, "#0072b2", "#d55e00")
        bars = ax.barh(list(map(str, shapes)), values - 1, left=1, color=colours)
        ax.bar_label(
            bars,
            [f"{value:.2g}" if value < 10 else f"{value:.0f}" for value in values],
            fontsize=7,
            padding=2,
        )
        ax.set(xscale="log", xlim=(0.15, 200), ylim=(len(halves[0]), -1))
        ax.set_xticks([1, 10, 100], ["1", "10", "100"])
        ax.tick_params(labelsize=7)
        ax.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("Times as fast as scikit-learn", fontsize=10)
    figure.savefig(path, dpi=110)


def run() -> None:
    warnings.simplefilter("ignore")
    wanted = os.environ.get("LINEAL_BENCH_SHAPE")
    if wanted is None:
        memory_and_pickles()
        predicting()
    for measure, shapes in ((plain_shapes, SHAPES), (hard_shapes, HARD_SHAPES)):
        if chosen := [shape for shape in shapes if (wanted or "") in str(shape)]:
            measure(chosen)

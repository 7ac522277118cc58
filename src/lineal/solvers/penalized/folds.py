"""One summary for each fold, from one pass."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from lineal.design.basis import Basis
from lineal.design.rows import Rows
from lineal.errors import DataError, OptionError
from lineal.kernels import double_double as dd
from lineal.kernels.arrays import Array, DoubleDouble
from lineal.linalg.precision import Summarizer
from lineal.moments.merging import merge
from lineal.moments.rebasing import rebase
from lineal.moments.summary import Summary
from lineal.solvers.penalized.penalties import MAX_FOLDS
from lineal.solvers.problem import Problem

_MOST_CELLS = 300_000_000
"""Entries in all the folds' summaries together, at 16 bytes each."""


@dataclass(frozen=True)
class Split:
    """Deals the rows into `count` folds; with None, into the folds that their last key names."""

    count: int | None
    seed: int = 0

    def groups(self, rows: Rows) -> Iterator[tuple[Any, Array]]:
        """Each fold that has rows in this batch, with their positions."""
        if rows.frequency is not None:
            raise OptionError(
                "Cross-validation holds out whole rows, and with frequency= a row stands for "
                "several that would fall in different folds. Repeat the rows themselves, or use "
                "weights= to keep each one whole."
            )
        names: Sequence[Any]
        if self.count is None:
            codes, names = rows.keys[-1].codes, rows.keys[-1].names.to_list()
        else:
            codes, names = deal(rows.source_rows(), self.count, self.seed), range(self.count)
        counts = np.bincount(codes)
        present, ends = np.flatnonzero(counts), np.cumsum(counts)
        _check_count(len(present))
        order = np.argsort(codes, kind="stable")
        return ((names[k], order[ends[k] - counts[k] : ends[k]]) for k in present.tolist())

    def check(self, rows: int, filled: int) -> None:
        """Refuse data whose `rows` fill too few folds."""
        _check_count(filled)
        if self.count is not None and rows < self.count:
            raise DataError(
                f"There are more folds ({self.count:,}) than usable rows ({rows:,}). Use fewer "
                "folds, or more data."
            )
        if filled < 2:
            raise DataError(
                "Every usable row is in the same fold, which leaves none to fit on. Give rows "
                "in two folds or more."
            )


def deal(numbers: Array, count: int, seed: int) -> Array:
    """The fold of each row number. Each run of `count` rows is shuffled into the `count` folds.

    So the folds are equal in size to within one row, and no row's fold depends on another row.
    """
    first, last = int(numbers.min()) // count, int(numbers.max()) // count
    shuffles = _shuffles(count, seed)
    chosen = _hashed(np.arange(first, last + 1), seed) % np.uint64(len(shuffles))
    return shuffles.take(chosen.astype(np.intp), axis=0).ravel()[numbers - first * count]


@lru_cache(maxsize=4)
def _shuffles(count: int, seed: int) -> Array:
    cells = np.arange(max(16_384 // count, 64) * count).reshape(-1, count)
    return np.argsort(_hashed(cells + 2**62, seed), axis=1).astype(np.int16)


def _hashed(numbers: Array, seed: int) -> Array:
    """SplitMix64 (Steele, Lea and Flood 2014), which no release of NumPy can change."""

    def mix(z: Array) -> Array:
        z = (z ^ (z >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> 27)) * np.uint64(0x94D049BB133111EB)
        return z ^ (z >> 31)

    start = mix(np.array([seed], dtype=np.uint64))
    return mix(start + (numbers.astype(np.uint64) + 1) * np.uint64(0x9E3779B97F4A7C15))


def _check_count(count: int) -> None:
    if count > MAX_FOLDS:
        raise DataError(
            f"There are at least {count:,} different folds, and at most {MAX_FOLDS:,} are allowed. "
            "Give a column with fewer values, or a number of folds."
        )


def _check_memory(count: int, summary: Summary) -> None:
    _check_count(count)
    cells = (summary.dense.size + sum(table.size for table in summary.tables.values())) // 2
    if count * cells > _MOST_CELLS:
        raise DataError(
            f"{count:,} folds of a model with {summary.basis.size:,} columns need "
            f"{count * cells * 16 / 1e9:.1f} GB of summaries. Use at most "
            f"{_MOST_CELLS // cells:,} folds, or fewer columns."
        )


def _summarize_folds(summarize: Summarizer, split: Split, rows: Rows) -> dict[Any, Summary]:
    groups, parts = list(split.groups(rows)), {}
    for fold, index in groups:
        parts[fold] = summarize(rows, index)
        _check_memory(len(groups), parts[fold])
    return parts


def _merge_folds(first: Mapping[Any, Summary], second: Mapping[Any, Summary]) -> dict[Any, Summary]:
    merged = dict(first)
    for fold, part in second.items():
        merged[fold] = merge(merged[fold], part) if fold in merged else part
        _check_memory(len(merged), merged[fold])
    return merged


def fold_summaries(problem: Problem, split: Split, extended: bool = False) -> dict[Any, Summary]:
    """The summary of each fold that has rows, in the order of the folds' labels."""
    summarize = Summarizer.of(problem.passes, extended or problem.extended)
    step = partial(_summarize_folds, summarize, split)
    parts = problem.passes.reduce(step, _merge_folds, numbered=True, checks_numbers=True)
    split.check(sum(part.n for part in parts.values()), len(parts))
    return dict(sorted(parts.items(), key=lambda item: item[0]))


def complements(parts: Sequence[Summary]) -> Iterator[Summary]:
    """For each part, the sum of all the others: those before it, plus those after it."""
    after = [parts[-1]]
    for part in parts[-2:0:-1]:
        after.append(merge(part, after[-1]))
    yield after.pop()
    before = parts[0]
    for part in parts[1:-1]:
        yield merge(before, after.pop())
        before = merge(before, part)
    yield before


def squared_errors(held: Summary, basis: Basis, residuals: DoubleDouble) -> tuple[Array, bool]:
    """rᵀ G r / Σw for each column r, given in a `basis` that has all the levels of these rows.

    Also returns whether those are as precise as they need be, or as they can be.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        held = in_basis(held, basis)
        gram, rough = held.gram(), residuals[0]
        squares = np.einsum("ia,ia->a", rough, gram[0] @ rough)
        if (cancelled := squares < 1e-4 * (held.norms**2 @ rough**2)).any():
            exact = residuals[:, :, cancelled].swapaxes(1, 2)
            images = dd.Sparse.of(exact).times(gram)
            squares[cancelled] = dd.total(dd.multiply(exact, images).swapaxes(1, 2))[0]
        doubt = held.error_bound**2 @ rough**2
        precise = held.extended or bool((doubt <= 1e-7 * squares).all())
        squares = np.where(np.isnan(squares), np.inf, np.where(squares <= 2 * doubt, 0.0, squares))
    return squares / held.total_weight, precise


def in_basis(held: Summary, basis: Basis) -> Summary:
    """Its weights keep their own scale, which a mean does not depend on."""
    if held.basis is basis:
        return held
    return rebase(held, replace(basis, weight_exponent=held.basis.weight_exponent))


def response_variance(summary: Summary) -> tuple[float, int]:
    """The weighted variance of the last variable, as v and e with the value v 4**e."""
    basis, last = summary.basis, len(summary.plan.variables)
    weight, total, squares = dd.to_fractions(summary.dense[:, [0, 0, last], [0, last, last]])
    variance = float(squares / weight - (total / weight) ** 2)
    return (variance if basis.low[-1] < basis.high[-1] else 0.0), int(basis.exponent[-1])

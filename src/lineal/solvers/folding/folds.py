"""The cross-validation driver: for each fold, the problems of its training and held-out rows."""

import operator
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple, cast

from lineal.design import Rows
from lineal.errors import DataError
from lineal.linalg.precision import Summarizer
from lineal.moments import Summary, merge
from lineal.solvers import Problem
from lineal.solvers.folding.splits import Listed, Partition, check_count, select_listed

_MOST_CELLS = 300_000_000
"""Entries in all the folds' summaries together, at 16 bytes each."""


class Fold(NamedTuple):
    """One fold: the rows to fit on, and those to score the fit on."""

    label: Any
    """Its number, or its value in the column that gives the folds."""
    training: Problem
    """The rows to fit on."""
    held: Problem
    """The rows that are held out."""


class Folds:
    """The folds that have rows, in the order of their labels.

    Where they partition the rows and are `summarized`, one pass gives each fold's summary, and
    those add up to every other. If any is then wanted in extended precision, one more pass serves.
    """

    def __init__(self, whole: Problem, split: Partition | Listed, summarized: bool = True) -> None:
        self._whole = whole
        self._split = split
        self.whole = whole
        """The problem of all the rows, which costs no further pass."""
        self.parts: dict[Any, Summary] = {}
        """Each fold's summary; empty unless they are summarised together."""
        self.sizes: dict[Any, int]
        """The number of rows that each fold holds out."""
        if not isinstance(split, Partition):
            self.sizes = {fold: len(test) for fold, (_, test) in enumerate(split)}
            return
        if summarized:
            self._summarize(extended=False)
            self.sizes = {fold: part.n for fold, part in self.parts.items()}
            self.whole = Problem(whole.passes, whole.extended, self._total)
        else:
            counts = whole.passes.reduce(partial(_count, split), operator.add, numbered=True)
            self.sizes = dict(sorted(counts.items()))
        split.check(rows=sum(self.sizes.values()), filled=len(self.sizes))

    def __iter__(self) -> Iterator[Fold]:
        for fold in self.sizes:
            yield Fold(fold, self._problem(fold, inside=False), self._problem(fold, inside=True))

    def _problem(self, fold: Any, inside: bool) -> Problem:
        """The problem of the rows inside the fold, or of its training rows."""
        if isinstance(self._split, Partition):
            select = partial(self._split.select, fold, inside)
        else:
            training, test = self._split[fold]
            select = partial(select_listed, test if inside else training)
        passes = self._whole.passes.mapped(select, renumbered=True)
        summarize = partial(self._summary, fold, inside) if self.parts else None
        return Problem(passes, self._whole.extended, summarize)

    def _summarize(self, extended: bool) -> None:
        """Makes each fold's summary in one pass, unless those at hand are precise enough."""
        if self.parts and (not extended or all(part.extended for part in self.parts.values())):
            return
        passes = self._whole.passes
        summarize = Summarizer.of(passes, extended or self._whole.extended)
        step = partial(_summarize_folds, summarize, cast(Partition, self._split))
        parts = passes.reduce(step, _merge_folds, numbered=True, checks_numbers=True)
        self.parts = dict(sorted(parts.items(), key=lambda item: item[0]))
        # Each fold's training summary, made only when its turn comes.
        self._others: Iterator[tuple[Any, Summary]] = iter(())

    def _total(self, extended: bool) -> Summary:
        self._summarize(extended)
        return reduce(merge, self.parts.values())

    def _summary(self, fold: Any, inside: bool, extended: bool) -> Summary:
        self._summarize(extended)
        if inside:
            return self.parts[fold]
        while True:  # The folds are asked for in order, so this seldom starts again.
            for label, others in self._others:
                if label == fold:
                    return others
            self._others = zip(self.parts, _complements(list(self.parts.values())), strict=True)


def _count(split: Partition, rows: Rows) -> Counter[Any]:
    return Counter({fold: len(index) for fold, index in split.groups(rows)})


def _check_memory(count: int, summary: Summary) -> None:
    """Refuses `count` folds, if that many summaries like this one would take too much memory."""
    check_count(count)
    cells = (summary.dense.size + sum(table.size for table in summary.tables.values())) // 2
    if count * cells > _MOST_CELLS:
        most = _MOST_CELLS // cells
        remedy = f"at most {most:,} folds, or fewer columns" if most > 1 else "fewer columns"
        raise DataError(
            f"{count:,} folds of a model with {summary.basis.size:,} columns need "
            f"{count * cells * 16 / 1e9:.1f} GB of summaries. Use {remedy}."
        )


def _summarize_folds(summarize: Summarizer, split: Partition, rows: Rows) -> dict[Any, Summary]:
    groups = list(split.groups(rows))
    parts = {}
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


def _complements(parts: Sequence[Summary]) -> Iterator[Summary]:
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

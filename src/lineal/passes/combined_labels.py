"""Reads ``state^year`` as one column of labels, unless the data has a column of that name."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import polars as pl

from lineal.design import Evaluated, Selection
from lineal.design.frames import FrameEvaluator
from lineal.design.labels import combine, encode
from lineal.errors import DataError
from lineal.formula import Expression
from lineal.sources import Batch, Source, Wanted, WrappedSource
from lineal.sources.names import quote

Parts = Mapping[str, tuple[str, ...]]
"""For each combined label, the columns that it is made of."""


def open_with_combined_labels(
    open_table: Callable[[Wanted], Source], wanted: Wanted, selection: Selection
) -> Source:
    """The source, with a column for each of the selection's labels that joins others by ``^``.

    It is opened only once, since the data may be a stream.
    """
    keys = [key.column for key in selection.keys if isinstance(key, Expression)]
    parts = {
        name: tuple(part.strip().strip("`") for part in name.split("^"))
        for name in (*keys, *selection.required)
        if name and "^" in name and name in wanted.columns
    }
    if not parts:
        return open_table(wanted)
    named = tuple(name for name in wanted.columns if name not in parts)
    others = [part for own in parts.values() for part in own if part not in named]
    source = open_table(
        replace(
            wanted,
            columns=named,
            optional=tuple(dict.fromkeys([*parts, *others])),
            labels=wanted.labels if wanted.everything else wanted.labels.union(others),
        )
    )
    made = {name: own for name, own in parts.items() if name not in source.schema}
    for name, own in made.items():
        if lacking := [part for part in own if part not in source.schema]:
            source.close()
            raise DataError(
                f"There is no column {quote(name)} in {source.name}, and no column "
                f"{quote(lacking[0])} from which to combine it."
            )
    return _CombiningSource(source, made) if made else source


def _with_combined(batches: Iterable[Batch], parts: Parts) -> Iterator[Batch]:
    for batch in batches:
        columns = []
        for name, own in parts.items():
            codes, labels = combine([encode(batch.frame[part]) for part in own])
            positions = pl.Series(codes)
            columns.append(labels.gather(positions.set(positions < 0, None)).alias(name))
        yield replace(batch, frame=batch.frame.with_columns(columns))


class _CombiningSource(WrappedSource):
    """Another source, whose batches gain the combined labels."""

    def __init__(self, inner: Source, parts: Parts) -> None:
        super().__init__(inner)
        self._parts = parts
        if hasattr(inner, "feed"):  # on a cluster, whose workers read the batches themselves
            self.feed = self._remote_feed

    def _remote_feed(self, evaluator: FrameEvaluator) -> Any:
        given = {
            each.name: getattr(evaluator, each.name) for each in fields(evaluator) if each.init
        }
        return self.inner.feed(_CombiningEvaluator(**given, parts=self._parts))  # type: ignore[attr-defined]

    def batches(self) -> Iterator[Batch]:
        return _with_combined(self.inner.batches(), self._parts)


@dataclass(frozen=True, kw_only=True)
class _CombiningEvaluator(FrameEvaluator):
    """Adds the combined labels to the batches that it is given."""

    parts: Parts

    def __call__(self, batches: Iterable[Batch], start: int | None = None) -> Iterator[Evaluated]:
        return super().__call__(_with_combined(batches, self.parts), start)

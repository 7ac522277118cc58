"""Opens a source for a job that has lags, or that needs its rows' places in time."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from lineal.design import Selection
from lineal.design.timeline import Timeline
from lineal.errors import UnavailableError
from lineal.formula import Expression, parse_formula
from lineal.sources import Source, Wanted


class SeriesNeeds:
    """What a job that evaluates these expressions needs to know about time."""

    def __init__(
        self, timeline: Timeline | None, expressions: Iterable[Expression], selection: Selection
    ) -> None:
        evaluated = (*expressions, *selection.expressions())
        self.reads = {read for each in evaluated for read in each.shifted_reads}
        self.timeline = timeline or Timeline()
        self._has_places = selection.placed or (selection.ordered and timeline is not None)

    def __bool__(self) -> bool:
        return bool(self.reads) or self._has_places

    def open(self, open_table: Callable[[Wanted], Source], wanted: Wanted) -> Source:
        """A `SeriesSource`. `open_table` must give one that can be read again, in one order."""
        from lineal.passes.series.source import SeriesSource

        source = open_table(self._with_own_columns(wanted))
        try:
            if hasattr(source, "feed"):
                raise UnavailableError(
                    "Lags and errors that follow time need each row's neighbours, which "
                    f"{source.name} may hold in another partition. Give lineal the files."
                )
            return SeriesSource(source, self.timeline, self.reads)
        except BaseException:
            source.close()
            raise

    def _with_own_columns(self, wanted: Wanted) -> Wanted:
        time = self.timeline.time
        of_time = frozenset(time.columns if time else ())
        new_units = frozenset(self.timeline.unit).difference(wanted.columns)
        return replace(
            wanted,
            columns=tuple(dict.fromkeys((*wanted.columns, *self.timeline.columns))),
            labels=(wanted.labels - of_time) | (frozenset() if wanted.everything else new_units),
            compared=wanted.compared | of_time,
            dates=wanted.dates.union(time.date_columns if time else ()),
            at_once=True,
        )


def within_groups(selection: Selection, by: Iterable[str], formula: str) -> Timeline | None:
    """The timeline of a fit to each group. Unless it names a unit, each group is a series."""
    timeline = selection.timeline
    if timeline is None:
        needs = SeriesNeeds(None, parse_formula(formula).expressions, selection)
        return Timeline(unit=tuple(by)) if needs else None
    if timeline.unit:
        return timeline
    return replace(timeline, unit=tuple(name for name in by if name not in timeline.columns))

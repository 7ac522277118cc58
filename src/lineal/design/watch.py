"""Watches the rows of a new fit for signs that its formula does not mean what it seems to."""

import re
from collections.abc import Iterator, Mapping

import polars as pl

from lineal.design.column_types import NUMBERS
from lineal.design.plan import Plan
from lineal.design.selection import Selection
from lineal.errors import DataError, warn
from lineal.formula import Expression, parse_formula
from lineal.formula.nodes import Chain, Column, Constant, Membership, Node, walk
from lineal.formula.spelling import spell_name
from lineal.formula.stored import Stored, ValueLabels, spell_code
from lineal.sources import Batch
from lineal.sources.names import quote
from lineal.support.messages import listing, option

_LABELS_SHOWN = 8
_NO_ANSWER = re.compile(
    r"refus|don.?t know|do not know|no answer|not (?:applic|answer|ascert|stated|report)"
    r"|inapplic|missing|unknown|^(?:dk|na|n/a|iap)$",
    re.IGNORECASE,
)
"""The labels that surveys give to codes which are no answer."""
_FEWEST_AMOUNTS = 3
"""With fewer unlabelled values than this, their range means little."""
_MEASURED_SHARE = 0.9
_MEASURED_ROWS = 1_000
"""Fractions are measurements, not labels, if over that share of so many first rows all differ."""


class Watch:
    """Sees every batch of one pass, and then gives its warnings."""

    def __init__(self, plan: Plan, selection: Selection) -> None:
        self._plan = plan
        self._selection = selection
        self._is_first = True
        text = {column.name for column in plan.columns if column.kind == "text"}
        self._unmatched = {
            (column, labels): expression.text
            for expression in (plan.expressions if text else ())
            for node in walk(expression.node)
            for column, labels in _tests_of_labels(node)
            if column in text
        }
        """Each test of a column against some labels that no row has met, and where it stands."""
        self._seen: dict[str, dict[str, None]] = {}
        """For those columns, the first labels that they do have."""
        self._amounts: dict[str, _Amounts] = {}

    def add(self, batch: Batch) -> None:
        if self._is_first and self._plan.absorbed:
            self._check_absorbed(batch)
        self._is_first = False
        if self._unmatched:
            self._match_labels(batch.frame)
        if batch.stored:
            self._follow_amounts(batch.frame, batch.stored)

    def finish(self) -> None:
        for (column, labels), text in self._unmatched.items():
            seen = sorted(self._seen.get(column, ()))
            if not seen:
                continue
            shown = [quote(label) for label in seen[:_LABELS_SHOWN]]
            found = listing([*shown, "others"] if len(seen) > len(shown) else shown, len(seen) + 1)
            warn(
                f"No row of column {quote(column)} has the label "
                f"{' or '.join(map(quote, labels[:_LABELS_SHOWN]))}, so {text} tests for something "
                f"that never occurs. Its labels are {found}."
            )
        for name, amounts in self._amounts.items():
            amounts.warn_of_codes(name)

    def _match_labels(self, frame: pl.DataFrame) -> None:
        for column, labels in list(self._unmatched):
            known = self._plan.value_labels.get(column)
            values = frame[column].cast(pl.String)
            sought = [known.level(label, column) for label in labels] if known else labels
            if values.is_in(sought).any():
                del self._unmatched[column, labels]
            elif len(seen := self._seen.setdefault(column, {})) <= _LABELS_SHOWN:
                distinct = values.drop_nulls().unique(maintain_order=True)
                seen.update(dict.fromkeys(distinct.head(_LABELS_SHOWN + 1)))

    def _follow_amounts(self, frame: pl.DataFrame, stored: Mapping[str, Stored]) -> None:
        """Follow each labelled column that the model takes for a number, as it is or in sums."""
        where = self._selection.where
        computed = [part.expression for part in (*self._plan.variables, *self._plan.splines)]  # type: ignore[attr-defined]
        used = {name for each in computed if each for name in (each.column, *each.numeric_columns)}
        # A condition on the column shows that the user knows its values.
        used.difference_update(where.columns if where else ())
        for column in self._plan.columns:
            labels = stored.get(column.name)
            is_amount = column.name in used and column.kind in NUMBERS
            if is_amount and isinstance(labels, ValueLabels) and labels.are_numbers:
                self._amounts.setdefault(column.name, _Amounts(labels)).add(frame[column.name])

    def _check_absorbed(self, batch: Batch) -> None:
        """Notice a measurement after the bar, where R's ivreg would have an instrument."""
        for factor in self._plan.absorbed:
            name = factor.parts[0].column
            if len(factor.parts) > 1 or name is None or not _is_measured(batch.frame[name]):
                continue
            values = batch.frame[name].drop_nans().drop_nulls()
            message = (
                f"After '|', each value of {name} gets an effect of its own, but nearly all of its "
                "values differ. " + _instrument_hint(self._plan, factor.parts[0])
            )
            is_all = batch.progress == 1 and self._selection.frequency is None
            if is_all and self._selection.singletons == "drop" and values.is_unique().all():
                raise DataError(message)  # No row would be left to fit.
            warn(message)
            return


class _Amounts:
    """A labelled column that is used as a number: which codes occur, and the range of the rest."""

    def __init__(self, labels: ValueLabels) -> None:
        self._labels = dict(zip(map(float, labels.codes), labels.labels, strict=True))
        self._stored = labels
        self._codes: set[float] = set()
        self._others: set[float] = set()
        """The least and the greatest unlabelled values of each batch, and a few more."""

    def add(self, column: pl.Series) -> None:
        numbers = column if column.dtype.is_numeric() else self._stored.numbers(column)
        values = numbers.cast(pl.Float64).drop_nulls().unique()
        is_code = values.is_in(list(self._labels))
        self._codes.update(values.filter(is_code))
        others = values.filter(~is_code).sort()
        self._others.update(others.head(_FEWEST_AMOUNTS), others.tail(1))

    def warn_of_codes(self, name: str) -> None:
        codes = sorted(filter(self._is_no_amount, self._codes))
        if not codes:
            return
        named = [f"{spell_code(code)} ({quote(self._labels[code])})" for code in codes]
        condition = f"{spell_name(name)} not in [{', '.join(map(spell_code, codes))}]"
        warn(
            f"Column {quote(name)} is used as a number, but has the labelled "
            f"code{'s' if len(codes) > 1 else ''} {listing(named)}. If such rows have no true "
            "value, leave them out with " + option("where", condition) + "."
        )

    def _is_no_amount(self, code: float) -> bool:
        """Whether its label says so, or it is far from the amounts. The ends of a scale are not."""
        if _NO_ANSWER.search(self._labels[code]):
            return True
        if code == 0 or len(self._others) < _FEWEST_AMOUNTS:
            return False
        low, high = min(self._others), max(self._others)
        is_two_sided = min(self._labels) == -max(self._labels)  # as a scale from -3 to 3 is
        is_only_negative = code < 0 <= low and not is_two_sided
        # A scale may have labels on several steps at its end, which reach the amounts one by one.
        steps = {*self._labels, *self._others}
        toward = 1 if code < low else -1
        near = code
        while not low <= near <= high and near + toward in steps:
            near += toward
        return is_only_negative or max(low - near, near - high) > high - low


def _tests_of_labels(node: Node) -> Iterator[tuple[str, tuple[str, ...]]]:
    """The column and the labels, if the node asks whether a column has one of some labels."""
    match node:
        case Chain(_, (Column(name), Constant(str(label))), ("==" | "!=",)):
            yield name, (label,)
        case Chain(_, (Constant(str(label)), Column(name)), ("==" | "!=",)):
            yield name, (label,)
        case Membership(Column(name), values) if values:
            if all(isinstance(value, str) for value in values):
                yield name, tuple(map(str, values))


def _is_measured(column: pl.Series) -> bool:
    """Whether the first values are fractions that nearly all differ."""
    if not column.dtype.is_float():
        return False
    top = column.head(_MEASURED_ROWS).drop_nans().drop_nulls()
    has_fractions = (top != top.floor()).any()
    return has_fractions and top.n_unique() > _MEASURED_SHARE * len(top)


def _instrument_hint(plan: Plan, measured: Expression) -> str:
    """The formula in lineal's spelling, if what follows the bar was meant as its instruments."""
    formula = parse_formula(plan.formula).expand(plan.dot)
    after = [part.text for part in plan.absorbed_labels]
    terms = [":".join(factor.source for factor in term.factors) for term in formula.terms]
    # In ivreg a control stands on both sides of the bar, and an instrumented term only before it.
    instruments = [each for each in after if each not in terms]
    instrumented = [each for each in terms if each not in after][: len(instruments)]
    if not instrumented or formula.instruments:
        return f"For a slope, put {measured.text} before the '|'."
    controls = [each for each in terms if each not in instrumented]
    left = " + ".join(response.source for response in formula.responses)
    return (
        f"If it is an instrument for {listing(instrumented)}, write {left} ~ "
        f"{' + '.join(controls) or '1'} | {' + '.join(instrumented)} ~ {' + '.join(instruments)}."
    )

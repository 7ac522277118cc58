"""Average effects and means: from the question, through one pass, to the table."""

import itertools
import math
import operator
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from lineal.design import Numeric, PlanTerm
from lineal.design.labels import as_text
from lineal.design.timeline import evaluated
from lineal.errors import OptionError, UnavailableError, warn
from lineal.fitting.answers import averaged_rows, settings
from lineal.fitting.answers.pairs import (
    ONLY_P_IS_ADJUSTED,
    Adjustment,
    Gradients,
    adjust,
    count_pairs,
    pairs_of,
    read_pairs,
)
from lineal.fitting.options import is_boolean, read_level, read_switch
from lineal.formula import Expression, nodes
from lineal.inference.answers import delta_method
from lineal.inference.answers.averages import Average, Averager
from lineal.inference.answers.derivatives import derivative
from lineal.kernels import Array
from lineal.kinds import Feature, require
from lineal.model import Model
from lineal.model.record import ARRAY
from lineal.passes import Feed
from lineal.solvers import Solution
from lineal.support.messages import Note, advice, listing, option

_MOST_LEVELS = 200
"""Of a text column that is only compared, as in ``I(g == "a")``, whose levels no fit keeps."""
_ROUNDING = 1e-12
"""Of a variance that is at most 1/4."""

_RESULTS = ("column", "level", "estimate", "se", "t", "p", "lower", "upper")


class Answer(NamedTuple):
    """A table of estimates, and what its reader must be told."""

    frame: pl.DataFrame
    notes: list[Note]
    references: dict[str, str]
    """For each column with levels, the one that the others are compared with."""

    def announced(self) -> pl.DataFrame:
        for note in self.notes:
            warn(note.text)
        return self.frame


@dataclass
class _Lines:
    """One group's lines of the table, by column, since all the pairs of some means are many.

    Each line's estimate is the average at position `plus`, less that at `minus` unless that is -1.
    """

    points: list[int] = field(default_factory=list)
    """Which combination of the values in ``at`` each is for."""
    columns: list[str] = field(default_factory=list)
    levels: list[str | None] = field(default_factory=list)
    """None for a slope."""
    plus: list[int] = field(default_factory=list)
    minus: list[int] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.plus)

    def add(
        self,
        point: int,
        column: str,
        levels: Sequence[str | None],
        plus: Iterable[int],
        minus: Iterable[int] | None = None,
    ) -> None:
        """A line for each of the `levels`."""
        self.points += [point] * len(levels)
        self.columns += [column] * len(levels)
        self.levels += levels
        self.plus += plus
        self.minus += [-1] * len(levels) if minus is None else minus

    def name(self, line: int) -> str:
        level = self.levels[line]
        return self.columns[line] if level is None else f"{self.columns[line]}[{level}]"


def effects(
    model: Model, data: Any, of: Any, *, by: Any, at: Any, level: Any, weights: Any, weighted: Any
) -> Answer:
    """The answer of `Fit.effects`, which describes the options."""
    by = read_by(by)
    weighted = _read_weighted(model, weighted, weights)
    with averaged_rows.open_rows(model, data, weights, by, weighted=weighted) as feed:
        return Question(model, feed, by, at, level, weighted=weighted).effects(of)


def means(
    model: Model,
    data: Any,
    of: Any,
    *,
    by: Any,
    at: Any,
    pairs: Any,
    level: Any,
    weights: Any,
    weighted: Any,
) -> Answer:
    """The answer of `Fit.means`, which describes the options."""
    by = read_by(by)
    pairs = read_pairs(pairs) or False
    weighted = _read_weighted(model, weighted, weights)
    with averaged_rows.open_rows(model, data, weights, by, weighted=weighted) as feed:
        return Question(model, feed, by, at, level, weighted=weighted).means(of, pairs)


def _read_weighted(model: Model, weighted: Any, weights: Any) -> bool:
    """The option ``weighted``, checked. `weights` is easily mistaken for it."""
    weighted = read_switch("weighted", weighted)
    selection = model.selection
    switch = option("weighted", text="weighted=True")
    if weighted and selection.weights is None:
        raise OptionError(
            switch
            + " averages with the fit's weights, and it has none. "
            + advice("fit with " + option("weights"), "leave it out")
        )
    takes_array = ARRAY in (selection.weights, selection.frequency)
    if is_boolean(weights) or (weights is not None and not takes_array):
        first = "" if selection.weights is not None else "fit with the weights, and "
        raise OptionError(
            option("weights")
            + " only repeats an array that the fit was given, so leave it out here. "
            + advice(f"for a weighted average, {first}use " + switch)
        )
    return weighted


def read_by(by: Any) -> list[str]:
    """The option ``by`` as a list of distinct names."""
    if by is None:
        return []
    names = list(by) if isinstance(by, list | tuple) else [by]
    if not all(isinstance(name, str) for name in names):
        raise OptionError(option("by") + " takes the name of a column, or a list of names.")
    return list(dict.fromkeys(names))


def is_zero_one(solution: Solution, v: int) -> bool:
    """Whether a variable was 0 or 1 in every fitted row, which is when x(1 - x) averages 0."""
    basis = solution.coding.basis
    if (basis.low[v], basis.high[v]) != (0, 1) or (summary := solution.summary) is None:
        return False
    centre, squares = summary.dense[0, [0, 1 + v], 1 + v] / summary.total_weight
    mean = basis.origin[v] + centre / basis.scale[v]
    variance = (squares - centre**2) / basis.scale[v] ** 2
    return bool(mean * (1 - mean) - variance < _ROUNDING)


class Question:
    """The averages that one answer needs, gathered so that a single pass gives them all."""

    def __init__(
        self,
        model: Model,
        feed: Feed,
        by: Sequence[str] = (),
        at: Any = None,
        level: Any = 0.95,
        *,
        weighted: bool = False,
    ) -> None:
        self.model = model
        self.feed = feed
        self.by = by
        self.weighted = weighted
        self.level = read_level(level)
        self.basis = model.solution.coding.basis
        self.averager = Averager(self.basis)
        self.schema = averaged_rows.schema_of(model.plan, feed)
        self.at = settings.read_at(at, self.schema)
        self.grouping_columns = model.level_effects.columns | self._only_random()
        """Those whose levels have effects that are not among the coefficients."""
        self.averages: list[Average] = []
        self.lines = _Lines()
        self.notes: list[Note] = []
        self.references: dict[str, str] = {}
        self.stepped: set[str] = set()
        """The columns whose slope leaves out some jumps."""

    def effects(self, of: Any) -> Answer:
        """The slope of each column in `of`, or the difference of each level from the reference."""
        names = self.names(of)
        levels = self.levels(names)
        points = self._points()
        if fixed := [name for name in levels if name in self.at]:
            if of is not None:
                raise OptionError(
                    f"The effect of {fixed[0]} compares its levels, so "
                    + option("at")
                    + " cannot also fix it."
                )
            names = [name for name in names if name not in fixed]
        for name in names:
            if name in levels:
                self.references[name] = self._reference(name, list(levels[name]))
            else:
                self._note_steps(name)
            for point, where in enumerate(points):
                if name not in levels:
                    slope = self._add(where, Average(), name, slope=True)
                    self.lines.add(point, name, [None], [slope])
                    continue
                added = {k: self._add(where, each, name) for k, each in levels[name].items()}
                reference = added.pop(self.references[name])
                self.lines.add(point, name, list(added), added.values(), [reference] * len(added))
        return self._answer()

    def means(self, of: Any, pairs: Adjustment | Literal[False]) -> Answer:
        """The average prediction in each cell of some columns, or with `pairs` the differences."""
        is_list = isinstance(of, list | tuple) and of and all(isinstance(n, str) for n in of)
        if not (isinstance(of, str) or is_list):
            raise OptionError(option("of") + " takes the name of a column, or a list of names.")
        names = list(dict.fromkeys(self.names(of)))
        cells = self._cells(names, reference_first=bool(pairs))
        heading = ":".join(names)
        points = self._points()
        self._require_changeable(() if pairs else self.at)
        self._require_unlagged(self.at)
        if pairs:
            count = len(points) * count_pairs(len(cells), pairs)
            averaged_rows.check_estimates(count, self.basis.size)
        # In a difference of one column's levels, what does not move with that column cancels.
        moved = names[0] if pairs and len(names) == 1 else None
        labels = [label for label, _ in cells]
        if pairs:
            firsts, seconds = pairs_of(len(cells), pairs)
            of_means = pl.Series(labels, dtype=pl.String)
            labels = (of_means.gather(seconds) + " - " + of_means.gather(firsts)).to_list()
        for point, where in enumerate(points):
            added = np.array([self._add(where, each, moved) for _, each in cells])
            if pairs:
                self.lines.add(
                    point, heading, labels, added[seconds].tolist(), added[firsts].tolist()
                )
            else:
                self.lines.add(point, heading, labels, added.tolist())
        return self._answer(pairs or None, are_levels=not pairs)

    def _cells(self, names: Sequence[str], reference_first: bool) -> list[tuple[str, Average]]:
        """The label and setting of each combination of the columns' levels.

        Values that ``at`` gives for a column are its levels, and keep their order.
        """
        own_levels = self.levels([name for name in names if name not in self.at])
        choices = []
        for name in names:
            if name in self.at:
                levels = self._settings(name, self.at.pop(name))
            elif name not in own_levels:
                raise OptionError(
                    f"{name} is a number, and has no levels. "
                    + advice("give its values in " + option("at", text=f"at={{{name!r}: [1, 2]}}"))
                )
            else:
                levels = own_levels[name]
                if reference_first:
                    reference = self._reference(name, list(levels))
                    levels = {reference: levels[reference]} | levels
            choices.append(levels)
        averaged_rows.check_size(1, math.prod(map(len, choices)), self.basis.size)
        return [
            (":".join(labels), _joined(*map(operator.getitem, choices, labels)))
            for labels in itertools.product(*choices)
        ]

    def names(self, of: Any) -> list[str]:
        """Columns, in the formula's order; or a computed category, under its name as a term."""
        plan = self.model.plan
        if of is None:
            every = dict.fromkeys(itertools.chain(*map(self.columns_of, plan.terms), self.schema))
            free = [name for name in every if name not in self.grouping_columns]
            unlagged = [name for name in free if name not in self._lagged()]
            if not unlagged:
                self._require_unlagged(free)
            return unlagged
        terms = {"".join(c.name.split()): c.expression.column or c.name for c in plan.categories}
        names = [
            terms.get("".join(str(name).split())) or settings.find_name(name, self.schema, "of")
            for name in (of if isinstance(of, list | tuple) else [of])
        ]
        self._require_changeable(names)
        self._require_unlagged(names)
        return names

    def _only_random(self) -> set[str]:
        """The columns that are in a mixed fit's random terms, and in no fixed one."""
        plan = self.model.plan
        if not plan.random:
            return set()
        return set(plan.predictor_columns).difference(*map(self.columns_of, plan.terms))

    def _lagged(self) -> set[str]:
        """The columns that the predictors read at other times."""
        expressions = evaluated(self.model.plan, with_response=False)
        return {name for each in expressions for name, _ in each.shifted_reads}

    def _require_unlagged(self, names: Iterable[str]) -> None:
        for name in sorted(self._lagged().intersection(names)):
            raise UnavailableError(
                f"{name} enters the model at other times too, so its effect depends on how long a "
                "change lasts. Read each lag's coefficient, or add them up with estimate()."
            )

    def _require_changeable(self, names: Iterable[str]) -> None:
        for name in self.grouping_columns.intersection(names):
            require(Feature.EFFECT_OF_FACTOR, self.model.solution, name)

    def columns_of(self, term: PlanTerm) -> list[str]:
        """The data's columns that a term reads."""
        return list(dict.fromkeys(c for f in term.factors for c in self._expression_of(f).columns))

    def _expression_of(self, factor: Any) -> Expression:
        plan = self.model.plan
        if not isinstance(factor, Numeric):
            return plan.categories[factor.category].expression
        spline = next((s for s in plan.splines if s.first == factor.variable), None)
        own = (spline or plan.variables[factor.variable]).expression
        return own or Expression.of_column(factor.name)

    def levels(self, names: Sequence[str]) -> dict[str, dict[str, Average]]:
        """For those columns that have levels and no slope, each level's setting."""
        found = {}
        unknown = {}  # Only the rows can tell. Each is with the most values that it may have.
        for name in names:
            if (c := self._category(name)) is not None:
                labels = self.basis.levels[c]
                if self.model.plan.categories[c].expression.column:
                    found[name] = self._settings(name, labels)
                else:
                    found[name] = {k: Average(levels={c: i}) for i, k in enumerate(labels)}
                continue
            dtype = self.schema[name]
            users = self.averager.users[name]
            bare = [o.variables[0] for o in users.inputs if o.expression.column and not o.spline]
            if dtype == pl.Boolean or (bare and is_zero_one(self.model.solution, bare[0])):
                found[name] = self._settings(name, (False, True) if dtype == pl.Boolean else (0, 1))
            elif dtype.is_numeric() and not bare:
                unknown[name] = 2
            elif not (dtype.is_numeric() or dtype.is_temporal() or any(self._sloped(name))):
                unknown[name] = _MOST_LEVELS
        seen = averaged_rows.distinct_values(self.feed, dict(unknown))
        for name, most in unknown.items():
            values = seen[name].sort().to_list() if name in seen else None
            if most == _MOST_LEVELS and not values:
                raise UnavailableError(
                    f"{name} holds text, and the rows have none or over {most} different labels. "
                    + advice("name other columns with " + option("of"))
                )
            if values and (most == _MOST_LEVELS or values == [0, 1]):
                found[name] = self._settings(name, values)
        return found

    def _category(self, name: str) -> int | None:
        """The category that is this column, or is the only way in which it enters the model."""
        categories = self.model.plan.categories
        if name not in self.schema:
            return [category.name for category in categories].index(name)
        users = self.averager.users[name]
        own = [c for c in users.categories if categories[c].expression.columns == (name,)]
        if bare := settings.bare_categories(self.basis, name):
            return bare[0]
        is_only_use = not users.inputs and len(users.categories) == 1
        return own[0] if own and is_only_use else None

    def _reference(self, name: str, labels: list[str]) -> str:
        c = self._category(name)
        return labels[0 if c is None else self.model.solution.coding.references[c] or 0]

    def _settings(self, name: str, values: Sequence[Any]) -> dict[str, Average]:
        """For each distinct value, by its label, the average with the column set to it."""
        if any(map(is_boolean, values)):
            self._require_truth_values(name)
        made = [settings.setting(self.averager, name, v, self.schema[name]) for v in values]
        return {
            as_text(each.values[name])[0] if each.values else value: each
            for value, each in zip(values, made, strict=True)
        }

    def _require_truth_values(self, name: str) -> None:
        """Refuse True and False for an amount. In a column of 0 and 1, they are its two values."""
        dtype = self.schema[name]
        if not (dtype.is_numeric() or dtype == pl.Duration):
            return
        levels = self.levels([name]).get(name)
        if levels is None or not levels.keys() <= {"0", "1"}:
            raise OptionError(
                option("at") + f" gives {name} the value True or False, but it holds other "
                "numbers than 0 and 1. Give a number."
            )

    def _sloped(self, name: str) -> Iterator[bool]:
        """For each part of the model that reads the column's value, whether it has a slope."""
        users = self.averager.users[name]
        plan = self.model.plan
        for expression, *_ in users.inputs:
            empty = pl.DataFrame(schema={each: self.schema[each] for each in expression.columns})
            if expression.column or derivative(expression.node, name, empty) is not None:
                yield True
            elif _reads_value(expression.node, name):
                yield False
        for c in users.categories:
            if _reads_value(plan.categories[c].expression.node, name):
                yield False

    def _note_steps(self, name: str) -> None:
        """Notes a column that moves the prediction by jumps, as in ``floor(x)``."""
        sloped = list(self._sloped(name)) if not self.model.plan.from_arrays else [True]
        if sloped and all(sloped):
            return
        self.stepped.add(name)
        lead = "also moves" if any(sloped) else "moves only"
        fate = "leaves those jumps out" if any(sloped) else "is 0"
        remedy = option("means", text=f"means(data, {name!r}, at={{{name!r}: [a, b]}}, pairs=True)")
        text = f"The prediction {lead} in steps with {name}, so its average slope {fate}. "
        self.notes.append(Note(text + advice("compare two of its values with " + remedy)))

    def _points(self) -> list[Average]:
        """Every combination of the values in `at`."""
        if both := self.at.keys() & self.by:
            raise OptionError(
                option("at") + " and " + option("by") + f" both name {min(both)}. Choose one."
            )
        averaged_rows.check_size(1, math.prod(map(len, self.at.values())), self.basis.size)
        choices = (self._settings(name, values).values() for name, values in self.at.items())
        return [_joined(*parts) for parts in itertools.product(*choices)]

    def _add(self, where: Average, what: Average, column: str | None, slope: bool = False) -> int:
        """Asks the pass for one more average, with both settings. Returns its position."""
        column = column if column in self.schema else None
        self.averages.append(replace(_joined(where, what), column=column, slope=slope))
        return len(self.averages) - 1

    def _answer(self, adjustment: Adjustment | None = None, are_levels: bool = False) -> Answer:
        """Runs the pass. The estimates `are_levels` of the prediction, or else differences."""
        if not self.lines:
            raise UnavailableError("There is nothing to compare: no predictor varies here.")
        model = self.model
        averaged = averaged_rows.average(
            self.averager,
            self.feed,
            self.averages,
            self.by,
            model.level_effects,
            weighted=self.weighted,
        )
        gradients = self._gradients(averaged.gradients)
        values = self._values(gradients)
        if are_levels and model.level_effects.factors:
            values = self._with_level_effects(values, averaged.effects)
        n_groups = len(averaged.gradients)
        fixed = [self.values_of(name, given) for name, given in self.at.items()]
        if adjustment:
            n_families = n_groups * math.prod(map(len, fixed))
            self._adjust(values, gradients, adjustment, n_families)
        columns = [
            *self._labels(averaged.keys, fixed, n_groups),
            *(pl.Series(name, each, nan_to_null=True) for name, each in values.items()),
        ]
        return Answer(pl.DataFrame(columns), self.notes, self.references)

    def _adjust(
        self,
        values: dict[str, Array],
        gradients: Gradients,
        adjustment: Adjustment,
        n_families: int,
    ) -> None:
        """Adjusts the values in place. Each group and point of ``at`` is a family of its own."""
        size = gradients.count // n_families
        if adjustment == "holm" and size > 1 and self.model.estimates.has_errors:
            self.notes.append(Note(ONLY_P_IS_ADJUSTED))
        for start in range(0, gradients.count, size):
            own = slice(start, start + size)
            adjust(
                {name: each[own] for name, each in values.items()},
                adjustment,
                estimates=self.model.estimates,
                gradients=gradients.within(own),
                level=self.level,
            )

    def _gradients(self, averages: Array) -> Gradients:
        """Those of each estimate of each group in turn, from an array for each group."""
        averaged_rows.check_estimates(len(averages) * len(self.lines), self.basis.size)
        starts = averages.shape[1] * np.arange(len(averages))[:, None]
        minus = np.array(self.lines.minus)
        return Gradients.of(
            averages=averages.reshape(-1, self.basis.size),
            plus=(starts + np.array(self.lines.plus)).ravel(),
            minus=np.where(minus < 0, -1, starts + minus).ravel(),
        )

    def _values(self, gradients: Gradients) -> dict[str, Array]:
        """The estimates with their errors; NaN for one that has no value, with a note of why."""
        parts = []
        lacking = []
        for piece in gradients.pieces():
            is_infinite = np.isnan(piece @ np.zeros(piece.shape[1]))  # 0 times infinity is NaN.
            piece.data[is_infinite.repeat(np.diff(piece.indptr))] = 0
            is_unknown = ~delta_method.estimable(self.model.solution, piece)
            part = delta_method.of_gradients(self.model.estimates, piece)
            part[:, is_infinite | is_unknown] = np.nan
            parts.append(part)
            lacking.append([is_infinite, is_unknown])
        self._note_undefined(*np.hstack(lacking))
        estimate, se, df = np.hstack(parts)
        return delta_method.tested(estimate, se, df, self.level)

    def _with_level_effects(self, values: dict[str, Array], effects: Array) -> dict[str, Array]:
        """The means with each group's average effect added, which leaves them without errors."""
        added = np.ldexp(effects, self.model.solution.exponent).repeat(len(self.lines))
        text = "These means hold the absorbed effects, whose errors are not computed. "
        remedy = "see the errors of their differences with " + option("tukey", text='pairs="tukey"')
        self.notes.append(Note(text + advice(remedy)))
        unknown = np.full(len(added), np.nan)
        return dict.fromkeys(values, unknown) | {"estimate": values["estimate"] + added}

    def _labels(
        self, keys: list[pl.Series], fixed: list[pl.Series], n_groups: int
    ) -> list[pl.Series]:
        """The columns that say which estimate each line is: ``by``, ``at``, column and level."""
        lines = self.lines
        group_of = np.arange(n_groups).repeat(len(lines))
        row_of = np.tile(np.arange(len(lines)), n_groups)
        front = [key.gather(group_of) for key in keys]
        if fixed:
            points = np.array(lines.points)[row_of]
            places = np.unravel_index(points, list(map(len, fixed)))
            front += map(pl.Series.gather, fixed, places)
        return [
            *(each.alias(f"{each.name}_key") if each.name in _RESULTS else each for each in front),
            pl.Series("column", lines.columns).gather(row_of),
            pl.Series("level", lines.levels, pl.String).gather(row_of),
        ]

    def values_of(self, name: str, values: Sequence[Any]) -> pl.Series:
        """The different values that a column is set to, in the column's own kind."""
        made = self._settings(name, values)
        if not all(each.values for each in made.values()):
            return pl.Series(name, list(made))
        frames = (each.values[name].to_frame() for each in made.values())
        return pl.concat(frames, how="vertical_relaxed").to_series()

    def _note_undefined(self, is_infinite: Array, is_unknown: Array) -> None:
        causes = (
            "in some row the prediction or its slope is undefined, as the slope of sqrt(x) is at 0",
            "it needs a combination of values that the fitted rows lack, such as an empty cell, or "
            "a change in one of some columns that only moved together",
        )
        for lacking, cause in zip((is_infinite, is_unknown), causes, strict=True):
            names = (self.lines.name(i % len(self.lines)) for i in np.flatnonzero(lacking).tolist())
            if listed := listing(list(dict.fromkeys(names))):
                self.notes.append(Note(f"The answer for {listed} is not estimable: {cause}."))


def _joined(*settings: Average) -> Average:
    """One average that makes all these settings."""
    return Average(
        {name: value for each in settings for name, value in each.values.items()},
        {c: level for each in settings for c, level in each.levels.items()},
    )


def _reads_value(node: nodes.Node, column: str) -> bool:
    """Whether the node uses more of the column than whether it is missing."""
    if isinstance(node, nodes.Call) and node.function == "is_missing":
        return False
    return node == nodes.Column(column) or any(
        _reads_value(n, column) for n in nodes.children(node)
    )

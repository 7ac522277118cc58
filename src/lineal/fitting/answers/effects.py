"""Average effects and means: from the question, through one pass, to the table."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from lineal.design import Numeric, PlanTerm
from lineal.design.labels import as_text
from lineal.errors import OptionError, UnavailableError, warn
from lineal.fitting.answers import averaged_rows, settings
from lineal.fitting.options import read_level
from lineal.formula import Expression, nodes
from lineal.inference.answers import estimating
from lineal.inference.answers.averages import Average, Averager
from lineal.inference.answers.derivatives import derivative
from lineal.kernels import Array
from lineal.messages import Note, advice, listing, option
from lineal.model import Model
from lineal.passes import Feed
from lineal.solvers import Solution

_MOST_LEVELS = 200
"""Of a text column that is only compared, as in ``I(g == "a")``, whose levels no fit keeps."""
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


class _Row(NamedTuple):
    """One estimate: the average at position `plus`, less that at `minus`."""

    point: int
    column: str
    level: str | None
    plus: int
    minus: int | None = None


def effects(
    model: Model, data: Any, of: Any, by: Any, at: Any, level: Any, weights: Any = None
) -> Answer:
    by = read_by(by)
    with averaged_rows.open_rows(model, data, weights, by) as feed:
        return Question(model, feed, by, at, level).effects(of)


def means(
    model: Model, data: Any, of: Any, by: Any, at: Any, pairs: Any, level: Any, weights: Any = None
) -> Answer:
    by = read_by(by)
    if not isinstance(pairs, bool | np.bool_):
        raise OptionError(option("pairs", pairs) + " is not True or False.")
    with averaged_rows.open_rows(model, data, weights, by) as feed:
        return Question(model, feed, by, at, level).means(of, bool(pairs))


def read_by(by: Any) -> list[str]:
    names = [] if by is None else list(by) if isinstance(by, list | tuple) else [by]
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
    return bool(mean * (1 - mean) - (squares - centre**2) / basis.scale[v] ** 2 < 1e-12)


class Question:
    """The averages that one answer needs, gathered so that a single pass gives them all."""

    def __init__(
        self, model: Model, feed: Feed, by: Sequence[str] = (), at: Any = None, level: Any = 0.95
    ) -> None:
        self.model, self.feed, self.by, self.level = model, feed, by, read_level(level)
        self.basis = model.solution.coding.basis
        self.averager = Averager(self.basis)
        self.schema = averaged_rows.schema_of(model.plan, feed)
        self.at = settings.read_at(at, self.schema)
        self.absorbed = {name for each in model.plan.absorbed_labels for name in each.columns}
        self.averages: list[Average] = []
        self.rows: list[_Row] = []
        self.notes: list[Note] = []
        self.references: dict[str, str] = {}
        self.stepped: set[str] = set()
        """The columns whose slope leaves out some jumps."""

    def effects(self, of: Any) -> Answer:
        names = self.names(of)
        levels, points = self.levels(names), self._points()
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
                    self.rows.append(_Row(point, name, None, slope))
                    continue
                added = {k: self._add(where, each, name) for k, each in levels[name].items()}
                reference = added.pop(self.references[name])
                self.rows += [_Row(point, name, k, i, reference) for k, i in added.items()]
        return self._answer(adjusted=False)

    def means(self, of: Any, pairs: bool) -> Answer:
        if not isinstance(of, str):
            raise OptionError(option("of") + " takes the name of one column.")
        [name] = self.names(of)
        if name in self.at:
            levels = self._settings(name, self.at.pop(name))
        elif (levels := self.levels([name]).get(name)) is None:  # type: ignore[assignment]
            raise OptionError(
                f"{name} is a number, and has no levels. "
                + advice("give its values in " + option("at", text=f"at={{{name!r}: [1, 2]}}"))
            )
        points, count = self._points(), len(levels)
        self._refuse_absorbed(() if pairs else self.at)
        averaged_rows.check_size(len(points), count * (count - 1) // 2 * pairs, self.basis.size)
        for point, where in enumerate(points):
            added = [
                (k, self._add(where, each, name if pairs else None)) for k, each in levels.items()
            ]
            if pairs:
                self.rows += [
                    _Row(point, name, f"{b} - {a}", j, i)
                    for (a, i), (b, j) in itertools.combinations(added, 2)
                ]
            else:
                self.rows += [_Row(point, name, k, i) for k, i in added]
        return self._answer(adjusted=pairs, are_levels=not pairs)

    def names(self, of: Any) -> list[str]:
        """Columns, in the formula's order; or a computed category, under its name as a term."""
        plan = self.model.plan
        if of is None:
            every = dict.fromkeys(itertools.chain(*map(self.columns_of, plan.terms), self.schema))
            return [name for name in every if name not in self.absorbed]
        terms = {"".join(c.name.split()): c.expression.column or c.name for c in plan.categories}
        names = [
            terms.get("".join(str(name).split())) or settings.find_name(name, self.schema, "of")
            for name in (of if isinstance(of, list | tuple) else [of])
        ]
        self._refuse_absorbed(names)
        return names

    def _refuse_absorbed(self, names: Iterable[str]) -> None:
        for name in self.absorbed.intersection(names):
            raise UnavailableError(
                f"{name} is absorbed, so what changing it would do is not estimated, and has no "
                f"error. See fixed_effects(), or write it as a term, C({name})."
            )

    def columns_of(self, term: PlanTerm) -> list[str]:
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
        found, unknown = {}, {}
        for name in names:
            if (c := self._category(name)) is not None:
                labels = self.basis.levels[c]
                if self.model.plan.categories[c].expression.column:
                    found[name] = self._settings(name, labels)
                else:
                    found[name] = {k: Average(levels={c: i}) for i, k in enumerate(labels)}
                continue
            dtype, users = self.schema[name], self.averager.users[name]
            bare = [o.variables[0] for o in users.operands if o.expression.column and not o.spline]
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
        is_alone = not users.operands and len(users.categories) == 1
        return next(iter(settings.bare_categories(self.basis, name) + own * is_alone), None)

    def _reference(self, name: str, labels: list[str]) -> str:
        c = self._category(name)
        return labels[0 if c is None else self.model.solution.coding.references[c] or 0]

    def _settings(self, name: str, values: Sequence[Any]) -> dict[str, Average]:
        made = [settings.setting(self.averager, name, v, self.schema[name]) for v in values]
        return {
            as_text(each.values[name])[0] if each.values else value: each
            for value, each in zip(values, made, strict=True)
        }

    def _sloped(self, name: str) -> Iterator[bool]:
        """For each part of the model that reads the column's value, whether it has a slope."""
        users, plan = self.averager.users[name], self.model.plan
        for expression, *_ in users.operands:
            empty = pl.DataFrame(schema={each: self.schema[each] for each in expression.columns})
            if expression.column or derivative(expression.node, name, empty) is not None:
                yield True
            elif _reads_value(expression.node, name):
                yield False
        yield from (
            False
            for c in users.categories
            if _reads_value(plan.categories[c].expression.node, name)
        )

    def _note_steps(self, name: str) -> None:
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
        column = column if column in self.schema else None
        self.averages.append(replace(_joined(where, what), column=column, slope=slope))
        return len(self.averages) - 1

    def _answer(self, adjusted: bool, are_levels: bool = False) -> Answer:
        if not self.rows:
            raise UnavailableError("There is nothing to compare: no predictor varies here.")
        model, rows = self.model, self.rows
        keys, averages, effects = averaged_rows.average(
            self.averager, self.feed, self.averages, self.by, model.solution.absorbed
        )
        averaged_rows.check_size(len(averages), len(rows), self.basis.size)
        gradients = averages[:, [row.plus for row in rows]]
        differences = [i for i, row in enumerate(rows) if row.minus is not None]
        with np.errstate(invalid="ignore"):
            gradients[:, differences] -= averages[:, [rows[i].minus or 0 for i in differences]]
        gradients = gradients.reshape(-1, self.basis.size)
        gradients[self._undefined(gradients)] = np.nan
        values = estimating.of_gradients(model.solution, model.covariance, gradients, self.level)
        if are_levels and self.absorbed:
            added = np.ldexp(effects, model.solution.exponent).repeat(len(rows))
            values = {k: v + (added if k == "estimate" else np.nan) for k, v in values.items()}
            text = "These means hold the absorbed effects, whose errors are not computed. "
            remedy = "see the errors of their differences with " + option(
                "pairs", text="pairs=True"
            )
            self.notes.append(Note(text + advice(remedy)))
        fixed = [self.values_of(name, given) for name, given in self.at.items()]
        shape = list(map(len, fixed))
        if adjusted:  # Each group and point of `at` is a family of its own.
            families = values["p"].reshape(len(averages) * math.prod(shape), -1)
            values["p"] = np.concatenate(list(map(estimating.holm, families)))
        own = np.tile(np.arange(len(rows)), len(averages))
        points = np.array([row.point for row in rows])[own]
        front = [key.gather(np.arange(len(key)).repeat(len(rows))) for key in keys]
        front += map(pl.Series.gather, fixed, np.unravel_index(points, shape) if fixed else ())
        columns = [
            *(each.alias(each.name + "_key" * (each.name in _RESULTS)) for each in front),
            pl.Series("column", [row.column for row in rows]).gather(own),
            pl.Series("level", [row.level for row in rows], pl.String).gather(own),
            *(pl.Series(name, each, nan_to_null=True) for name, each in values.items()),
        ]
        return Answer(pl.DataFrame(columns), self.notes, self.references)

    def values_of(self, name: str, values: Sequence[Any]) -> pl.Series:
        """The different values that a column is set to, in the column's own kind."""
        made = self._settings(name, values)
        if not all(each.values for each in made.values()):
            return pl.Series(name, list(made))
        frames = (each.values[name].to_frame() for each in made.values())
        return pl.concat(frames, how="vertical_relaxed").to_series()

    def _undefined(self, gradients: Array) -> Array:
        """Which estimates have no value. This is the one place that decides it, and says why."""
        infinite = np.asarray(~np.isfinite(gradients).all(axis=1))
        known = estimating.estimable(self.model.solution, np.where(infinite[:, None], 0, gradients))
        causes = (
            "in some row the prediction or its slope is undefined, as the slope of sqrt(x) is at 0",
            "it needs a combination of values that the fitted rows lack, such as an empty cell, or "
            "a change in one of some columns that only moved together",
        )
        for lacking, cause in zip((infinite, ~known), causes, strict=True):
            rows = (self.rows[i % len(self.rows)] for i in np.flatnonzero(lacking))
            names = (r.column if r.level is None else f"{r.column}[{r.level}]" for r in rows)
            if listed := listing(list(dict.fromkeys(names))):
                self.notes.append(Note(f"The answer for {listed} is not estimable: {cause}."))
        return np.asarray(infinite | ~known)


def _joined(*settings: Average) -> Average:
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

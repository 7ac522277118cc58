"""Writes a model's prediction in SQL, in the same shifted basis as `Predictor` works in."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from lineal.design.labels import JOINER, as_text
from lineal.errors import UnavailableError
from lineal.formula import AbsorbedFactor, Expression
from lineal.kernels import Array
from lineal.kinds.absorbed.kind import AbsorbedKind
from lineal.kinds.mixed.kind import MixedKind
from lineal.model import Model
from lineal.model.relations import relations_of
from lineal.solvers.panel.effects import NULL_SUM, Absorbed
from lineal.sql.dialect import Dialect, case, joined, literal
from lineal.sql.expressions import Translator, moment_of
from lineal.sql.splines import spline_sql

MOST_LEVELS = 5_000


def prediction_sql(model: Model, dialect: object) -> str:
    """The expression that gives `predict`, and NULL where that has no answer."""
    return _Writer(model, Dialect(dialect)).prediction()


class _Writer:
    """Everything is in solved units until the last step."""

    def __init__(self, model: Model, dialect: Dialect) -> None:
        self._solution = model.solution
        self._basis = model.solution.coding.basis
        self._plan = plan = model.plan
        self._dialect = dialect
        self._translator = Translator(dialect, {column.name: column for column in plan.columns})
        kinds = model.solution.kinds
        self._absorbed = next((k.absorbed for k in kinds if isinstance(k, AbsorbedKind)), None)
        self._random = next((k.effects for k in kinds if isinstance(k, MixedKind)), None)
        if self._absorbed is not None and self._absorbed.slopes:
            raise UnavailableError("Absorbed slopes have no SQL. Join the rows to fixed_effects().")
        self._variables = list(self._shifted_variables())

    def prediction(self) -> str:
        parts = [self._times(self._solution.fitted), *self._random_effects()]
        if (absorbed := self._absorbed) is not None:
            assert absorbed.effects is not None
            parts.append(self._of_levels(absorbed, absorbed.effects[:, 0]))
        value = f"({joined(parts, '+')} * {literal(math.ldexp(1, self._solution.exponent))})"
        if conditions := [*self._keeps_relations(), *self._is_connected()]:
            value = case([(joined(conditions, "AND"), value)])
        return self._dialect.finite(self._dialect.call("number", value))

    def _shifted_variables(self) -> Iterator[str]:
        """u = (x - origin) × scale for each predictor, so that its powers keep their digits."""
        plan = self._plan
        of_splines: dict[int, str] = {}
        for spline in plan.splines:
            x = self._translator.number(spline.expression.node)
            of_splines |= dict(enumerate(spline_sql(spline, x, self._dialect), spline.first))
        for v, variable in enumerate(plan.variables[: plan.n_predictors]):
            expression = variable.expression or Expression.of_column(variable.name)
            x = of_splines.get(v) or self._translator.number(expression.node)
            yield f"(({x} - {literal(self._basis.origin[v])}) * {literal(self._basis.scale[v])})"

    def _times(self, vector: Array, in_size: bool = False) -> str:
        """A row's z times the vector; `in_size`, the absolute values of its z."""
        plan = self._plan

        def product(factor: str, position: int) -> str:
            monomial = [self._variables[v] for v in plan.monomials[position]]
            sizes = [self._dialect.call("abs", each) for each in monomial] if in_size else monomial
            return joined([factor, *sizes], "*")

        positions = [
            i for i, own in enumerate(plan.monomials) if max(own, default=-1) < plan.n_predictors
        ]
        parts = [product(literal(vector[i]), i) for i in positions]
        for b, block in enumerate(plan.blocks):
            labels = [plan.categories[c].expression for c in block.categories]
            cells = list(itertools.product(*(self._basis.levels[c] for c in block.categories)))
            entries = vector[self._basis.span(b)].reshape(len(cells), -1)
            for position, values in zip(block.monomials, entries.T, strict=True):
                parts.append(product(self._lookup(labels, cells, values), position))
        return joined(parts, "+")

    def _lookup(
        self, labels: Sequence[Expression], cells: Sequence[Sequence[str]], values: Array
    ) -> str:
        """The value of the row's cell, and NULL for any other."""
        if len(cells) > MOST_LEVELS:
            raise UnavailableError(
                f"{'^'.join(each.text for each in labels)} has {len(cells):,} levels, and SQL is "
                f"written for up to {MOST_LEVELS:,}. Put the coefficients or the effects in a "
                "table, and join the rows to that."
            )
        keys = [self._key(label) for label in labels]
        spelled = [
            self._spelled(label, {cell[i] for cell in cells}) for i, label in enumerate(labels)
        ]
        results = map(literal, values)
        if len(keys) == 1:
            return case(
                zip((spelled[0][level] for (level,) in cells), results, strict=True), of=keys[0]
            )
        conditions = (
            " AND ".join(
                f"{k} = {own[level]}" for k, own, level in zip(keys, spelled, cell, strict=True)
            )
            for cell in cells
        )
        return case(zip(conditions, results, strict=True))

    def _key(self, label: Expression) -> str:
        value = self._translator.value(label.node)
        if value.kind == "text":
            return value.sql
        if value.column is not None and value.column.kind == "number":
            return self._dialect.column(value.column.name)  # A long identifier is no float.
        return self._translator.number(label.node)

    def _spelled(self, label: Expression, levels: set[str]) -> dict[str, str]:
        """Each level as the constant that the label's `_key` equals."""
        value = self._translator.value(label.node)

        def constant(level: str) -> str:
            if value.kind == "text":
                return self._dialect.text(level)
            if value.kind == "condition":
                return str(int(level == "True"))
            if value.kind != "number":
                return literal(moment_of(level, value.kind))
            if value.column is not None and value.column.kind == "float32":
                return literal(float(np.float32(level)))
            return f"({level})" if level.lstrip("-").isdecimal() else literal(float(level))

        return {level: constant(level) for level in levels}

    def _of_factor(self, factor: AbsorbedFactor, levels: Sequence[str], values: Array) -> str:
        is_combined = len(factor.parts) > 1
        cells = [level.split(JOINER) if is_combined else [level] for level in levels]
        return self._lookup(factor.parts, cells, values)

    def _of_levels(self, absorbed: Absorbed, table: Array) -> str:
        """The sum of the table's entries for the row's absorbed levels."""
        factors = enumerate(zip(self._plan.absorbed, absorbed.levels, strict=True))
        parts = [
            self._of_factor(factor, as_text(levels).to_list(), table[absorbed.span(f)])
            for f, (factor, levels) in factors
        ]
        return joined(parts, "+")

    def _random_effects(self) -> Iterator[str]:
        """A new level has effects of 0, and a missing one none."""
        if self._random is None:
            return
        each = zip(
            self._plan.groupings, self._random.system.groupings, self._random.means, strict=True
        )
        for factor, grouping, means in each:
            levels = as_text(grouping.levels).to_list()
            is_there = joined([f"{self._key(part)} IS NOT NULL" for part in factor.parts], "AND")
            for column, effects in zip(grouping.columns.T, means, strict=True):
                known = self._of_factor(factor, levels, effects)
                yield f"({self._times(column)} * COALESCE({known}, {case([(is_there, '0e0')])}))"

    def _keeps_relations(self) -> Iterator[str]:
        """For each redundant term, that the row keeps the relation which made it so."""
        if not np.isnan(self._solution.coef).any():
            return
        absorbed = self._absorbed
        relations, shares, allowed = relations_of(self._solution, absorbed is not None)
        for j in range(len(allowed)):
            missed = self._times(relations[:, j])
            if absorbed is not None:
                assert absorbed.effects is not None
                missed = f"({missed} - {self._of_levels(absorbed, absorbed.effects[:, 1 + j])})"
            limit = f"{literal(allowed[j])} + {self._times(shares[:, j], in_size=True)}"
            yield f"({self._dialect.call('abs', missed)} <= {limit})"

    def _is_connected(self) -> Iterator[str]:
        """That the fitted rows determine the sum of the row's absorbed effects."""
        if (absorbed := self._absorbed) is None:
            return
        for pair, link in absorbed.links.items():
            first, second = (
                self._of_factor(self._plan.absorbed[f], as_text(absorbed.levels[f]).to_list(), own)
                for f, own in zip(pair, (link.first, link.second), strict=True)
            )
            yield f"({first} = {second})"
        if absorbed.null is not None:
            size = self._dialect.call("abs", self._of_levels(absorbed, absorbed.null))
            yield f"({size} < {literal(NULL_SUM)})"

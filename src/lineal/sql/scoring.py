"""Writes a model's prediction in SQL, in the same shifted basis as `Predictor` works in."""

import itertools
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from lineal.design.labels import JOINER, as_text
from lineal.formula import AbsorbedFactor, Expression
from lineal.kernels import Array
from lineal.kinds.absorbed.kind import AbsorbedKind
from lineal.kinds.mixed.kind import MixedKind
from lineal.model import Model
from lineal.model.relations import relations_of
from lineal.solvers.panel.effects import NULL_SUM, Absorbed
from lineal.solvers.panel.slopes import LevelSlopes
from lineal.sql.dialect import Dialect
from lineal.sql.expressions import Translator
from lineal.sql.lookups import Lookups
from lineal.sql.splines import spline_sql
from lineal.sql.syntax import case, joined, literal

if TYPE_CHECKING:
    import polars as pl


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
        self._lookups = Lookups(dialect, self._translator)
        kinds = model.solution.kinds
        self._absorbed = next((k.absorbed for k in kinds if isinstance(k, AbsorbedKind)), None)
        self._random = next((k.effects for k in kinds if isinstance(k, MixedKind)), None)
        self._variables = list(self._predictors())

    def prediction(self) -> str:
        parts = [self._times(self._solution.fitted), *self._random_effects()]
        if (absorbed := self._absorbed) is not None:
            assert absorbed.effects is not None
            parts.append(self._of_levels(absorbed, absorbed.effects[:, 0]))
        value = f"({joined(parts, '+')} * {literal(math.ldexp(1, self._solution.exponent))})"
        if conditions := [*self._keeps_relations(), *self._is_connected()]:
            value = case([(joined(conditions, "AND"), value)])
        return self._dialect.finite(self._dialect.call("number", value))

    def _predictors(self) -> Iterator[str]:
        """The value of each variable but the response."""
        plan = self._plan
        of_splines: dict[int, str] = {}
        for spline in plan.splines:
            x = self._translator.number(spline.expression.node)
            of_splines |= dict(enumerate(spline_sql(spline, x, self._dialect), spline.first))
        for v, variable in enumerate(plan.variables[: plan.n_predictors]):
            expression = variable.expression or Expression.of_column(variable.name)
            yield of_splines.get(v) or self._translator.number(expression.node)

    def _shifted(self, v: int) -> str:
        """u = (x - origin) × scale for a variable, so that its powers keep their digits."""
        origin = literal(self._basis.origin[v])
        return f"(({self._variables[v]} - {origin}) * {literal(self._basis.scale[v])})"

    def _times(self, vector: Array, in_size: bool = False) -> str:
        """A row's z times the vector; `in_size`, the absolute values of its z."""
        plan = self._plan

        def product(factor: str, position: int) -> str:
            monomial = [self._shifted(v) for v in plan.monomials[position]]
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
                parts.append(product(self._lookups.of_cells(labels, cells, values), position))
        return joined(parts, "+")

    def _of_factor(self, factor: AbsorbedFactor, levels: "pl.Series", values: Array) -> str:
        """The value of the row's level of an absorbed factor or a grouping."""
        is_combined = len(factor.parts) > 1
        cells = [level.split(JOINER) if is_combined else [level] for level in as_text(levels)]
        return self._lookups.of_cells(factor.parts, cells, values)

    def _of_absorbed(self, f: int, values: Array) -> str:
        assert self._absorbed is not None
        return self._of_factor(self._plan.absorbed[f], self._absorbed.levels[f], values)

    def _of_levels(self, absorbed: Absorbed, table: Array) -> str:
        """The sum of the table's entries for the row's absorbed levels, and for their slopes."""
        parts = [self._of_absorbed(f, table[absorbed.span(f)]) for f in range(len(absorbed.levels))]
        for slopes, start in zip(absorbed.slopes, absorbed.slope_starts, strict=False):
            on_u = table[start : start + slopes.exists.size].reshape(slopes.exists.shape)
            multiples = np.einsum("jl,jil->il", on_u * slopes.exists, slopes.transform)
            parts.append(self._line_of_level(slopes, multiples))
        return joined(parts, "+")

    def _line_of_level(self, slopes: LevelSlopes, multiples: Array) -> str:
        """(1, x - centre) times the `multiples` of the row's level, which are a column of them."""
        f = slopes.factor
        parts = [self._of_absorbed(f, multiples[0])]
        variables = self._plan.slope_variables[f]
        for v, centres, own in zip(variables, slopes.centres, multiples[1:], strict=True):
            centred = f"({self._variables[v]} - {self._of_absorbed(f, centres)})"
            parts.append(f"({centred} * {self._of_absorbed(f, own)})")
        return joined(parts, "+")

    def _random_effects(self) -> Iterator[str]:
        """A new level has effects of 0, and a missing one none."""
        if self._random is None:
            return
        each = zip(
            self._plan.groupings, self._random.system.groupings, self._random.means, strict=True
        )
        for factor, grouping, means in each:
            is_there = self._lookups.are_present(factor.parts)
            for column, effects in zip(grouping.columns.T, means, strict=True):
                known = self._of_factor(factor, grouping.levels, effects)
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
        for (i, j), link in absorbed.links.items():
            yield f"({self._of_absorbed(i, link.first)} = {self._of_absorbed(j, link.second)})"
        if absorbed.null is not None:
            size = self._dialect.call("abs", self._of_levels(absorbed, absorbed.null))
            yield f"({size} < {literal(NULL_SUM)})"
        for slopes in absorbed.slopes:
            yield from self._needs_only_known(slopes)

    def _needs_only_known(self, slopes: LevelSlopes) -> Iterator[str]:
        """That the row's u is 0 for each slope which its level's rows did not determine."""
        for exists, multiples, slack in zip(
            slopes.exists, slopes.transform, slopes.slack, strict=True
        ):
            if not exists.all():
                u = self._line_of_level(slopes, np.where(exists, 0, multiples))
                limit = self._of_absorbed(slopes.factor, np.where(exists, 0, slack))
                yield f"({self._dialect.call('abs', u)} <= {limit})"

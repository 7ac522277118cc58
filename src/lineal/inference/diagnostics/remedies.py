"""The changes that a diagnosis suggests, in the fit's own names and ready to be pasted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from lineal.design import Numeric, Plan
from lineal.formula import Expression, Factor, Formula, parse_formula
from lineal.inference.covariances.calls import quoted
from lineal.passes import Passes
from lineal.solvers import Solution
from lineal.support.messages import option

_LONGEST = 200
"""A longer formula is not written out; the advice names only what changes in it."""
_LOG_RANGE = 2
"""Over values within this ratio of each other, a logarithm is all but a straight line."""
_MOST_RANDOM_SLOPES = 2
_MORE_KNOTS = 3
"""How many more columns a spline gets than the curve that was not enough."""


@dataclass(frozen=True)
class Remedies:
    """Each method gives a clause that starts in lower case, or None if the fit cannot use it."""

    solution: Solution
    passes: Passes

    @property
    def plan(self) -> Plan:
        return self.solution.coding.basis.plan

    @cached_property
    def _formula(self) -> Formula:
        return parse_formula(self.plan.formula).expand(self.plan.dot)

    @property
    def response_name(self) -> str:
        return self.plan.responses[0].name

    @property
    def response_columns(self) -> set[str]:
        return set(self._formula.responses[0].columns)

    @property
    def is_two_valued(self) -> bool:
        """Whether the response took only its least and its greatest value, as a yes or no does."""
        basis = self.solution.coding.basis
        summary = self.solution.summary
        assert summary is not None
        v = self.plan.responses[0].variable
        low, high = ((end[v] - basis.origin[v]) * basis.scale[v] for end in (basis.low, basis.high))
        mean, square = summary.dense[0, [0, 1 + v], 1 + v] / summary.total_weight
        # (u - low)(high - u) is never negative, so it averages 0 only if it is 0 throughout.
        return bool((low + high) * mean - low * high - square < 1e-12 * abs(square))

    def without(self, rows: Sequence[int]) -> str:
        """Compares a fit without these rows, which are counted from 0."""
        if self.plan.from_arrays or self.passes.is_remote:  # Neither has row().
            return f"compare a fit without {'it' if len(rows) == 1 else 'them'}"
        numbers = [row + 1 for row in sorted(rows)]
        condition = f"row() != {numbers[0]}" if len(rows) == 1 else f"row() not in {numbers}"
        if earlier := self.passes.selection.where:
            condition = f"({earlier.text}) and {condition}"
        return "compare a fit with " + option("where", condition, text=f"where={quoted(condition)}")

    def logged(self) -> str | None:
        """Takes the logarithm of a response that is positive, and not yet transformed."""
        response = self.plan.responses[0]
        basis = self.solution.coding.basis
        can_bend = 0 < basis.low[response.variable] < basis.high[response.variable] / _LOG_RANGE
        if not can_bend or self.plan.offsets or self.is_two_valued:
            return None
        if self.plan.from_arrays:
            return "fit the logarithm of y"
        factor = self._formula.responses[0]
        if factor.kind != "plain" or factor.expression.column is None:
            return None
        return self._with({factor.name: f"log({factor.source})"})

    def bent(self, variable: int, degree: int) -> str:
        """Lets a predictor that is a straight line be a polynomial of degree 2 or 3."""
        name = self.plan.variables[variable].name
        expression = self.plan.variables[variable].expression
        if self.plan.from_arrays or expression is None:
            return f"add a column for the square of {name}" + ", and one for its cube" * (
                degree == 3
            )
        uses = [factor for factor in self._factors if factor.expression == expression]
        if len(uses) == 1 and self.plan.intercept:
            return self._with({uses[0].name: f"poly({expression.text}, {degree})"})
        base = expression.text if expression.column else f"({expression.text})"
        lowest = 1 + max((factor.degree for factor in uses if factor.kind == "power"), default=1)
        powers = range(lowest, max(degree, lowest) + 1)
        return self._with({}, added=" + ".join(f"I({base}**{k})" for k in powers))

    def freer(self) -> str | None:
        """Gives more freedom to the first curve that the model has."""
        for term in () if self.plan.from_arrays else self.plan.terms:
            for factor in term.factors:
                if isinstance(factor, Numeric) and factor.size > 1:
                    own = next(each for each in self._factors if each.name == factor.name)
                    spline = f"bs({own.expression.text}, df={factor.size + _MORE_KNOTS})"
                    return self._with({own.name: spline})
        return None

    def crossed(self) -> str | None:
        """Lets the two terms that explain the most interact, if no terms do yet."""
        factorization = self.solution.factorization
        assert factorization is not None
        terms = self.plan.terms
        if self.plan.from_arrays or any(len(term.factors) > 1 for term in terms):
            return None
        explained: dict[tuple[str, ...], tuple[float, str]] = {}
        for term, span in zip(self._formula.terms, self.solution.coding.spans, strict=True):
            effects = factorization.effects[span.start : span.stop]
            (factor,) = term.factors
            explained.setdefault(factor.columns, (float(effects @ effects), factor.source))
        best = [source for _, source in sorted(explained.values(), reverse=True)[:2]]
        return self._with({}, added=":".join(best)) if len(best) == 2 else None

    def with_category(self, column: str) -> str | None:
        """Adds a column as a category, unless it is one."""
        if any(category.expression.column == column for category in self.plan.categories):
            return None
        text = Expression.of_column(column).text
        if any(factor.name == column for factor in self._factors):
            return self._with({column: f"C({text})"})
        return self._with({}, added=f"C({text})")

    def with_random_term(self, column: str, varying: set[str]) -> str:
        """Lets the column's levels differ, in their slopes too if few straight lines vary in them.

        With an intercept alone, the error of a slope that does differ would be far too small.
        """
        lines = [
            term.factors[0].source
            for term in self._formula.terms
            if len(term.factors) == 1 and term.factors[0].kind in ("plain", "center", "scale")
            if varying.issuperset(term.factors[0].columns)
        ]
        slopes = " + ".join(lines) if 0 < len(lines) <= _MOST_RANDOM_SLOPES else "1"
        return self._with({}, added=f"({slopes} | {Expression.of_column(column).text})")

    def differenced(self) -> str:
        """Fits the changes from one time to the next. A straight trend then becomes redundant."""
        factors = () if self.plan.from_arrays else (*self._formula.responses, *self._factors)
        are_numbers = not self.plan.categories and not self.plan.offsets
        is_sum = all(len(term.factors) == 1 for term in self.plan.terms)
        if not (factors and are_numbers and is_sum) or any(f.kind != "plain" for f in factors):
            return "fit the changes from each row to the next, which diff() gives"
        changes = {factor.name: f"diff({factor.expression.text})" for factor in factors}
        return "to fit the changes, " + self._with(changes)

    def curves(self) -> dict[str, list[int]]:
        """Each term's coefficients, with all the powers of one variable under one name."""
        groups: dict[str, list[int]] = {}
        for term, span in zip(self.plan.terms, self.solution.coding.spans, strict=True):
            factor, *others = term.factors
            name = term.name
            if isinstance(factor, Numeric) and not others:
                name = self.plan.variables[factor.variable].name
            groups.setdefault(name, []).extend(span)
        return groups

    def centred(self, inflated: Sequence[str]) -> str | None:
        """Removes the overlap that these terms have only by being powers or products."""
        if self.plan.from_arrays:
            return None
        terms = [term for term in self._formula.terms if term.name in inflated]
        powers = [factor for term in terms for factor in term.factors if factor.kind == "power"]
        if powers:
            x = powers[0].expression
            degree = max(factor.degree for factor in self._factors if factor.expression == x)
            return f"write poly({x.text}, {degree}) in place of {x.text} and its powers"
        is_line = {
            factor.name
            for term in self.plan.terms
            for factor in term.factors
            if isinstance(factor, Numeric) and factor.kind == "linear"
        }
        changes = {
            factor.name: f"center({factor.expression.text})"
            for term in terms
            for factor in term.factors
            if len(term.factors) > 1 and factor.name in is_line
        }
        return self._with(changes) if changes else None

    @property
    def _factors(self) -> list[Factor]:
        """Those of the terms, each as often as it is used."""
        return [factor for term in self._formula.terms for factor in term.factors]

    def _with(self, changes: Mapping[str, str], added: str | None = None) -> str:
        """The formula with the factors of these names rewritten, and a term added."""
        formula = self._formula

        def written(factor: Factor) -> str:
            return changes.get(factor.name, factor.source)

        terms = [] if formula.intercept else ["0"]
        terms += [":".join(map(written, term.factors)) for term in formula.terms]
        terms += [f"offset({offset.text})" for offset in formula.offsets]
        terms += [added] if added else []
        text = f"{written(formula.responses[0])} ~ {' + '.join(terms) or '1'}"
        if len(text) <= _LONGEST:
            return "try the formula " + option("formula", text, text=quoted(text))
        if added:
            return f"add {added} to the formula"
        return "write " + " and ".join(f"{new} in place of {old}" for old, new in changes.items())

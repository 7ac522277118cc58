"""Fits several responses from one summary."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from lineal.design.plan import Plan, array_plan
from lineal.design.planning import make_plan
from lineal.design.rows import Rows
from lineal.engine.feed import Feed
from lineal.engine.fitting import estimate_covariance
from lineal.engine.options import Options
from lineal.engine.problems import FeedProblem
from lineal.formula import parse_formula
from lineal.formula.tokens import Tokens
from lineal.inference.vcov import NeweyWest
from lineal.model.record import Model, remembered
from lineal.moments.summary import Summary
from lineal.solvers.problem import Problem

T = TypeVar("T")


def fit_responses(
    feed: Feed, options: Options, names: Sequence[str] | None = None
) -> dict[str, Model]:
    """A model for each response, under its name. `names` are those of an array's columns."""
    if isinstance(options.vcov, NeweyWest):
        feed.walk("NeweyWest")  # a Dask frame refuses now, not after the fit
    joint, models = FeedProblem(feed, options.extended), {}
    plans = _array_plans(feed.plan, names) if feed.plan.from_arrays else _formula_plans(feed.plan)
    for index, plan in enumerate(plans):
        problem = _OneResponse(joint, index, plan)
        solution = options.solver.solve(problem)
        covariance = estimate_covariance(options.vcov, solution, problem)
        assert feed.tally is not None
        selection = remembered(feed.selection, feed.tally)
        if not plan.from_arrays:
            # A later pass must drop the rows that only another response lacks.
            others = (c.name for c in feed.plan.columns if c not in plan.columns)
            gappy = (name for name in others if name in feed.tally.missing)
            selection = replace(selection, required=(*selection.required, *gappy))
        models[plan.responses[0].name] = Model(solution, covariance, selection, feed.tally)
    return models


class _OneResponse(Problem):
    """Shares the joint summary, so that a pass in extended precision is made once for all."""

    def __init__(self, joint: FeedProblem, index: int, plan: Plan) -> None:
        self.plan, self.threads, self.extended = plan, joint.threads, joint.extended
        self.n_rows, self.nonzeros, self.replayable = joint.n_rows, joint.nonzeros, joint.replayable
        self._joint, self._index = joint, index
        self._narrow = partial(_narrowed, index, len(joint.plan.responses), plan.from_arrays)
        self._cut: tuple[Summary, Summary] | None = None

    def starts_extended(self) -> bool:
        return self._joint.starts_extended()

    def summary(self, extended: bool = False) -> Summary:
        whole = self._joint.summary(extended)
        if self._cut is None or self._cut[0] is not whole:
            self._cut = whole, whole.for_response(self._index, self.plan)
        return self._cut[1]

    def fold(
        self, step: Callable[[Rows], T], combine: Callable[[T, T], T], *, numbered: bool = False
    ) -> T:
        narrow = self._narrow  # a worker is sent this, and not the open data
        return self._joint.fold(lambda rows: step(narrow(rows)), combine, numbered=numbered)

    def in_place(self, work: Callable[[Rows], T], *, sparse: bool = True) -> T | None:
        """Only once a pass has shown that no other response lacks a value."""
        tally = self._joint.feed.tally
        if tally is None or tally.used < tally.read:
            return None
        return self._joint.in_place(lambda rows: work(self._narrow(rows)), sparse=sparse)

    def walk(self, purpose: str) -> Iterator[Rows]:
        return map(self._narrow, self._joint.walk(purpose))


def _narrowed(index: int, count: int, from_arrays: bool, rows: Rows) -> Rows:
    if from_arrays:
        matrix, responses = rows.values
        return replace(rows, values=(matrix, responses.reshape(rows.count, -1)[:, index]))
    return replace(rows, values=(*rows.values[:-count], rows.values[index - count]))


def _array_plans(joint: Plan, names: Sequence[str] | None) -> Iterator[Plan]:
    predictors = joint.variables[: joint.n_predictors]
    terms, singles = tuple(v.name for v in predictors), tuple(v.single for v in predictors)
    for name in names or [response.name for response in joint.responses]:
        yield array_plan(terms, joint.intercept, singles, (name,))


def _formula_plans(joint: Plan) -> Iterator[Plan]:
    """Each is made from a formula of its own, as it will be again when it is loaded."""
    responses = parse_formula(joint.formula).response_columns
    dot = [name for name in joint.dot if name not in responses]
    knots = {spline.name: spline.knots for spline in joint.splines}
    for text in _split(joint.formula):
        parsed = parse_formula(text)
        used = {*joint.predictor_columns, *parsed.response_columns}
        columns = [column for column in joint.columns if column.name in used]
        yield make_plan(parsed.expand(dot), columns, knots, dot)


def _split(formula: str) -> list[str]:
    """``a + log(b + 1) ~ x`` as ``a ~ x`` and ``log(b + 1) ~ x``."""
    tokens, depth, start, lefts = Tokens(formula, "formula"), 0, 0, []
    while True:
        token = tokens.take()
        depth += (token.text == "(") - (token.text == ")")
        if not depth and token.text in ("+", "~"):
            lefts.append(formula[start : token.start].strip())
            start = token.end
            if token.text == "~":
                return [f"{left} ~ {formula[start:].strip()}" for left in lefts]

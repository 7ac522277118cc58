"""Two-stage least squares, from the joint summary alone.

With Q an orthonormal basis of the instruments and the other terms, the projected columns have the
products (Qᵀz)ᵀ(Qᵀz), and least squares on those gives the coefficients. The residuals are then
those of the real columns, and the scores those of the projected ones.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lineal.design import Coded, Numeric, Plan
from lineal.design.labels import is_number
from lineal.design.planning import make_plan
from lineal.errors import DataError, FormulaError
from lineal.formula import parse_formula
from lineal.formula.spelling import spell_value
from lineal.kernels import Array, DoubleDouble, dd
from lineal.linalg.factorization import Factorization
from lineal.linalg.factorize import factorize
from lineal.moments import Coding, Projected, Summary, code
from lineal.moments.coding import Part
from lineal.moments.restricting import Combination, Restriction, restrict
from lineal.solvers import Solution
from lineal.solvers.panel.joint import (
    ROUNDING,
    Joint,
    JointSolution,
    squared_length,
    with_digits_capped,
)
from lineal.support.messages import counted, listing

_RSS_DOUBT = 1e-9
"""If the RSS may be wrong by more than this share, the fit is repeated in extended precision."""


class HausmanSums(NamedTuple):
    """What adding the first stages' residuals does to the ordinary fit."""

    fall: float
    """In its RSS."""
    df: int
    rss: float
    """What is left."""


class OrdinaryFit(NamedTuple):
    """Least squares without the instruments, in solved units."""

    columns: DoubleDouble
    """The instrumented columns that are not redundant, in the joint basis."""
    coef: Array
    """Those columns' coefficients."""
    coef_exponents: Array
    """The powers of two that bring those to the user's units."""
    residual: DoubleDouble
    """In the joint basis."""


class Stages(NamedTuple):
    """Both stages, and what the tests of the instruments need."""

    second: JointSolution
    first: dict[str, JointSolution]
    conditional: list[JointSolution]
    """For several instrumented columns: the first stage of what the others leave of each."""
    controls: Array
    """An orthonormal basis of the columns that are not instrumented, in the joint basis."""
    n_excluded: int
    """The rank that the instruments add to them."""
    sargan: float
    """The residuals' sum of squares that the instruments explain."""
    hausman: HausmanSums
    exogenous: Plan
    """That of the response on the instruments and the terms that are not instrumented."""
    basis: Array
    """An orthonormal basis of that plan's columns, in the joint basis."""
    spare: Array
    """The same for the part of it that the second stage does not use."""
    spare_moments: Array
    """The products of the second stage's residuals with the columns of `spare`."""
    ordinary: OrdinaryFit


class _Projection(NamedTuple):
    """The model's columns z, projected on the instruments and the other terms."""

    part: Restriction
    """z, among the joint columns."""
    basis: Array
    """Q, in the joint columns."""
    loadings: Array
    """Qᵀz."""
    summary: Projected


def two_stages(joint: Joint, plan: Plan) -> Stages:
    """Both stages of a plan that has the instruments among its terms."""
    own = plan.structural
    assert own is not None
    exogenous = _first_stage_plan(plan, parse_formula(plan.formula).expand().responses[0].source)
    solution, projection = _second_stage(joint, own, exogenous)
    part, basis, loadings, _ = projection
    coding = solution.coding
    projected = solution.factorization
    assert projected is not None

    # The ordinary fit, with the instrumented columns last, says which columns are redundant.
    instrumented = np.arange(int(own.intercept), coding.spans[own.n_instrumented - 1].stop)
    controls = np.setdiff1d(np.arange(coding.size), instrumented)
    ordinary = factorize(part.summary, coding.select(np.append(controls, instrumented)))
    is_kept = ordinary.kept[len(controls) :]
    ordinary_coef = ordinary.coef[len(controls) :][is_kept]
    instrumented = instrumented[is_kept]
    controls = controls[ordinary.kept[: len(controls)]]
    n_excluded = basis.shape[1] - len(controls)
    names = [coding.names[j] for j in instrumented]
    _check_identified(names, n_excluded, rank_lost=ordinary.rank - projected.rank)

    solution = with_digits_capped(solution, ROUNDING * (joint.summary().norms @ abs(basis)))
    used = loadings @ projected.orthonormal
    second = joint.finish(solution, part, basis @ used)
    # The model's columns, and last its response, in the joint basis.
    lifted = part.lifted(coding.matrix.dense(part.summary.basis.size).swapaxes(1, 2))
    hausman = _hausman(joint.summary(), coding, lifted, ordinary, controls, instrumented, basis)

    first = {}
    conditional = []
    for j, name in zip(instrumented.tolist(), names, strict=True):
        response, is_variable = _response(coding, j)
        column = None if is_variable else Combination(lifted[:, :, j], int(coding.exponents[j]))
        first[name] = joint.solve(_first_stage_plan(plan, response), column)
        if len(instrumented) > 1:  # Sanderson and Windmeijer (2016)
            rest = projected.orthonormal @ projected.inverse[:, j] / projected.variances[j]
            left_by_others = Combination(part.lifted(dd.promote(rest)), 0)
            conditional.append(joint.solve(exogenous, left_by_others))
    explained = loadings @ solution.residual[0]
    unused = np.linalg.qr(used, "complete").Q[:, used.shape[1] :]
    return Stages(
        second=second,
        first=first,
        conditional=conditional,
        controls=part.lifted(dd.promote(ordinary.orthonormal[:, : len(controls)]))[0],
        n_excluded=n_excluded,
        sargan=float(explained @ explained),
        hausman=hausman,
        exogenous=exogenous,
        basis=basis,
        spare=basis @ unused,
        spare_moments=explained @ unused,
        ordinary=OrdinaryFit(
            columns=lifted[:, :, instrumented],
            coef=ordinary_coef,
            coef_exponents=coding.coef_exponents[instrumented],
            residual=part.lifted(ordinary.residual),
        ),
    )


def _second_stage(joint: Joint, own: Plan, exogenous: Plan) -> tuple[Solution, _Projection]:
    """Least squares on the projected columns, with the RSS of the real ones."""
    made: list[_Projection] = []

    def summarize(extended: bool) -> Summary:
        if not made or made[-1].part.summary.extended < joint.summary(extended).extended:
            made.append(_project(joint.summary(extended), own, exogenous))
        return made[-1].summary

    while True:  # at most twice: the second time, the summary is extended
        solution = joint.least_squares(own, summarize, "2sls")
        projection = made[-1]
        real = projection.part.summary
        rss = squared_length(real.gram(), solution.residual)
        doubt = float(solution.residual[0] ** 2 @ real.error_bound**2)
        if doubt <= _RSS_DOUBT * rss or real.extended or not summarize(True).extended:
            return replace(solution, rss=rss if rss > 2 * doubt else 0.0), projection


def _project(whole: Summary, own: Plan, exogenous: Plan) -> _Projection:
    """The columns of the plan `own`, projected on those of `exogenous`. `whole` has both."""
    part = restrict(whole, own)
    instruments = restrict(whole, exogenous)
    found = factorize(instruments.summary, code(instruments.summary))
    basis = instruments.lifted(dd.promote(found.orthonormal))[0]
    real = part.summary
    crossed = part.matrix.times(whole.gram()).swapaxes(1, 2)
    loadings = dd.Sparse.of(dd.promote(basis.T)).times(crossed)
    products = np.zeros((2, real.basis.size, real.basis.size))
    if found.rank:
        products = dd.Sparse.of(loadings.swapaxes(1, 2)).times(loadings)
    # The response stays whole. Projected, it may fit exactly, which would look like lost digits.
    y = len(own.variables)
    products[:, y, y] = real.gram()[:, y, y]
    bound = np.maximum(real.error_bound, whole.error_bound @ abs(basis @ loadings[0]))
    bound += 1e-15 * real.norms  # Q itself is only float64.
    return _Projection(part, basis, loadings[0], Projected.of(real, products, bound, real.extended))


def _check_identified(names: list[str], instruments: int, rank_lost: int) -> None:
    if instruments < len(names):
        raise DataError(
            f"The model has {counted(len(names), 'instrumented term', 'instrumented terms')} "
            f"({listing(names)}) but {counted(instruments, 'instrument', 'instruments')}, not "
            "counting any that the other terms or the effects make redundant. It needs at least as "
            "many instruments as instrumented terms."
        )
    if rank_lost > 0:
        raise DataError(
            f"The instruments do not identify {listing(names)}: beyond the other terms, they are "
            "unrelated to it or to a combination of them. Use other instruments."
        )


def _hausman(
    whole: Summary,
    coding: Coding,
    lifted: Array,
    ordinary: Factorization,
    controls: Array,
    columns: Array,
    basis: Array,
) -> HausmanSums:
    """Adds the first stages' fitted values to the ordinary fit, which is to add their residuals."""
    shifted = lifted[0][:, columns] * (np.arange(len(basis)) >= whole.plan.has_constant)[:, None]
    fitted = dd.promote(basis @ (basis.T @ (whole.gram()[0] @ shifted)))
    own = lifted[:, :, [*controls, *columns]]
    rows = np.concatenate([own, fitted, lifted[:, :, -1:]], axis=2).swapaxes(1, 2)
    exponents = np.zeros(rows.shape[1], int)
    if not len(columns) or not abs(fitted[0]).any(axis=0).all():
        return HausmanSums(0.0, 0, ordinary.rss)
    found = factorize(whole, Coding(whole.basis, dd.Sparse.of(rows), exponents, coding.response))
    added = found.effects[-len(columns) :]
    return HausmanSums(float(added @ added), int(found.kept[-len(columns) :].sum()), found.rss)


def _first_stage_plan(plan: Plan, response: str) -> Plan:
    """The plan of that response on the instruments and the terms that are not instrumented."""
    text = parse_formula(plan.formula).expand(plan.dot).first_stage(response)
    formula = parse_formula(text).expand()
    used = formula.columns
    knots = {spline.name: spline.knots for spline in plan.splines}
    columns = [column for column in plan.columns if column.name in used]
    return make_plan(formula, columns, knots, timeline=plan.timeline)


def _response(coding: Coding, j: int) -> tuple[str, bool]:
    """An instrumented column as the left side of a formula, and whether it is just a variable."""
    plan = coding.basis.plan
    t = next(t for t, span in enumerate(coding.spans) if j in span)
    parts = list(coding.parts(plan.terms[t]))[j - coding.spans[t].start]
    first = parts[0][0]
    if len(parts) == 1 and isinstance(first, Numeric) and first.kind == "linear":
        return parse_formula(plan.formula).expand().terms[t].factors[0].source, True
    return f"I({' * '.join(_spelled(coding, part) for part in parts)})", False


def _spelled(coding: Coding, part: Part) -> str:
    """One factor of a column, as an expression that a formula can hold."""
    (factor, i) = part
    plan = coding.basis.plan
    if isinstance(factor, Coded):
        category = plan.categories[factor.category]
        level = coding.basis.levels[factor.category][i]
        value = level if category.by_value and is_number(level) else spell_value(level)
        return f"(({category.expression.text}) == {value})"
    expression = plan.variables[factor.variable].expression
    if expression is None or factor.kind not in ("linear", "power", "raw_poly"):
        raise FormulaError(
            f"{factor.name} is learned from the data, so it cannot be instrumented. Write the "
            "columns themselves, as in x + I(x**2)."
        )
    power = i + 1 if factor.kind == "raw_poly" else factor.degree
    return f"({expression.text})" + f"**{power}" * (power > 1)

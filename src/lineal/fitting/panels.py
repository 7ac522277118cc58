"""Fits a formula that has absorbed effects or instruments, and goes over its rows again."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lineal.design import Plan
from lineal.errors import OptionError
from lineal.fitting.covariances import CLASSICAL, estimate_covariance
from lineal.fitting.reopening import open_fitted_rows
from lineal.inference import Check, Covariance, ResidualPass, Vcov, statistics
from lineal.inference.instrument_tests import InstrumentTests, excluded_f
from lineal.inference.residual_pass import require_leverages
from lineal.messages import advice, option
from lineal.model.record import Instrumented, Model, assemble, require_distinct_names, requiring
from lineal.solvers import Problem, Solver
from lineal.solvers.auto import Auto
from lineal.solvers.direct.normal import Normal
from lineal.solvers.panel.instruments import Stages, two_stages
from lineal.solvers.panel.joint import Joint, Part


def open_joint(problem: Problem, solver: Solver, vcov: Vcov) -> Joint:
    """Absorbs the effects, unless the options ask for what cannot be done after that."""
    check_options(problem.plan, solver, vcov)
    return Joint(problem)


def check_options(plan: Plan, solver: Solver, vcov: Vcov) -> None:
    if not isinstance(solver, Auto | Normal):
        raise OptionError(
            "Absorbed effects and instruments are fitted exactly, by projection, so they take no "
            "penalty and no other solver. "
            + advice(
                "leave out " + option("penalty") + " and " + option("solver"),
                "write the effects as terms, C(...)",
            )
        )
    if vcov in ("HC2", "HC3"):
        require_leverages(plan, str(vcov))


def fit_panel(joint: Joint, plan: Plan, vcov: Vcov) -> Model:
    """The model of a plan whose columns are among the joint ones."""
    if plan.structural is None:
        return _model(joint, joint.solve(plan), vcov)
    stages = two_stages(joint, plan)
    first = {term: _model(joint, part, vcov) for term, part in stages.first.items()}
    tests = _tests(joint, stages, [model.covariance for model in first.values()], vcov)
    summary = None if plan.absorbed else joint.restricted(plan)
    return _model(joint, stages.second, vcov, Instrumented(plan, summary, first, tests))


def residual_pass(joint: Joint, part: Part) -> ResidualPass:
    summary = joint.summary()
    cancels = 0 < part.solution.rss < (1e-7 * (abs(part.residual[0]) @ summary.raw_norms)) ** 2
    return ResidualPass(
        summary.basis,
        part.residual,
        part.orthonormal,
        cancels,
        joint.absorbed,
    )


def _covariance(joint: Joint, part: Part, vcov: Vcov) -> Covariance:
    return estimate_covariance(vcov, part.solution, joint.passes, residual_pass(joint, part))


def _model(joint: Joint, part: Part, vcov: Vcov, instrumented: Instrumented | None = None) -> Model:
    require_distinct_names(part.solution)
    passes, covariance = joint.passes, _covariance(joint, part, vcov)
    model = assemble(
        part.solution, covariance, passes.selection, passes.row_counts,
        threads=passes.running.asked, instrumented=instrumented,
    )  # fmt: skip
    return requiring(model, passes.plan)


def _tests(
    joint: Joint, stages: Stages, covariances: list[Covariance], vcov: Vcov
) -> InstrumentTests:
    parts, count = [*stages.first.values(), *stages.conditional], len(stages.first)
    covariances += [_covariance(joint, part, vcov) for part in stages.conditional]
    controls = joint.summary().gram()[0] @ stages.controls

    def strength(chosen: list[Covariance]) -> Any:
        pairs = zip(parts, chosen, strict=True)
        f = np.array([excluded_f(p.solution, c, p.orthonormal.T @ controls) for p, c in pairs])
        # Each other instrumented term uses up one instrument.
        spare = stages.n_excluded / (stages.n_excluded - count + 1)
        return np.column_stack([f[:count], f[len(f) - count :] * spare])

    solution, (fall, df, rss) = stages.second.solution, stages.hausman
    left = statistics.df_resid(solution) - df
    hausman = statistics.ratio(fall * left, rss * df) if df and left > 0 else np.nan
    sargan = solution.n * stages.sargan / solution.rss if solution.rss else np.nan
    classical = strength([CLASSICAL] * len(parts))
    robust = classical if vcov == "iid" else strength(covariances)
    return InstrumentTests(robust, classical, stages.n_excluded, hausman, df, sargan)


class Refitted(NamedTuple):
    """A model's rows, with their effects absorbed again: a fit keeps too little of those."""

    joint: Joint
    model: Model


@contextmanager
def refitted(model: Model, data: Any, weights: Any, vcov: Vcov, what: str) -> Iterator[Refitted]:
    """The same fit under `vcov`, while its rows are open. Other rows are refused."""
    with open_fitted_rows(model, data, weights, vcov=vcov, replay=True, joint=True) as feed:
        joint = open_joint(Problem(feed), Normal(), vcov)
        again = fit_panel(joint, model.joint_plan, vcov)
        Check(again.solution.n, _in_units_of(model, again, again.solution.rss)).verify(
            model.solution, what
        )
        yield Refitted(joint, again)


def _in_units_of(model: Model, other: Model, squares: Any) -> Any:
    """The other's sums of squares. Rows in another order may have been solved in other units."""
    a, b = (
        2 * m.solution.exponent + m.solution.coding.basis.weight_exponent for m in (model, other)
    )
    return np.ldexp(squares, b - a)


def with_covariance(model: Model, vcov: Vcov, data: Any, weights: Any) -> Model:
    if vcov != "iid":
        with refitted(model, data, weights, vcov, "Robust errors") as (_, again):
            meat = _in_units_of(model, again, again.covariance.meat)
        covariance, stages = replace(again.covariance, meat=meat), again.instrumented
        return replace(model, covariance=covariance, saved_se=None, instrumented=stages)
    if (stages := model.instrumented) is not None:
        first = {
            k: replace(m, covariance=CLASSICAL, saved_se=None)
            for k, m in stages.first_stages.items()
        }
        tests = stages.tests._replace(strength=stages.tests.classical)
        stages = replace(stages, first_stages=first, tests=tests)
    return replace(model, covariance=CLASSICAL, saved_se=None, instrumented=stages)

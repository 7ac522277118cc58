"""A model as a document of plain values and arrays, which a model file or a pickle then holds.

Every key is written out here, so that renaming a field cannot change the format.
"""

from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np

from lineal.design import Basis, PerRow, Plan, RowCounts, Selection
from lineal.formula import Expression
from lineal.inference import Covariance
from lineal.kernels import Array
from lineal.kinds.base import PartWriter
from lineal.kinds.registry import KINDS
from lineal.linalg.factorization import Factorization
from lineal.linalg.factorize import factorize, factorize_extended
from lineal.model.record import Model
from lineal.moments import DeferredSummary, Projected, Summary
from lineal.solvers import FittedPenalty, PenaltyPath, Solution, SolverInfo
from lineal.solvers.history import History
from lineal.support.messages import Message, Note

RECORDS = {
    RowCounts: "read excluded weightless dropped missing",
    Note: "text warn",
    Covariance: "name meat columns clusters lags notes repair",
    SolverInfo: "name reason converged iterations history",
    History: "loss coef steps excess unit names path optimum axes",
    FittedPenalty: "alpha l1_ratio standardize path positive",
    PenaltyPath: "alphas coef mse se alpha_min alpha_1se folds rule",
}
"""The key of each of a record's fields, in their order."""
_SPARSE_SHARE = 0.6
"""A nonzero entry takes three numbers with its place, and otherwise two: sparse pays under 2/3."""


class SavedFactors(NamedTuple):
    """Makes a loaded model's factorization on first use, with the columns that the fit kept."""

    kept: Array
    rounding: bool
    """Whether the fit's was made in float64."""

    def __call__(self, solution: Solution) -> Factorization:
        assert solution.summary is not None
        method = factorize if self.rounding else factorize_extended
        return method(solution.summary, solution.coding, self.kept)


def encode_model(model: Model, with_terms: bool = True) -> dict[str, Any]:
    """The whole document. The terms' names are only for a reader, so a pickle leaves them out."""
    solution = model.solution
    document = {
        "terms": solution.coding.names if with_terms else None,
        "coef": solution.coef,
        "se": None if solution.refusal else model.se,
        **encode_plan(model.reading_plan, all_levels=None in solution.coding.references),
        "selection": encode_selection(model.selection),
        "rows": plain(model.row_counts),
        "basis": encode_basis(solution.coding.basis),
        "summary": encode_summary(solution.source),
        "solution": _encode_solution(solution),
        "covariance": _encode_covariance(model.covariance),
        "solver": plain(solution.info),
        "penalty": plain(solution.penalty),
    }
    if model.conformal is not None:
        document["conformal"] = model.conformal.encode()
    writer = PartWriter(
        estimates=lambda estimates: encode_model(model.sibling(estimates)),
        basis=encode_basis,
        summary=encode_summary,
    )
    keys = {each.name: each.key for each in KINDS}
    return document | {keys[kind.name]: kind.encode(writer) for kind in solution.kinds}


def _encode_covariance(covariance: Covariance) -> dict[str, Any]:
    saved = _record(Covariance, covariance)
    if not covariance.repair:
        del saved["repair"]
    return saved


def _encode_solution(solution: Solution) -> dict[str, Any]:
    """A factorization is not saved, but only what makes the same one again from the summary."""
    factors = solution.factors
    remaking: dict[str, Any]
    if isinstance(factors, Factorization | SavedFactors):
        remaking = {"kept": factors.kept, "rank": None, "by_cholesky": bool(factors.rounding)}
    else:
        kept = None if factors is None else "later"
        remaking = {"kept": kept, "rank": solution.known_rank, "by_cholesky": False}
    return {
        "residual": solution.residual,
        "rss": solution.rss,
        "ess": solution.ess,
        "n": solution.n,
        **remaking,
        "digits": solution.digits,
        "refusal": plain(solution.refusal),
        "notes": plain(solution.notes),
    }


def encode_plan(plan: Plan, all_levels: bool = False) -> dict[str, Any]:
    """The formula, and what else it takes to make the same plan from it again."""
    columns = () if plan.matrix else plan.columns
    design: dict[str, Any] = {
        "from_arrays": plan.from_arrays,
        "intercept": plan.intercept,
        "columns": [
            {"name": c.name, "kind": c.kind, "order": c.order}
            | ({} if c.zone is None else {"zone": c.zone})
            | ({"codes": c.codes} if c.codes else {})
            for c in columns
        ],
        "dot": plan.dot,
        "knots": {spline.name: spline.knots for spline in plan.splines},
        "all_levels": all_levels,
    }
    if (timeline := plan.timeline) is not None:
        design["timeline"] = {
            "time": timeline.time and timeline.time.text,
            "unit": timeline.unit,
            "step": timeline.step and list(timeline.step),
        }
    if plan.matrix is not None:
        design["matrix"] = [*plan.matrix, [response.name for response in plan.responses]]
    return {"formula": plan.formula, "design": design}


def encode_basis(basis: Basis) -> dict[str, Any]:
    return {
        "levels": basis.levels,
        "origin": basis.origin,
        "exponent": basis.exponent,
        "weight_exponent": basis.weight_exponent,
        "low": basis.low,
        "high": basis.high,
    }


def encode_selection(selection: Selection) -> dict[str, Any]:
    """An expression is its text. An array is not kept, and true stands for it."""

    def text(given: PerRow) -> str | bool | None:
        if given is None:
            return None
        return given.text if isinstance(given, Expression) else True

    shifts = [each.text for each in selection.required_shifts]
    return {
        "weights": text(selection.weights),
        "frequency": text(selection.frequency),
        **({"singletons": "keep"} if selection.singletons == "keep" else {}),
        "where": text(selection.where),
        "missing": selection.missing,
        "required": selection.required,
        **({"required_shifts": shifts} if shifts else {}),
    }


def encode_summary(source: Summary | DeferredSummary | None) -> dict[str, Any] | None:
    """The smallest of a root, a triangle, and the triangle's nonzero entries with their places."""
    if isinstance(source, DeferredSummary):
        if (root := source.root()) is not None:
            n, log_weights, weighted = source.weighing
            return {"n": n, "log_weights": log_weights, "weighted": weighted, "root": root}
        source = source.summary()
    if source is None:
        return None
    wanted = wanted_entries(source.plan)
    filled = wanted & (source.dense[0] != 0)
    is_sparse = filled.sum() < _SPARSE_SHARE * wanted.sum()
    return {
        "triangle": np.stack([plane[filled if is_sparse else wanted] for plane in source.dense]),
        "places": np.flatnonzero(filled) if is_sparse else None,
        "tables": list(source.tables.values()),
        "slack": source.error_bound,
        "n": source.n,
        "log_weights": source.log_weights,
        "weighted": source.weighted,
        "extended": source.extended,
        "crossed": source.crossed,
    } | ({"projected": source.products} if isinstance(source, Projected) else {})


def wanted_entries(plan: Plan) -> Array:
    """The lower triangle of the dense products, less those of two different responses."""
    wanted = np.tri(plan.width, dtype=bool)
    own = slice(1 + plan.n_predictors, 1 + len(plan.variables))
    wanted[own, own] = np.eye(len(plan.responses), dtype=bool)
    return wanted


def plain(value: Any) -> Any:
    """A record as a dict, and a message as its parts."""
    if type(value) in RECORDS:
        return _record(type(value), value)
    if isinstance(value, Message):
        return value._plain()
    return list(map(plain, value)) if isinstance(value, tuple) else value


def _record(record_type: Any, value: Any) -> dict[str, Any]:
    """The fields of that type, without any that a subclass adds."""
    values = (plain(getattr(value, field.name)) for field in fields(record_type))
    return dict(zip(RECORDS[record_type].split(), values, strict=True))

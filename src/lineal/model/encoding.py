"""A model as a document of plain values and arrays, which a model file or a pickle then holds.

Every key is written out here, so that renaming a field cannot change the format.
"""

from dataclasses import fields
from typing import Any

import numpy as np

from lineal.design import Plan, RowCounts, Selection
from lineal.formula import Expression
from lineal.history import History
from lineal.inference import Covariance
from lineal.messages import Message, Note
from lineal.model.record import Model
from lineal.moments import Summary
from lineal.solvers import FittedPenalty, PenaltyPath, SolverInfo

RECORDS = {
    RowCounts: "read excluded weightless dropped missing",
    Note: "text warn",
    Covariance: "name meat columns clusters lags notes",
    SolverInfo: "name reason converged iterations history",
    History: "loss coef steps excess unit names path optimum axes",
    FittedPenalty: "alpha l1_ratio standardize path positive",
    PenaltyPath: "alphas coef mse se alpha_min alpha_1se folds rule",
}
"""The key of each of a record's fields, in their order."""


def encode_model(model: Model) -> dict[str, Any]:
    solution = model.solution
    basis, factorization = solution.coding.basis, solution.factorization
    return {
        "terms": solution.coding.names,
        "coef": solution.coef,
        "se": None if solution.refusal else model.se,
        **encode_plan(model.plan, None in solution.coding.references),
        "selection": encode_selection(model.selection),
        "rows": plain(model.row_counts),
        "basis": {
            "levels": basis.levels,
            "origin": basis.origin,
            "exponent": basis.exponent,
            "weight_exponent": basis.weight_exponent,
            "low": basis.low,
            "high": basis.high,
        },
        "summary": solution.summary and _summary(solution.summary),
        "solution": {
            "residual": solution.residual,
            "rss": solution.rss,
            "ess": solution.ess,
            "n": solution.n,
            "kept": factorization and factorization.kept,
            "by_cholesky": bool(factorization and factorization.rounding),
            "digits": solution.digits,
            "refusal": plain(solution.refusal),
            "notes": plain(solution.notes),
        },
        "covariance": plain(model.covariance),
        "solver": plain(solution.info),
        "penalty": plain(solution.penalty),
    }


def encode_plan(plan: Plan, all_levels: bool = False) -> dict[str, Any]:
    design = {
        "from_arrays": plan.from_arrays,
        "intercept": plan.intercept,
        "columns": [{"name": c.name, "kind": c.kind, "order": c.order} for c in plan.columns],
        "dot": plan.dot,
        "knots": {spline.name: spline.knots for spline in plan.splines},
        "all_levels": all_levels,
    }
    return {"formula": plan.formula, "design": design}


def encode_selection(selection: Selection) -> dict[str, Any]:
    """An expression is its text. An array is not kept, and true stands for it."""
    given = {"weights": selection.weights, "frequency": selection.frequency}
    texts = {k: v.text if isinstance(v, Expression) else v and True for k, v in given.items()}
    where = selection.where and selection.where.text
    return texts | {"where": where, "missing": selection.missing, "required": selection.required}


def _summary(summary: Summary) -> dict[str, Any]:
    return {
        "triangle": summary.dense[:, np.tri(summary.plan.width, dtype=bool)],
        "tables": list(summary.tables.values()),
        "slack": summary.error_bound,
        "n": summary.n,
        "log_weights": summary.log_weights,
        "weighted": summary.weighted,
        "extended": summary.extended,
        "crossed": summary.crossed,
    }


def plain(value: Any) -> Any:
    """A record as a dict, and a message as its parts."""
    if keys := RECORDS.get(type(value)):
        values = (plain(getattr(value, field.name)) for field in fields(value))
        return dict(zip(keys.split(), values, strict=True))
    if isinstance(value, Message):
        return value._plain()
    return list(map(plain, value)) if isinstance(value, tuple) else value

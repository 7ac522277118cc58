"""A model as JSON values. Python writes the shortest text that restores each float exactly."""

import math
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from lineal.design.selection import PerRow
from lineal.formula import Expression
from lineal.model.record import Model
from lineal.moments.summary import Summary


def encode_model(model: Model) -> dict[str, Any]:
    solution, plan, selection = model.solution, model.plan, model.selection
    basis, factorization = solution.coding.basis, solution.factorization
    document = {
        "formula": plan.formula,
        "terms": solution.coding.names,
        "coef": solution.coef,
        "se": None if solution.refusal else model.se,
        "design": {
            "from_arrays": plan.from_arrays,
            "intercept": plan.intercept,
            "columns": [column._asdict() for column in plan.columns],
            "dot": plan.dot,
            "knots": {spline.name: spline.knots for spline in plan.splines},
            "all_levels": None in solution.coding.references,
        },
        "selection": {
            "weights": _weights(selection.weights),
            "frequency": _weights(selection.frequency),
            "where": selection.where and selection.where.text,
            "missing": selection.missing,
            "required": selection.required,
        },
        "rows": model.row_counts,
        "basis": {field.name: getattr(basis, field.name) for field in fields(basis)[1:]},
        "summary": solution.summary and _summary(solution.summary),
        "solution": {
            "residual": solution.residual,
            "rss": solution.rss,
            "ess": solution.ess,
            "n": solution.n,
            "kept": factorization and factorization.kept,
            "by_cholesky": bool(factorization and factorization.rounding),
            "digits": solution.digits,
            "refusal": solution.refusal,
            "notes": solution.notes,
        },
        "covariance": model.covariance,
        "solver": solution.info,
        "penalty": solution.penalty,
    }
    return _plain(document)


def _weights(weights: PerRow) -> Any:
    """An expression's text; true for an array, which is not kept."""
    return weights.text if isinstance(weights, Expression) else weights and True


def _summary(summary: Summary) -> dict[str, Any]:
    entries = {field.name: getattr(summary, field.name) for field in fields(summary)[1:]}
    entries = {"slack" if key == "error_bound" else key: value for key, value in entries.items()}
    return entries | {"tables": list(summary.tables.values())}


def _plain(value: Any) -> Any:
    """JSON has no NaN or infinity, so those are the strings ``nan``, ``inf`` and ``-inf``."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if np.isfinite(value).all() else _plain(value.tolist())
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value

"""A model as a document of plain values and arrays, which a model file or a pickle then holds.

Every key is written out here, so that renaming a field cannot change the format.
"""

from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np

from lineal.design import Basis, Plan, RowCounts, Selection
from lineal.design.labels import as_text
from lineal.formula import Expression
from lineal.history import History
from lineal.inference import Covariance
from lineal.kernels import Array
from lineal.linalg.factorization import Factorization
from lineal.linalg.factorize import factorize, factorize_extended
from lineal.messages import Message, Note
from lineal.model.record import Instrumented, Model
from lineal.moments import DeferredSummary, Projected, Summary
from lineal.solvers import FittedPenalty, PenaltyPath, Solution, SolverInfo
from lineal.solvers.absorbed import Absorbed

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
INSTRUMENT_TESTS = ("strength", "classical", "excluded", "hausman", "hausman_df", "sargan")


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
    solution = model.solution
    basis, factors = solution.coding.basis, solution.factors
    factorization = factors if isinstance(factors, Factorization | SavedFactors) else None
    document = {
        "terms": solution.coding.names if with_terms else None,
        "coef": solution.coef,
        "se": None if solution.refusal else model.se,
        **encode_plan(model.joint_plan, None in solution.coding.references),
        "selection": encode_selection(model.selection),
        "rows": plain(model.row_counts),
        "basis": encode_basis(basis),
        "summary": encode_summary(solution.source),
        "solution": {
            "residual": solution.residual,
            "rss": solution.rss,
            "ess": solution.ess,
            "n": solution.n,
            "kept": factorization.kept if factorization else factors and "later",
            "rank": None if factorization else solution.known_rank,
            "by_cholesky": bool(factorization and factorization.rounding),
            "digits": solution.digits,
            "refusal": plain(solution.refusal),
            "notes": plain(solution.notes),
        },
        "covariance": plain(model.covariance),
        "solver": plain(solution.info),
        "penalty": plain(solution.penalty),
    }
    if solution.absorbed is not None:
        document["absorbed"] = _encode_absorbed(solution.absorbed)
    if model.instrumented is not None:
        document["instruments"] = _encode_instrumented(model.instrumented)
    return document


def _encode_absorbed(absorbed: Absorbed) -> dict[str, Any]:
    return {
        "levels": [as_text(levels).to_list() for levels in absorbed.levels],
        "counts": absorbed.counts,
        "singletons": absorbed.n_singletons,
        "links": [[*pair, link.first, link.second] for pair, link in absorbed.links.items()],
        "weights": absorbed.weights,
        "means": absorbed.means,
        "null": absorbed.null,
        "effects": absorbed.effects,
        "constant": absorbed.constant,
        "within_ss": absorbed.within_ss,
    }


def _encode_instrumented(instrumented: Instrumented) -> dict[str, Any]:
    summary = instrumented.summary
    return {
        "basis": summary and encode_basis(summary.basis),
        "summary": encode_summary(summary),
        "first_stages": [[term, encode_model(m)] for term, m in instrumented.first_stages.items()],
        "tests": dict(zip(INSTRUMENT_TESTS, instrumented.tests, strict=True)),
    }


def encode_plan(plan: Plan, all_levels: bool = False) -> dict[str, Any]:
    columns = () if plan.matrix else plan.columns
    design: dict[str, Any] = {
        "from_arrays": plan.from_arrays,
        "intercept": plan.intercept,
        "columns": [
            {"name": c.name, "kind": c.kind, "order": c.order}
            | ({} if c.zone is None else {"zone": c.zone})
            for c in columns
        ],
        "dot": plan.dot,
        "knots": {spline.name: spline.knots for spline in plan.splines},
        "all_levels": all_levels,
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
    given = {"weights": selection.weights, "frequency": selection.frequency}
    texts = {k: v.text if isinstance(v, Expression) else v and True for k, v in given.items()}
    where = selection.where and selection.where.text
    texts |= {"singletons": "keep"} if selection.singletons == "keep" else {}
    return texts | {"where": where, "missing": selection.missing, "required": selection.required}


def encode_summary(source: Summary | DeferredSummary | None) -> dict[str, Any] | None:
    """The smallest of a root, a triangle, and the triangle's nonzero entries with their places."""
    if isinstance(source, DeferredSummary):
        if (root := source.root()) is not None:
            return dict(
                zip(("n", "log_weights", "weighted"), source.weighing, strict=True), root=root
            )
        source = source.summary()
    if source is None:
        return None
    wanted = wanted_entries(source.plan)
    filled = wanted & (source.dense[0] != 0)
    places = np.flatnonzero(filled) if filled.sum() < 0.6 * wanted.sum() else None
    return {
        "triangle": np.stack(
            [plane[wanted if places is None else filled] for plane in source.dense]
        ),
        "places": places,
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
    if keys := RECORDS.get(type(value)):
        values = (plain(getattr(value, field.name)) for field in fields(value))
        return dict(zip(keys.split(), values, strict=True))
    if isinstance(value, Message):
        return value._plain()
    return list(map(plain, value)) if isinstance(value, tuple) else value

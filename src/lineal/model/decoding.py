"""A model from JSON values. Every shape is checked, since the native kernels trust theirs."""

import math
import types
import typing
from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np

from lineal.design.basis import Basis, check_size
from lineal.design.plan import MAX_COLUMNS, ColumnType, Plan, array_plan
from lineal.design.planning import make_plan
from lineal.design.rows import RowCounts
from lineal.design.selection import PerRow, Selection
from lineal.formula import parse_expression, parse_formula
from lineal.inference.covariance import Covariance
from lineal.kernels.arrays import Array
from lineal.linalg.factorization import Factorization
from lineal.linalg.factorize import factorize, factorize_extended
from lineal.messages import Note
from lineal.model.record import ARRAY, Model, assemble
from lineal.moments.accumulate import MAX_UNCROSSED_COLUMNS
from lineal.moments.coding import Coding, code, plain_coding
from lineal.moments.summary import Summary, table_pairs
from lineal.solvers.fitted_penalty import FittedPenalty
from lineal.solvers.info import SolverInfo
from lineal.solvers.solution import Solution


def decode_model(body: dict[str, Any]) -> Model:
    design, found = body["design"], body["solution"]
    basis = _basis(_plan(body["formula"], design), body["basis"])
    summary = body["summary"] and _summary(basis, body["summary"])
    if summary is None and not basis.plan.is_plain:
        raise ValueError("it has no summary")
    coding = plain_coding(basis) if summary is None else code(summary, design["all_levels"])
    if list(coding.names) != body["terms"]:
        raise ValueError("its terms are not those of its formula")
    factorization = None if found["kept"] is None else _factors(summary, coding, found)
    solution = Solution(
        coding,
        _array(body["coef"], coding.size),
        _array(found["residual"], 2, basis.size),
        float(found["rss"]),
        float(found["ess"]),
        int(found["n"]),
        _typed(SolverInfo, body["solver"]),
        summary,
        factorization,
        _typed(float | None, found["digits"]),
        _typed(str | None, found["refusal"]),
        _typed(FittedPenalty | None, body["penalty"]),
        _typed(tuple[Note, ...], found["notes"]),
    )
    covariance = _typed(Covariance, body["covariance"])
    if covariance.meat is not None and factorization is not None:
        covariance = replace(
            covariance, meat=_array(covariance.meat, factorization.rank, factorization.rank)
        )
    se = None if body["se"] is None else _array(body["se"], coding.size)
    return assemble(
        solution,
        covariance,
        _selection(body["selection"]),
        _typed(RowCounts, body["rows"]),
        saved_se=se,
    )


def _plan(formula: str, design: dict[str, Any]) -> Plan:
    columns = [
        ColumnType(_typed(str, c["name"]), c["kind"], _typed(tuple[str, ...], c["order"]))
        for c in design["columns"]
    ]
    if design["from_arrays"]:
        *names, response = (column.name for column in columns)
        singles = tuple(column.kind == "float32" for column in columns[:-1])
        return array_plan(tuple(names), bool(design["intercept"]), singles, (response,))
    knots = {name: _typed(tuple[float, ...], values) for name, values in design["knots"].items()}
    dot = _typed(tuple[str, ...], design["dot"])
    return make_plan(parse_formula(formula).expand(dot), columns, knots, dot)


def _basis(plan: Plan, saved: dict[str, Any]) -> Basis:
    levels, count = _typed(tuple[tuple[str, ...], ...], saved["levels"]), len(plan.variables)
    if len(levels) != len(plan.categories) or not all(levels) or len(plan.responses) != 1:
        raise ValueError("its levels are not those of its formula")
    origin, exponent, low, high = (
        _array(saved[key], count) for key in ("origin", "exponent", "low", "high")
    )
    return Basis(
        plan, levels, origin, exponent.astype(np.int32), int(saved["weight_exponent"]), low, high
    )


def _summary(basis: Basis, saved: dict[str, Any]) -> Summary:
    plan, crossed = basis.plan, bool(saved["crossed"])
    check_size(
        plan, tuple(map(len, basis.levels)), MAX_COLUMNS if crossed else MAX_UNCROSSED_COLUMNS
    )

    def size(block: int | None) -> int:
        return basis.span(block).stop - basis.span(block).start

    tables = {
        (a, b): _array(table, 2, size(a), size(b))
        for (a, b), table in zip(table_pairs(plan, crossed), saved["tables"], strict=True)
    }
    return Summary(
        basis,
        _array(saved["dense"], 2, plan.width, plan.width),
        tables,
        _array(saved["slack"], basis.size),
        int(saved["n"]),
        float(saved["log_weights"]),
        bool(saved["weighted"]),
        bool(saved["extended"]),
        crossed,
    )


def _factors(summary: Summary, coding: Coding, found: dict[str, Any]) -> Factorization:
    """They are made again from the summary, keeping the columns that the fit kept."""
    kept = _array(found["kept"], coding.size) != 0
    if not summary.crossed:
        raise ValueError("its summary is not whole")
    return (factorize if found["by_cholesky"] else factorize_extended)(summary, coding, kept)


def _selection(saved: dict[str, Any]) -> Selection:
    def weights(given: Any) -> PerRow:
        return ARRAY if given is True else given and parse_expression(given)

    return Selection(
        weights(saved["weights"]),
        weights(saved["frequency"]),
        saved["where"] and parse_expression(saved["where"]),
        saved["missing"],
        required=_typed(tuple[str, ...], saved["required"]),
    )


def _array(values: Any, *shape: int) -> Array:
    array = np.array(values, dtype=np.float64)
    if array.shape != shape and (array.size or math.prod(shape)):
        raise ValueError(f"an array has shape {array.shape} in place of {shape}")
    return array.reshape(shape)


def _typed(kind: Any, value: Any) -> Any:
    """The JSON value as an instance of a record's annotated type."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return None if value is None and type(None) in arguments else _typed(arguments[0], value)
    if is_dataclass(kind):
        hints = typing.get_type_hints(kind)
        return kind(**{f.name: _typed(hints[f.name], value[f.name]) for f in fields(kind)})  # type: ignore[operator]
    if origin is np.ndarray:
        return np.array(value, dtype=np.float64)
    if origin is tuple and isinstance(value, list):
        return tuple(_typed(arguments[0], item) for item in value)
    if isinstance(value, dict) and len(arguments) == 2:
        return {key: _typed(arguments[1], item) for key, item in value.items()}
    if kind is float:
        return float(value)
    if value in arguments if origin is typing.Literal else type(value) is kind:
        return value
    raise ValueError(f"{str(value)[:40]!r} is of the wrong type")

"""A model from its document. Every shape is checked, since the native kernels trust theirs."""

import math
import types
import typing
from dataclasses import replace
from typing import Any

import numpy as np

from lineal.design import Basis, PerRow, RowCounts, Selection, check_size
from lineal.design.plan import MAX_COLUMNS, ColumnType, Plan, array_plan
from lineal.design.planning import make_plan
from lineal.formula import parse_expression, parse_formula
from lineal.inference import Covariance
from lineal.kernels import Array
from lineal.linalg.factorization import Factorization
from lineal.linalg.factorize import factorize, factorize_extended
from lineal.messages import Message, Note
from lineal.model.encoding import RECORDS
from lineal.model.record import ARRAY, Model, assemble
from lineal.moments import Coding, code, plain_coding
from lineal.moments.accumulate import MAX_UNCROSSED_COLUMNS
from lineal.moments.summary import Summary, table_pairs
from lineal.solvers import FittedPenalty, Solution, SolverInfo


def decode_model(body: dict[str, Any]) -> Model:
    design, found = body["design"], body["solution"]
    basis = _basis(decode_plan(body), body["basis"])
    summary = body["summary"] and _summary(basis, body["summary"])
    if summary is None and not basis.plan.is_plain:
        raise ValueError("it has no summary")
    coding = plain_coding(basis) if summary is None else code(summary, design["all_levels"])
    if body["terms"] is not None and list(coding.names) != list(body["terms"]):
        raise ValueError("its terms are not those of its formula")
    factorization = None if found["kept"] is None else _factors(summary, coding, found)
    solution = Solution(
        coding,
        _array(body["coef"], coding.size),
        _array(found["residual"], 2, basis.size),
        float(found["rss"]),
        float(found["ess"]),
        int(found["n"]),
        typed(SolverInfo, body["solver"]),
        summary,
        factorization,
        typed(float | None, found["digits"]),
        typed(str | None, found["refusal"]),
        typed(FittedPenalty | None, body["penalty"]),
        typed(tuple[Note, ...], found["notes"]),
    )
    covariance = typed(Covariance, body["covariance"])
    if covariance.meat is not None and factorization is not None:
        rank = factorization.rank
        covariance = replace(covariance, meat=_array(covariance.meat, rank, rank))
    se = None if body["se"] is None else _array(body["se"], coding.size)
    counts = typed(RowCounts, body["rows"])
    return assemble(solution, covariance, decode_selection(body), counts, saved_se=se)


def decode_plan(body: dict[str, Any]) -> Plan:
    formula, design = body["formula"], body["design"]
    columns = [
        ColumnType(typed(str, c["name"]), c["kind"], typed(tuple[str, ...], c["order"]))
        for c in design["columns"]
    ]
    if design["from_arrays"]:
        *names, response = (column.name for column in columns)
        singles = tuple(column.kind == "float32" for column in columns[:-1])
        return array_plan(tuple(names), bool(design["intercept"]), singles, (response,))
    knots = {name: typed(tuple[float, ...], values) for name, values in design["knots"].items()}
    dot = typed(tuple[str, ...], design["dot"])
    return make_plan(parse_formula(formula).expand(dot), columns, knots, dot)


def _basis(plan: Plan, saved: dict[str, Any]) -> Basis:
    levels, count = typed(tuple[tuple[str, ...], ...], saved["levels"]), len(plan.variables)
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
    if "dense" in saved:  # version 1
        dense = _array(saved["dense"], 2, plan.width, plan.width)
    else:
        lower, dense = np.tri(plan.width, dtype=bool), np.empty((2, plan.width, plan.width))
        triangle = _array(saved["triangle"], 2, int(lower.sum()))
        dense[:, lower] = dense.swapaxes(1, 2)[:, lower] = triangle
    return Summary(
        basis,
        dense,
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


def decode_selection(body: dict[str, Any]) -> Selection:
    saved = body["selection"]

    def weights(given: Any) -> PerRow:
        return ARRAY if given is True else given and parse_expression(given)

    return Selection(
        weights(saved["weights"]),
        weights(saved["frequency"]),
        saved["where"] and parse_expression(saved["where"]),
        saved["missing"],
        required=typed(tuple[str, ...], saved["required"]),
    )


def _array(values: Any, *shape: int) -> Array:
    array = np.asarray(values, dtype=np.float64)
    if array.shape != shape and (array.size or math.prod(shape)):
        raise ValueError(f"an array has shape {array.shape} in place of {shape}")
    return np.ascontiguousarray(array.reshape(shape))


def typed(kind: Any, value: Any) -> Any:
    """The plain value as an instance of a record's annotated type."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return None if value is None and type(None) in arguments else typed(arguments[0], value)
    if kind in RECORDS:
        pairs = zip(typing.get_type_hints(kind).values(), RECORDS[kind].split(), strict=True)
        return kind(*(typed(hint, value[key]) for hint, key in pairs))
    if origin is np.ndarray:
        return np.array(value, dtype=np.float64)
    if origin is tuple and isinstance(value, list | tuple):
        return tuple(typed(arguments[0], item) for item in value)
    if isinstance(value, dict) and len(arguments) == 2:
        return {key: typed(arguments[1], item) for key, item in value.items()}
    if kind is str and isinstance(value, list):
        return Message._from_plain(value)
    if kind is float:
        return float(value)
    value = value.item() if isinstance(value, np.generic) else value
    if value in arguments if origin is typing.Literal else type(value) is kind:
        return value
    raise ValueError(f"{str(value)[:40]!r} is of the wrong type")

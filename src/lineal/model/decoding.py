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
from lineal.inference.instrument_tests import InstrumentTests
from lineal.kernels import Array
from lineal.messages import Message, Note
from lineal.model.encoding import INSTRUMENT_TESTS, RECORDS, SavedFactors, wanted_entries
from lineal.model.record import ARRAY, Instrumented, Model, assemble
from lineal.moments import DeferredSummary, Projected, code, plain_coding
from lineal.moments.accumulate import MAX_UNCROSSED_COLUMNS
from lineal.moments.summary import Summary, table_pairs
from lineal.solvers import FittedPenalty, Solution, SolverInfo
from lineal.solvers.absorbed import Absorbed, Components
from lineal.solvers.solution import factorize_later


def decode_model(body: dict[str, Any]) -> Model:
    design, found = body["design"], body["solution"]
    plan = decode_plan(body)
    basis = decode_basis(plan.structural or plan, body["basis"])
    summary = decode_summary(basis, body["summary"])
    if len(basis.plan.responses) != 1 or not (basis.plan.is_plain or isinstance(summary, Summary)):
        raise ValueError("it has no summary of one response")
    coding = (
        code(summary, design["all_levels"]) if isinstance(summary, Summary) else plain_coding(basis)
    )
    if body["terms"] is not None and list(coding.names) != list(body["terms"]):
        raise ValueError("its terms are not those of its formula")
    factors: Any = None if found["kept"] is None else factorize_later
    rank = typed(int | None, found.get("rank"))
    if not isinstance(found["kept"], str | None):
        if summary is None or not getattr(summary, "crossed", True):
            raise ValueError("its summary is not whole")
        factors = SavedFactors(_array(found["kept"], coding.size) != 0, bool(found["by_cholesky"]))
        rank = int(factors.kept.sum())
    absorbed = (
        _decode_absorbed(body["absorbed"], basis, coding.size - (rank or 0))
        if plan.absorbed
        else None
    )
    solution = Solution(
        coding,
        _array(body["coef"], coding.size),
        _array(found["residual"], 2, basis.size),
        float(found["rss"]),
        float(found["ess"]),
        int(found["n"]),
        typed(SolverInfo, body["solver"]),
        summary,
        factors,
        typed(float | None, found["digits"]),
        typed(str | None, found["refusal"]),
        typed(FittedPenalty | None, body["penalty"]),
        typed(tuple[Note, ...], found["notes"]),
        rank if absorbed is None or rank is None else rank + absorbed.rank(),
        absorbed=absorbed,
    )
    covariance = typed(Covariance, body["covariance"])
    if covariance.meat is not None and rank is not None:
        covariance = replace(covariance, meat=_array(covariance.meat, rank, rank))
    se = None if body["se"] is None else _array(body["se"], coding.size)
    counts = typed(RowCounts, body["rows"])
    stages = _decode_instrumented(body["instruments"], plan) if plan.structural else None
    return assemble(
        solution, covariance, decode_selection(body), counts, saved_se=se, instrumented=stages
    )


def _decode_absorbed(saved: dict[str, Any], basis: Basis, redundant: int) -> Absorbed:
    import polars as pl

    levels = tuple(pl.Series(values=names, dtype=pl.String) for names in saved["levels"])
    if len(levels) != len(basis.plan.absorbed) or any(
        own.has_nulls() or own.n_unique() < len(own) for own in levels
    ):
        raise ValueError("its absorbed levels are not those of its formula")
    total, links = sum(map(len, levels)), {}
    for i, j, *sides in saved["links"]:
        first, second = (
            _array(side, len(levels[f])).astype(np.int32)
            for f, side in zip((i, j), sides, strict=True)
        )
        if (
            not np.array_equal(used := np.unique(first), np.unique(second))
            or used[-1] >= len(used)
            or used[0]
        ):
            raise ValueError("its components are not numbered in order")
        links[i, j] = Components(len(used), first, second)

    def optional(key: str, *shape: int) -> Array | None:
        return None if saved[key] is None else _array(saved[key], total, *shape)

    return Absorbed(
        levels,
        _array(saved["counts"], total).astype(np.int64),
        int(saved["singletons"]),
        links,
        optional("weights"),
        optional("means", basis.size),
        optional("null"),
        _array(saved["effects"], total, 1 + redundant),
        float(saved["constant"]),
        float(saved["within_ss"]),
    )


def _decode_instrumented(saved: dict[str, Any], plan: Plan) -> Instrumented:
    summary = None
    if saved["summary"]:
        summary = typed(
            Summary, decode_summary(decode_basis(plan, saved["basis"]), saved["summary"])
        )
    stages = {typed(str, term): decode_model(model) for term, model in saved["first_stages"]}
    strength, classical, excluded, hausman, df, sargan = map(saved["tests"].get, INSTRUMENT_TESTS)
    strength, classical = (_array(each, len(stages), 2) for each in (strength, classical))
    tests = InstrumentTests(
        strength, classical, int(excluded), float(hausman), int(df), float(sargan)
    )
    return Instrumented(plan, summary, stages, tests)


def decode_plan(body: dict[str, Any]) -> Plan:
    formula, design = body["formula"], body["design"]
    columns = [
        ColumnType(
            typed(str, c["name"]), c["kind"], typed(tuple[str, ...], c["order"]), c.get("zone")
        )
        for c in design["columns"]
    ]
    if "matrix" in design:
        names, singles, responses = (
            tuple(x) if isinstance(x, list) else x for x in design["matrix"]
        )
        if len(
            body.get("basis", {}).get("origin", range(names if isinstance(names, int) else 0))
        ) < (names if isinstance(names, int) else 0):
            raise ValueError("it has fewer columns than it says")
        return array_plan(
            names, bool(design["intercept"]), singles, responses, tuple(design["dot"])
        )
    if design["from_arrays"]:  # version 1
        *names, response = (column.name for column in columns)
        singles = tuple(column.kind == "float32" for column in columns[:-1])
        return array_plan(
            tuple(names), bool(design["intercept"]), singles, (response,), tuple(design["dot"])
        )
    knots = {name: typed(tuple[float, ...], values) for name, values in design["knots"].items()}
    dot = typed(tuple[str, ...], design["dot"])
    return make_plan(parse_formula(formula).expand(dot), columns, knots, dot)


def decode_basis(plan: Plan, saved: dict[str, Any]) -> Basis:
    levels, count = typed(tuple[tuple[str, ...], ...], saved["levels"]), len(plan.variables)
    if len(levels) != len(plan.categories) or not all(levels):
        raise ValueError("its levels are not those of its formula")
    origin, exponent, low, high = (
        _array(saved[key], count) for key in ("origin", "exponent", "low", "high")
    )
    return Basis(
        plan, levels, origin, exponent.astype(np.int32), int(saved["weight_exponent"]), low, high
    )


def decode_summary(basis: Basis, saved: dict[str, Any] | None) -> Summary | DeferredSummary | None:
    if saved is None:
        return None
    if "root" in saved:
        check_size(basis.plan, ())
        weighing = int(saved["n"]), float(saved["log_weights"]), bool(saved["weighted"])
        return DeferredSummary(
            basis, _array(saved["root"], len(saved["root"]), basis.size), weighing
        )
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
        dense, places = np.zeros((2, plan.width, plan.width)), saved["places"]
        places = (
            np.flatnonzero(wanted_entries(plan)) if places is None else np.asarray(places, np.intp)
        )
        i, j = np.divmod(places, plan.width)
        for plane, values in zip(dense, _array(saved["triangle"], 2, len(places)), strict=True):
            plane[i, j] = plane[j, i] = values
    summary = Summary(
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
    if "projected" not in saved:
        return summary
    products = _array(saved["projected"], 2, basis.size, basis.size)
    return Projected.of(summary, products, summary.error_bound, summary.extended)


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
        singletons=saved.get("singletons", "drop"),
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

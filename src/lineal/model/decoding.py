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
from lineal.design.timeline import Step, StepUnit, Timeline
from lineal.formula import parse_expression, parse_formula
from lineal.inference import Covariance, Estimates
from lineal.inference.covariances.choice import estimator_named
from lineal.kernels import Array
from lineal.kinds.base import PartReader
from lineal.kinds.registry import KINDS, model_plan
from lineal.model.conformal import ConformalLimits
from lineal.model.encoding import RECORDS, SavedFactors, wanted_entries
from lineal.model.record import ARRAY, Model, assemble
from lineal.model.subsets import Subsets
from lineal.moments import DeferredSummary, Projected, code, plain_coding
from lineal.moments.accumulate import MAX_UNCROSSED_COLUMNS
from lineal.moments.summary import Summary, table_pairs
from lineal.solvers import FittedPenalty, Solution, SolverInfo
from lineal.solvers.solution import factorize_later
from lineal.support.messages import Message, Note


def decode_model(body: dict[str, Any]) -> Model:
    """Any exception from here means that the document is damaged: see `lineal.model.file.read`."""
    plan = decode_plan(body)
    solution = _decode_solution(body, model_plan(plan))
    covariance = _decode_covariance(body["covariance"], solution.known_rank)
    se = None if body["se"] is None else _array(body["se"], solution.coding.size)
    estimates = Estimates(solution, covariance, se)
    reader = PartReader(
        estimates=lambda saved: decode_model(saved).estimates,
        summary=_decode_whole_summary,
        array=_array,
        text=lambda saved: typed(str, saved),
    )
    for kind in KINDS:
        if kind.key in body or kind.is_asked(plan, None):
            estimates = kind.load().decode(body[kind.key], estimates, plan, reader)
    counts = typed(RowCounts, body["rows"])
    selection = decode_selection(body)
    model = assemble(estimates.solution, estimates.covariance, selection, counts, saved_se=se)
    if "subsets" in body:
        model = replace(model, subsets=_decode_subsets(body["subsets"]))
    if "conformal" in body:
        return replace(model, conformal=_decode_conformal(body["conformal"]))
    return model


def _decode_subsets(saved: dict[str, Any]) -> Subsets:
    sizes = typed(tuple[int, ...], saved["size"])
    terms = typed(tuple[tuple[str, ...], ...], saved["terms"])
    if len(terms) != len(sizes):
        raise ValueError("its subsets are not one for each size")
    names = ("rss", "aic", "bic", "cv")
    return Subsets(sizes, terms, **{n: _array(saved[n], len(sizes)) for n in names if n in saved})


def _decode_conformal(saved: dict[str, Any]) -> ConformalLimits:
    groups = typed(tuple[str, ...], saved["groups"])
    return ConformalLimits(
        level=float(saved["level"]),
        by=typed(tuple[str, ...], saved["by"]),
        groups=groups,
        offsets=_array(saved["offsets"], len(groups), 2),
        n=int(saved["n"]),
        has_new_levels=bool(saved.get("new_levels")),
    )


def _decode_solution(body: dict[str, Any], plan: Plan) -> Solution:
    """Without its kinds. The coding and the factorization are made again from the summary."""
    saved = body["solution"]
    basis = decode_basis(plan, body["basis"])
    summary = decode_summary(basis, body["summary"])
    if len(plan.responses) != 1 or not (plan.is_plain or isinstance(summary, Summary)):
        raise ValueError("it has no summary of one response")
    if isinstance(summary, Summary):
        coding = code(summary, body["design"]["all_levels"])
    else:
        coding = plain_coding(basis)
    if body["terms"] is not None and list(coding.names) != list(body["terms"]):
        raise ValueError("its terms are not those of its formula")

    rank = typed(int | None, saved.get("rank"))
    factors: Any = None
    if isinstance(saved["kept"], str):  # "later": the fit had not needed a factorization yet
        factors = factorize_later
    elif saved["kept"] is not None:
        if summary is None or not getattr(summary, "crossed", True):
            raise ValueError("its summary is not whole")
        factors = SavedFactors(_array(saved["kept"], coding.size) != 0, bool(saved["by_cholesky"]))
        rank = int(factors.kept.sum())
    return Solution(
        coding=coding,
        coef=_array(body["coef"], coding.size),
        residual=_array(saved["residual"], 2, basis.size),
        rss=float(saved["rss"]),
        ess=float(saved["ess"]),
        n=int(saved["n"]),
        info=typed(SolverInfo, body["solver"]),
        source=summary,
        factors=factors,
        digits=typed(float | None, saved["digits"]),
        refusal=typed(str | None, saved["refusal"]),
        penalty=typed(FittedPenalty | None, body["penalty"]),
        notes=typed(tuple[Note, ...], saved["notes"]),
        known_rank=rank,
    )


def _decode_covariance(saved: dict[str, Any], rank: int | None) -> Covariance:
    covariance = typed(Covariance, {"repair": False} | saved)
    estimator_named(covariance.name)  # refuses a name that is not known
    if covariance.meat is None or rank is None:
        return covariance
    return replace(covariance, meat=_array(covariance.meat, rank, rank))


def _decode_whole_summary(plan: Plan, basis: dict[str, Any], saved: dict[str, Any]) -> Summary:
    return typed(Summary, decode_summary(decode_basis(plan, basis), saved))


def decode_plan(body: dict[str, Any]) -> Plan:
    """The plan that the rows were read by."""
    formula = body["formula"]
    design = body["design"]
    columns = [
        ColumnType(
            name=typed(str, column["name"]),
            kind=column["kind"],
            order=typed(tuple[str, ...], column["order"]),
            zone=column.get("zone"),
            codes=tuple(c if isinstance(c, str) else float(c) for c in column.get("codes", ())),
        )
        for column in design["columns"]
    ]
    if "matrix" in design:
        names, singles, responses = (
            tuple(part) if isinstance(part, list) else part for part in design["matrix"]
        )
        # A mere count of columns must not be able to ask for more memory than the file holds.
        origins = body.get("basis", {}).get("origin")
        if isinstance(names, int) and origins is not None and len(origins) < names:
            raise ValueError("it has fewer columns than it says")
    elif design["from_arrays"]:  # version 1
        *predictors, response = columns
        names = tuple(column.name for column in predictors)
        singles = tuple(column.kind == "float32" for column in predictors)
        responses = (response.name,)
    else:
        knots = {name: typed(tuple[float, ...], own) for name, own in design["knots"].items()}
        dot = typed(tuple[str, ...], design["dot"])
        timeline = _decode_timeline(design.get("timeline"))
        return make_plan(parse_formula(formula).expand(dot), columns, knots, dot, timeline)
    return array_plan(names, bool(design["intercept"]), singles, responses, tuple(design["dot"]))


def _decode_timeline(saved: dict[str, Any] | None) -> Timeline | None:
    if saved is None:
        return None
    step = None
    if saved["step"] is not None:
        size, unit = saved["step"]
        step = Step(float(size), typed(StepUnit, unit))
        if not 0 < step.size < math.inf:
            raise ValueError("its step is not a length of time")
    time = None if saved["time"] is None else parse_expression(saved["time"])
    return Timeline(time, typed(tuple[str, ...], saved["unit"]), step)


def decode_basis(plan: Plan, saved: dict[str, Any]) -> Basis:
    levels = typed(tuple[tuple[str, ...], ...], saved["levels"])
    count = len(plan.variables)
    if len(levels) != len(plan.categories) or not all(levels):
        raise ValueError("its levels are not those of its formula")
    origin, exponent, low, high = (
        _array(saved[key], count) for key in ("origin", "exponent", "low", "high")
    )
    return Basis(
        plan, levels, origin, exponent.astype(np.int32), int(saved["weight_exponent"]), low, high
    )


def decode_summary(basis: Basis, saved: dict[str, Any] | None) -> Summary | DeferredSummary | None:
    """The reverse of `encode_summary`."""
    if saved is None:
        return None
    if "root" in saved:
        check_size(basis.plan, ())
        weighing = int(saved["n"]), float(saved["log_weights"]), bool(saved["weighted"])
        return DeferredSummary(
            basis, _array(saved["root"], len(saved["root"]), basis.size), weighing
        )
    plan = basis.plan
    crossed = bool(saved["crossed"])
    check_size(
        plan, tuple(map(len, basis.levels)), MAX_COLUMNS if crossed else MAX_UNCROSSED_COLUMNS
    )

    def size(block: int | None) -> int:
        return basis.span(block).stop - basis.span(block).start

    tables = {
        (a, b): _array(table, 2, size(a), size(b))
        for (a, b), table in zip(table_pairs(plan, crossed), saved["tables"], strict=True)
    }
    summary = Summary(
        basis,
        _decode_dense(plan, saved),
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


def _decode_dense(plan: Plan, saved: dict[str, Any]) -> Array:
    """A summary's symmetric matrix of dense products, from the entries that were kept."""
    if "dense" in saved:  # version 1
        return _array(saved["dense"], 2, plan.width, plan.width)
    if saved["places"] is None:
        places = np.flatnonzero(wanted_entries(plan))
    else:
        places = np.asarray(saved["places"], np.intp)
    i, j = np.divmod(places, plan.width)
    dense = np.zeros((2, plan.width, plan.width))
    for plane, values in zip(dense, _array(saved["triangle"], 2, len(places)), strict=True):
        plane[i, j] = plane[j, i] = values
    return dense


def decode_selection(body: dict[str, Any]) -> Selection:
    saved = body["selection"]

    def weights(given: Any) -> PerRow:
        return ARRAY if given is True else given and parse_expression(given)

    return Selection(
        weights=weights(saved["weights"]),
        frequency=weights(saved["frequency"]),
        where=saved["where"] and parse_expression(saved["where"]),
        missing=saved["missing"],
        required=typed(tuple[str, ...], saved["required"]),
        required_shifts=tuple(map(parse_expression, saved.get("required_shifts", ()))),
        singletons=saved.get("singletons", "drop"),
    )


def _array(values: Any, *shape: int) -> Array:
    """The values as float64 of that shape. An empty list stands for an empty array of any shape."""
    array = np.asarray(values, dtype=np.float64)
    if array.shape != shape and (array.size or math.prod(shape)):
        raise ValueError(f"an array has shape {array.shape} in place of {shape}")
    return np.ascontiguousarray(array.reshape(shape))


def typed(kind: Any, value: Any) -> Any:
    """The plain value as an instance of a record's annotated type."""
    origin = typing.get_origin(kind)
    arguments = typing.get_args(kind)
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
    is_allowed = value in arguments if origin is typing.Literal else type(value) is kind
    if is_allowed:
        return value
    raise ValueError(f"{str(value)[:40]!r} is of the wrong type")

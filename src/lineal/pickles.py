"""How lineal's objects are pickled, and what keeps the pickles of earlier releases loading.

A pickle holds a call of `restore` with a public name, a version and plain values, so no private
module or field is part of it. Release 0.1.0 pickled its private records as they stood. The rest of
this module stands in for those, and rewrites them as the document of a version 1 model file.

``import lineal`` imports this, so it imports nothing heavy, and the rest of lineal only by name.
"""

import io
import sys
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from lineal.errors import ModelFileError

VERSION = 3
"""Of pickles and of the model file, which hold the same document."""


_PRIVATE = {"Message": "lineal.support.messages", "LazyModels": "lineal.fitting.lazy"}
"""Where the private classes that pickles name are now."""


class Pickled:
    """A base for the public classes. By default, the plain values are a dataclass's fields."""

    __slots__ = ()

    def __reduce_ex__(self, protocol: Any) -> Any:
        if not type(self).__module__.startswith("lineal."):  # a user's own subclass
            return super().__reduce_ex__(protocol)
        return restore, (type(self).__name__, VERSION, self._plain())

    def _plain(self) -> Any:
        return {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]

    @classmethod
    def _from_plain(cls, values: Any) -> Any:
        return cls(**values)


def restore(name: str, version: int, values: Any) -> Any:
    """The object that a pickle stands for. Pickles call this by name, so it may never move."""
    if version > VERSION:
        raise ModelFileError(
            f"This pickle has version {version}, which is newer than the {VERSION} that this "
            "release of lineal reads. Upgrade lineal."
        )
    home = import_module(_PRIVATE.get(name, "lineal"))
    return getattr(home, name)._from_plain(values)


def frame_bytes(frame: Any) -> bytes:
    """A Polars frame as an Arrow file, which every version of Polars reads."""
    frame.write_ipc(
        stream := io.BytesIO(), compat_level=import_module("polars").CompatLevel.oldest()
    )
    return stream.getvalue()


# Everything below is for the pickles of release 0.1.0.

_MOVED = {
    "design.group_screening": {"GroupTallies": None},
    "design.rows": {"Tally": None},
    "engine": {},
    "engine.feed": {"NoRowsError": "passes.feed"},
    "engine.groups": {"_FromSums": None},
    "engine.options": {"UnknownOptionError": "fitting.options"},
    "inference.diagnosis": dict.fromkeys(("Diagnosis", "Finding"), ""),
    "inference.residual_tests": dict.fromkeys(("BreuschPagan", "DurbinWatson", "Reset"), ""),
    "solvers.factors": {"Factors": None},
    "solvers.gd": {"GradientDescent": ""},
    "solvers.normal": {"Normal": None},
    "solvers.path": {"FittedPenalty": "", "Path": ":PenaltyPath"},
    "solvers.penalties": dict.fromkeys(("CV", "L1", "L1L2", "L2"), ""),
    "solvers.sgd": {"SGD": ""},
    "sources.date_column": {"AmbiguousDates": "sources.parsing.date_column"},
}
"""For each old module, where its classes are now, as ``module:name``; None for a bare record."""
_STILL_THERE = ("design.group_screening", "design.rows")


class _Record:
    """Takes the attributes of a class that is gone."""


def old_names(module: str) -> Callable[[str], Any]:
    """A ``__getattr__`` that gives a module the classes that it had in release 0.1.0."""
    homes: Any = _MOVED[module.removeprefix("lineal.")]

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        if homes[name] is None:
            return _Record
        home, _, renamed = homes[name].partition(":")
        return getattr(import_module(f"lineal.{home}".rstrip(".")), renamed or name)

    return find


class _OldModules:
    """An import hook that stands in for the modules that are gone."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        package, _dot, module = name.partition(".")
        if package != "lineal" or module not in _MOVED or module in _STILL_THERE:
            return None
        return ModuleSpec(name, self, is_package=module == "engine")  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = old_names(module.__name__)


def install_old_modules() -> None:
    sys.meta_path.append(_OldModules())


def is_released(model: Any) -> bool:
    """Whether this `Model` came from a pickle of release 0.1.0."""
    return "tally" in vars(model)


def released_model(model: Any) -> dict[str, Any]:
    """The document of a model that release 0.1.0 pickled. Only stored attributes are read."""
    solution = model.solution
    coding, summary, factors = (vars(solution)[k] for k in ("coding", "summary", "factors"))
    return _released_design(coding.basis.plan, None in coding.references) | {
        "terms": None,
        "coef": solution.coef,
        "se": vars(model).get("se", model.saved_se),
        "selection": _released_selection(model.selection),
        "rows": vars(model.tally),
        "basis": _picked(coding.basis, "levels origin exponent weight_exponent low high"),
        "summary": summary
        and _picked(summary, "dense slack n log_weights weighted extended crossed")
        | {"tables": list(summary.tables.values())},
        "solution": _picked(solution, "residual rss ess n digits refusal notes")
        | {"kept": factors and factors.kept, "by_cholesky": bool(factors and factors.rounding)},
        "covariance": _values(model.covariance),
        "solver": _values(solution.info),
        "penalty": _values(solution.penalty),
    }


def released_fits(state: dict[str, Any]) -> dict[str, Any]:
    """The document of the `Fits` that release 0.1.0 pickled."""
    collection, document = state["_collection"], None
    if (bulk := collection.bulk) is not None:
        build = bulk.model
        document = _released_design(build.sums.plan, False) | {
            **dict(zip(("members", "terms", "coef", "se", "df", "ranks"), bulk, strict=False)),
            **_picked(build.sums, "frames sums counts"),
            "weighing": build.sums._weighing,
            "fates": build.tallies.fates,
            "missing": {
                name: list(counts.items()) for name, counts in build.tallies.missing.items()
            },
            "selection": _released_selection(build.selection),
            "solver": "normal" if isinstance(build.solver, _Record) else "auto",
            "extended": build.extended,
        }
    return _picked(collection, "formula members statuses n_dropped") | {
        "keys": frame_bytes(collection.keys),
        "tuples": state["_tuples"],
        "models": [(member, released_model(m)) for member, m in collection.models.items()],
        "refusals": [(member, str(error)) for member, error in collection.refusals.items()],
        "bulk": document,
    }


def _released_design(plan: Any, all_levels: bool) -> dict[str, Any]:
    design = _picked(plan, "from_arrays intercept dot") | {
        "columns": [dict(zip(("name", "kind", "order"), c, strict=False)) for c in plan.columns],
        "knots": {spline[0]: spline[3] for spline in plan.splines},
        "all_levels": all_levels,
    }
    return {"formula": plan.formula, "design": design}


def _released_selection(selection: Any) -> dict[str, Any]:
    given = {name: getattr(selection, name) for name in ("weights", "frequency", "where")}
    texts = {name: value and getattr(value, "text", True) for name, value in given.items()}
    return texts | _picked(selection, "missing required")


def _picked(record: Any, names: str) -> dict[str, Any]:
    return {name: _values(vars(record)[name]) for name in names.split()}


def _values(value: Any) -> Any:
    if is_dataclass(value):
        return {name: _values(item) for name, item in vars(value).items()}
    return list(map(_values, value)) if isinstance(value, tuple) else value

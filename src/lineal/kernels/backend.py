"""Which kernels run: the native ones for the processor's best instruction set, or the twins."""

import importlib
import os
from types import ModuleType

from lineal.errors import OptionError


def available() -> list[str]:
    """The kernels that this installation can run here, fastest first."""
    try:
        baseline = importlib.import_module("lineal.kernels._baseline")
    except ImportError:
        return ["numpy"]
    return [*baseline.instruction_sets(), "numpy"]


def load(choice: str) -> ModuleType | None:
    """The extension module of that name; None for the twins."""
    if choice not in available():
        raise OptionError(
            f"LINEAL_KERNELS is {choice!r}, but this machine has {', '.join(available())}. "
            "Set it to one of those, or unset it."
        )
    return None if choice == "numpy" else importlib.import_module(f"lineal.kernels._{choice}")


native = load(os.environ.get("LINEAL_KERNELS") or available()[0])


def describe() -> str:
    return "numpy" if native is None else f"native ({native.__name__.rpartition('_')[2]})"


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1

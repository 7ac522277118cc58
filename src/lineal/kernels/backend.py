"""Which kernels run: the native ones for the processor's best instruction set, or the twins."""

import importlib
import os
from types import ModuleType

from lineal.errors import OptionError
from lineal.kernels.cores import usable_cores

__all__ = ["available", "describe", "load", "native", "usable_cores"]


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
"""The extension module in use. Where it is None, each kernel runs its NumPy twin."""


def describe() -> str:
    """The kernels in use, as ``lineal --version`` names them."""
    if native is None:
        return "numpy"
    instruction_set = native.__name__.rpartition("_")[2]
    return f"native ({instruction_set})"

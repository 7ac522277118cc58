"""Checks the settings of the solvers and penalties, and stores each as a plain Python value."""

import math
import numbers
from typing import Any

import numpy as np

from lineal.errors import OptionError
from lineal.messages import option


def _refuse(settings: Any, name: str, wanted: str) -> OptionError:
    value = getattr(settings, name)
    given = option(name, value, text=f"{type(settings).__name__}({name}={value!r})")
    return OptionError(given + f" is not {wanted}. Give that, or leave it out.")


def check_number(
    settings: Any, name: str, wanted: str, zero: bool = False, below: float = math.inf
) -> None:
    if (value := getattr(settings, name)) is None:
        return
    real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (real and 0 <= value < below and (zero or value > 0)):
        raise _refuse(settings, name, wanted)
    object.__setattr__(settings, name, float(value))


def check_count(settings: Any, name: str, least: int = 1, optional: bool = True) -> None:
    if (value := getattr(settings, name)) is None and optional:
        return
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise _refuse(settings, name, f"a whole number, {least} or more")
    object.__setattr__(settings, name, int(value))


def check_switches(settings: Any, *names: str) -> None:
    for name in names:
        if (value := getattr(settings, name)) is not None:
            if not isinstance(value, bool | np.bool_):
                raise _refuse(settings, name, "True or False")
            object.__setattr__(settings, name, bool(value))

"""Checks the settings of the solvers and penalties, and stores each as a plain Python value."""

import math
import numbers
from typing import Any

import numpy as np

from lineal.errors import OptionError
from lineal.support.messages import option


def _refuse(settings: Any, name: str, wanted: str) -> OptionError:
    value = getattr(settings, name)
    given = option(name, value, text=f"{type(settings).__name__}({name}={value!r})")
    return OptionError(given + f" is not {wanted}. Give that, or leave it out.")


def check_number(
    settings: Any, name: str, wanted: str, zero: bool = False, below: float = math.inf
) -> None:
    """The setting must be None, or a number above 0 (or with `zero`, 0 too) and under `below`.

    `wanted` says that in words, for the refusal. True is not a number.
    """
    value = getattr(settings, name)
    if value is None:
        return
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and 0 <= value < below and (zero or value > 0)):
        raise _refuse(settings, name, wanted)
    object.__setattr__(settings, name, float(value))


def check_numbers(settings: Any, name: str, remedy: str) -> None:
    """The setting must be None, or a list of finite numbers, which is stored as a tuple."""
    given = getattr(settings, name)
    if given is None:
        return
    try:
        values = np.array(given, dtype=np.float64, ndmin=1)
        has_boolean = any(isinstance(v, bool | np.bool_) for v in np.array(given, object).flat)
        is_usable = values.ndim == 1 and bool(np.isfinite(values).all()) and not has_boolean
    except (TypeError, ValueError):
        is_usable = False
    if not is_usable:
        raise OptionError(
            f"{type(settings).__name__}({name}=...) is not a list of finite numbers. {remedy}"
        )
    object.__setattr__(settings, name, tuple(values.tolist()))


def check_count(settings: Any, name: str, least: int = 1, optional: bool = True) -> None:
    """The setting must be a whole number, `least` or more; or if it is `optional`, None."""
    value = getattr(settings, name)
    if value is None and optional:
        return
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise _refuse(settings, name, f"a whole number, {least} or more")
    object.__setattr__(settings, name, int(value))


def check_switches(settings: Any, *names: str) -> None:
    """Each of these settings must be True, False or None."""
    for name in names:
        value = getattr(settings, name)
        if value is None:
            continue
        if not isinstance(value, bool | np.bool_):
            raise _refuse(settings, name, "True or False")
        object.__setattr__(settings, name, bool(value))

"""Fast, exact linear regression for data of any size.

The names here and in `lineal.sklearn` are the public interface. Every other module is private.
"""

import typing as _typing
from importlib import import_module as _import_module

from lineal.errors import (
    DataError,
    DivergenceError,
    FormulaError,
    LinealError,
    LinealWarning,
    ModelFileError,
    OptionError,
    OutputError,
    UnavailableError,
)

__version__ = "0.1.0"

# Each name is imported on first use, so that a command starts with no more than it needs.
_HOMES = {
    "CV": "solvers.penalized.penalties",
    "L1": "solvers.penalized.penalties",
    "L1L2": "solvers.penalized.penalties",
    "L2": "solvers.penalized.penalties",
    "SGD": "solvers.iterative.sgd",
    "GradientDescent": "solvers.iterative.gd",
    "Fits": "many",
    "fit_groups": "many",
    "fit_many": "many",
    "cross_validate": "validation",
    "Cluster": "inference.vcov",
    "Fit": "fitted",
    "NeweyWest": "inference.vcov",
    "fit": "api",
    "fit_arrays": "api",
    "load": "api",
    "merge": "api",
    "read": "sources",
}

__all__ = [
    "CV",
    "L1",
    "L1L2",
    "L2",
    "SGD",
    "Cluster",
    "DataError",
    "DivergenceError",
    "Fit",
    "Fits",
    "FormulaError",
    "GradientDescent",
    "LinealError",
    "LinealWarning",
    "ModelFileError",
    "NeweyWest",
    "OptionError",
    "OutputError",
    "UnavailableError",
    "cross_validate",
    "fit",
    "fit_arrays",
    "fit_groups",
    "fit_many",
    "load",
    "merge",
    "read",
]

if _typing.TYPE_CHECKING:
    from lineal.api import fit, fit_arrays, load, merge
    from lineal.fitted import Fit
    from lineal.inference.vcov import Cluster, NeweyWest
    from lineal.many import Fits, fit_groups, fit_many
    from lineal.solvers.iterative.gd import GradientDescent
    from lineal.solvers.iterative.sgd import SGD
    from lineal.solvers.penalized.penalties import CV, L1, L1L2, L2
    from lineal.sources import read
    from lineal.validation import cross_validate
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'lineal' has no attribute {name!r}")
        globals()[name] = getattr(_import_module(f"lineal.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]

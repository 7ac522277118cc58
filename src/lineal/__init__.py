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
from lineal.pickles import install_old_modules as _install_old_modules

__version__ = "0.1.0"
_install_old_modules()

# Each name is imported on first use, so that a command starts with no more than it needs.
_NAMES = {
    "api": ["anova", "compare", "fit", "fit_arrays", "load", "merge"],
    "describing": ["columns"],
    "fitted": ["Fit"],
    "fitting.answers.anderson_rubin": ["AndersonRubin"],
    "solvers.history": ["History"],
    "inference.answers.calibration": ["Calibration"],
    "inference.answers.delta_method": ["Estimate"],
    "inference.diagnostics.diagnosis": ["Diagnosis", "Finding"],
    "inference.diagnostics.residual_tests": ["BreuschPagan", "DurbinWatson", "Reset"],
    "inference.vcov": ["Cluster", "DriscollKraay", "NeweyWest"],
    "inference.wald": ["WaldTest"],
    "inference.wild": ["WildTest"],
    "many": ["Fits", "fit_groups", "fit_many", "fit_quantiles"],
    "model.coefficients": ["Coefficient"],
    "model.score": ["Score"],
    "rolling": ["fit_rolling", "plot_rolling"],
    "solvers.fitted_penalty": ["FittedPenalty", "PenaltyPath"],
    "solvers.info": ["SolverInfo"],
    "solvers.iterative.gd": ["GradientDescent"],
    "solvers.iterative.sgd": ["SGD"],
    "solvers.losses.options": ["MM", "Huber", "Quantile"],
    "solvers.penalized.penalties": ["CV", "L1", "L1L2", "L2"],
    "sources": ["Files", "read"],
    "text.comparison": ["Comparison"],
    "text.marked": ["Latex"],
    "selection": ["select"],
    "sources.databases.query": ["Query", "query"],
    "validation": ["cross_validate"],
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}

__all__ = [
    "CV",
    "L1",
    "L1L2",
    "L2",
    "MM",
    "SGD",
    "AndersonRubin",
    "BreuschPagan",
    "Calibration",
    "Cluster",
    "Coefficient",
    "Comparison",
    "DataError",
    "Diagnosis",
    "DivergenceError",
    "DriscollKraay",
    "DurbinWatson",
    "Estimate",
    "Files",
    "Finding",
    "Fit",
    "Fits",
    "FittedPenalty",
    "FormulaError",
    "GradientDescent",
    "History",
    "Huber",
    "Latex",
    "LinealError",
    "LinealWarning",
    "ModelFileError",
    "NeweyWest",
    "OptionError",
    "OutputError",
    "PenaltyPath",
    "Quantile",
    "Query",
    "Reset",
    "Score",
    "SolverInfo",
    "UnavailableError",
    "WaldTest",
    "WildTest",
    "anova",
    "columns",
    "compare",
    "cross_validate",
    "fit",
    "fit_arrays",
    "fit_groups",
    "fit_many",
    "fit_quantiles",
    "fit_rolling",
    "load",
    "merge",
    "plot_rolling",
    "query",
    "read",
    "select",
]  # fmt: skip

if _typing.TYPE_CHECKING:
    from lineal.api import anova, compare, fit, fit_arrays, load, merge
    from lineal.describing import columns
    from lineal.fitted import Fit
    from lineal.fitting.answers.anderson_rubin import AndersonRubin
    from lineal.inference.answers.calibration import Calibration
    from lineal.inference.answers.delta_method import Estimate
    from lineal.inference.diagnostics.diagnosis import Diagnosis, Finding
    from lineal.inference.diagnostics.residual_tests import BreuschPagan, DurbinWatson, Reset
    from lineal.inference.vcov import Cluster, DriscollKraay, NeweyWest
    from lineal.inference.wald import WaldTest
    from lineal.inference.wild import WildTest
    from lineal.many import Fits, fit_groups, fit_many, fit_quantiles
    from lineal.model.coefficients import Coefficient
    from lineal.model.score import Score
    from lineal.rolling import fit_rolling, plot_rolling
    from lineal.selection import select
    from lineal.solvers.fitted_penalty import FittedPenalty, PenaltyPath
    from lineal.solvers.history import History
    from lineal.solvers.info import SolverInfo
    from lineal.solvers.iterative.gd import GradientDescent
    from lineal.solvers.iterative.sgd import SGD
    from lineal.solvers.losses.options import MM, Huber, Quantile
    from lineal.solvers.penalized.penalties import CV, L1, L1L2, L2
    from lineal.sources import Files, read
    from lineal.sources.databases.query import Query, query
    from lineal.text.comparison import Comparison
    from lineal.text.marked import Latex
    from lineal.validation import cross_validate
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'lineal' has no attribute {name!r}")
        globals()[name] = getattr(_import_module(f"lineal.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]

"""The list of estimators: finds one from the ``vcov=`` option, or from a covariance's name."""

from functools import cache
from importlib import import_module

from lineal.inference.covariance import Covariance
from lineal.inference.covariances.base import CovarianceEstimator, Description
from lineal.inference.vcov import Cluster, DriscollKraay, NeweyWest, Vcov

_CLASSES = {
    "iid": ("classical", "ClassicalErrors"),
    "HC0": ("heteroskedastic", "HeteroskedasticErrors"),
    "HC1": ("heteroskedastic", "HeteroskedasticErrors"),
    "HC2": ("heteroskedastic", "HeteroskedasticErrors"),
    "HC3": ("heteroskedastic", "HeteroskedasticErrors"),
    "cluster": ("clustered", "ClusteredErrors"),
    "newey_west": ("newey_west", "NeweyWestErrors"),
    "driscoll_kraay": ("driscoll_kraay", "DriscollKraayErrors"),
    "powell": ("known", "KnownErrors"),
}
"""For each `Covariance.name`, its estimator's module and class, which is imported on first use."""
_NAMES = {Cluster: "cluster", NeweyWest: "newey_west", DriscollKraay: "driscoll_kraay"}
"""The name that each option stands for, unless it is a name itself."""


@cache
def estimator_named(name: str) -> type[CovarianceEstimator]:
    if name not in _CLASSES:
        raise ValueError(f"there is no covariance {name!r}")
    module, class_name = _CLASSES[name]
    return getattr(import_module(f"lineal.inference.covariances.{module}"), class_name)


def estimator_for(vcov: Vcov) -> CovarianceEstimator:
    """The estimator that a checked ``vcov=`` asks for."""
    if isinstance(vcov, str):
        return _without_settings(vcov)
    for option, name in _NAMES.items():
        if isinstance(vcov, option):
            return estimator_named(name)(vcov)
    raise LookupError(f"No estimator is listed for {vcov!r}.")


@cache
def _without_settings(name: str) -> CovarianceEstimator:
    """An estimator holds nothing but its option, so every fit can share one of these."""
    return estimator_named(name)(name)


def describe(covariance: Covariance) -> Description:
    return estimator_named(covariance.name).describe(covariance)

"""Design batches, reduced to one small summary that can be added to another."""

from lineal.moments.coding import Coding, code, plain_coding
from lineal.moments.deferred import DeferredSummary
from lineal.moments.merging import merge
from lineal.moments.rebasing import rebase
from lineal.moments.summary import Projected, Summary

__all__ = [
    "Coding",
    "DeferredSummary",
    "Projected",
    "Summary",
    "code",
    "merge",
    "plain_coding",
    "rebase",
]

"""What differs between kinds of model: ordinary, penalised, absorbed, robust, mixed and more.

`base` is the interface, `offers` the table of what each kind can do, and `registry` the list of
kinds, through which the rest of lineal reaches them. Each kind has a module or a folder.
"""

from lineal.kinds.base import Fitter, Kind, LevelEffects, Wording
from lineal.kinds.offers import Feature, offers, own_kind, refusal, require
from lineal.kinds.registry import level_effects, statistics_of, wording_of

__all__ = [
    "Feature", "Fitter", "Kind", "LevelEffects", "Wording", "level_effects", "offers", "own_kind",
    "refusal", "require", "statistics_of", "wording_of",
]  # fmt: skip

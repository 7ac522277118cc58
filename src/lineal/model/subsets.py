"""`Subsets`: what a fit that was chosen by a search remembers of it."""

from dataclasses import dataclass
from typing import Any

from lineal.kernels import Array

SEARCH_CAUTION = "The p-values and intervals ignore that search, so they claim too much."


@dataclass(frozen=True, eq=False)
class Subsets:
    """The best subset of each size. The arrays have an entry for each, in the user's units."""

    sizes: tuple[int, ...]
    terms: tuple[tuple[str, ...], ...]
    rss: Array
    aic: Array
    bic: Array
    cv: Array | None = None
    """The held-out mean squared error."""

    def columns(self) -> dict[str, Any]:
        """Those of `Fit.subsets`, and of the model file."""
        columns = {
            "size": list(self.sizes),
            "terms": list(map(list, self.terms)),
            "rss": self.rss,
            "aic": self.aic,
            "bic": self.bic,
        }
        return columns if self.cv is None else columns | {"cv": self.cv}

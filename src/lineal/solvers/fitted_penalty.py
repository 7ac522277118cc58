"""The record of a penalty as it was used."""

from dataclasses import dataclass, field

from lineal.kernels.arrays import Array, lock_arrays
from lineal.pickles import Pickled


@dataclass(frozen=True, eq=False)
class PenaltyPath(Pickled):
    """What cross-validation found at each of the `alphas`, which fall.

    `coef` has a row of coefficients for each alpha, fitted on all the data. `mse` is the mean
    squared error of the held-out rows, and `se` its standard error among the folds.
    """

    alphas: Array = field(repr=False)
    coef: Array = field(repr=False)
    mse: Array = field(repr=False)
    se: Array = field(repr=False)
    alpha_min: float
    alpha_1se: float
    folds: int
    rule: str

    def __post_init__(self) -> None:
        lock_arrays(self)


@dataclass(frozen=True, eq=False)
class FittedPenalty(Pickled):
    """A fit's penalty: `alpha` as it was used, and the `path` if cross-validation chose that."""

    alpha: float
    l1_ratio: float
    standardize: bool
    path: PenaltyPath | None = None
    positive: bool = field(default=False, repr=False)
    """Whether the coefficients were kept from being negative, as the estimators can ask."""

    def __str__(self) -> str:
        kind = {0.0: "ridge", 1.0: "lasso"}.get(self.l1_ratio)
        parts = [kind or f"elastic net, l1_ratio = {self.l1_ratio:g}", f"alpha = {self.alpha:.6g}"]
        if self.path is not None:
            rule = "least error" if self.path.rule == "min" else "one-standard-error rule"
            parts[-1] += f" ({self.path.folds:,}-fold cross-validation, {rule})"
        if self.standardize:
            parts.append("standardized")
        if self.positive:
            parts.append("no negative coefficients")
        return ", ".join(parts)

"""The settings of a penalised fit.

Each minimises RSS / (2 Σw) + alpha (l1_ratio ‖b‖₁ + (1 - l1_ratio) ‖b‖² / 2), the objective of
Friedman, Hastie and Tibshirani (2010). The intercept is not penalised.
"""

import math
import numbers
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from lineal.errors import OptionError
from lineal.kernels import Array
from lineal.pickles import Pickled
from lineal.solvers import FittedPenalty, PenaltyPath
from lineal.solvers.folding.splits import MAX_FOLDS


@dataclass(frozen=True)
class CV(Pickled):
    """Chooses alpha by cross-validation, in the one pass that the fit makes anyway.

    A row's fold depends only on `seed` and the row's place in the data. The `rule` ``"min"`` takes
    the alpha of least error, and ``"1se"`` the largest within one standard error of that.

    >>> L1(CV(folds=5, rule="1se")).alpha
    CV(folds=5, seed=0, rule='1se')
    """

    folds: int = 10
    seed: int = 0
    rule: Literal["min", "1se"] = "min"

    def __post_init__(self) -> None:
        if not _is_whole(self.folds) or not 2 <= self.folds <= MAX_FOLDS:
            raise OptionError(
                f"folds={self.folds!r} is not a number of folds. Give a whole number from 2 to "
                f"{MAX_FOLDS:,}; 10 is usual."
            )
        if not _is_whole(self.seed) or not 0 <= self.seed < 2**64:
            raise OptionError(
                f"seed={self.seed!r} is not a seed. Give a whole number from 0 to 2**64 - 1."
            )
        if not isinstance(self.rule, str) or self.rule not in ("min", "1se"):
            raise OptionError(f"rule={self.rule!r} is not known. Choose 'min' or '1se'.")
        object.__setattr__(self, "folds", int(self.folds))
        object.__setattr__(self, "seed", int(self.seed))


Alpha = float | Literal["cv"] | CV


@dataclass(frozen=True)
class L2(Pickled):
    """Ridge: minimises RSS / (2 Σw) + alpha ‖b‖² / 2.

    scikit-learn's ``Ridge(a)`` is ``L2(a / n)``. `alpha` may be ``"cv"`` or a `CV`. With
    `standardize`, each coefficient is penalised as if its column had a standard deviation of 1.

    >>> import lineal
    >>> lineal.fit_arrays([-1, 1], [0, 4], penalty=L2(1)).coef
    array([2., 1.])
    """

    alpha: Alpha
    _: KW_ONLY
    standardize: bool = False

    def __post_init__(self) -> None:
        _check(self)


@dataclass(frozen=True)
class L1(Pickled):
    """Lasso: minimises RSS / (2 Σw) + alpha ‖b‖₁, which makes some coefficients exactly 0.

    The settings are those of `L2`.

    >>> import lineal
    >>> lineal.fit_arrays([-1, 1], [0, 4], penalty=L1(0.5)).coef
    array([2. , 1.5])
    """

    alpha: Alpha
    _: KW_ONLY
    standardize: bool = False

    def __post_init__(self) -> None:
        _check(self)


@dataclass(frozen=True)
class L1L2(Pickled):
    """Elastic net: minimises RSS / (2 Σw) + alpha (l1_ratio ‖b‖₁ + (1 - l1_ratio) ‖b‖² / 2).

    The other settings are those of `L2`.

    >>> import lineal
    >>> lineal.fit_arrays([-1, 1], [0, 4], penalty=L1L2(1, l1_ratio=0.5)).coef
    array([2., 1.])
    """

    alpha: Alpha
    l1_ratio: float = 0.5
    _: KW_ONLY
    standardize: bool = False

    def __post_init__(self) -> None:
        _check(self)
        if not _is_number(self.l1_ratio) or not 0 <= self.l1_ratio <= 1:
            raise OptionError(
                f"l1_ratio={self.l1_ratio!r} is not between 0 and 1. It is the lasso's share of "
                "the penalty: 0 is ridge and 1 is lasso."
            )
        object.__setattr__(self, "l1_ratio", float(self.l1_ratio))


Penalty = L1 | L2 | L1L2


class PenaltySpec(NamedTuple):
    """All of a penalty but its alpha."""

    l1_ratio: float = 0.0
    standardize: bool = False
    positive: bool = False

    @property
    def is_ridge(self) -> bool:
        """Whether it has a closed form."""
        return not (self.l1_ratio or self.positive)

    def has_closed_form(self, alpha: float) -> bool:
        """The same at this alpha: a lasso of strength 0 is least squares."""
        return not (self.positive or (self.l1_ratio and alpha))

    def fitted(self, alpha: float, path: PenaltyPath | None = None) -> FittedPenalty:
        return FittedPenalty(alpha, self.l1_ratio, self.standardize, path, self.positive)

    def fitted_at(self, alphas: Array) -> list[FittedPenalty]:
        each = alphas.tolist()
        records = {alpha: self.fitted(alpha) for alpha in set(each)}
        return [records[alpha] for alpha in each]


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def _is_whole(value: Any) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def _check(penalty: Penalty) -> None:
    alpha: Any = penalty.alpha
    if _is_number(alpha):
        if not 0 <= alpha < math.inf:
            fault = "negative" if alpha < 0 else "not finite"
            raise OptionError(
                f'alpha={alpha} is {fault}. Give a number, 0 or more, or "cv" to have it chosen '
                "by cross-validation."
            )
        object.__setattr__(penalty, "alpha", float(alpha))
    elif not (isinstance(alpha, CV) or (isinstance(alpha, str) and alpha == "cv")):
        raise OptionError(
            f'alpha={alpha!r} is not known. Give a number, 0 or more, or "cv" or lineal.CV(...) to '
            "have it chosen by cross-validation."
        )
    if not isinstance(penalty.standardize, bool | np.bool_):
        raise OptionError(f"standardize={penalty.standardize!r} is not known. Give True or False.")
    object.__setattr__(penalty, "standardize", bool(penalty.standardize))

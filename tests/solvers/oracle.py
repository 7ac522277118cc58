"""The minimum of a penalised sum of squares in 768-bit arithmetic. It shares no code with lineal.

Redundant columns need no special case, because every problem is given a vanishing ridge. Centred
on 0, that picks the minimiser of least norm; centred on an answer, the minimiser nearest to it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from flint import arb, arb_mat, ctx

ctx.prec = 768

VANISHING = 1e-90
"""Far below any curvature that float64 data can have, yet leaving 100 of the 231 digits."""

NEGLIGIBLE = 1e-45
"""A share of ‖y‖ that only the vanishing ridge accounts for."""


@dataclass(frozen=True)
class Goal:
    """RSS / (2 Σw) + alpha (l1_ratio ‖b‖₁ + (1 - l1_ratio) ‖b‖² / 2), and its constraint."""

    alpha: float = 0.0
    l1_ratio: float = 0.0
    standardize: bool = False
    positive: bool = False
    least_norm: bool = True
    """Whether plain least squares must give the slopes of least norm, or may give any."""

    @property
    def is_smooth(self):
        return not (self.positive or self.alpha * self.l1_ratio)

    @property
    def has_one_answer(self):
        has_ridge = self.alpha * (1 - self.l1_ratio) > 0
        return has_ridge or (self.is_smooth and self.least_norm)


def precise(values):
    return np.frompyfunc(arb, 1, 1)(np.asarray(values, dtype=float).astype(object))


def _matrix(values):
    values = values[:, None] if values.ndim == 1 else values
    return arb_mat(*values.shape, values.ravel().tolist())


def _array(matrix):
    return np.array(matrix.mid().entries(), dtype=object).reshape(matrix.nrows(), matrix.ncols())


def _times(matrix, vector):
    return _array(matrix * _matrix(vector))[:, 0]


def _solve(matrix, vector):
    return _array(matrix.solve(_matrix(vector), algorithm="approx"))[:, 0]


class Oracle:
    """The exact answers to one problem.

    A `coef` is the intercept (0 if there is none) and then a slope for every column of X. Inside,
    `slopes` are those of the columns in use: not constant, or without an intercept, not empty.
    """

    def __init__(self, X, y, weights=None, intercept=True):
        self.n, self.width = X.shape
        self.intercept = intercept
        self.used = np.flatnonzero(np.ptp(X, axis=0) if intercept else X.any(axis=0))
        self._raw = X, y
        self._minima = {}

        w = precise(np.ones(self.n) if weights is None else weights)
        w = w * self.n / w.sum()
        self.weights = w.astype(float)
        self._root_w = np.array([each.sqrt() for each in w])

        both = precise(np.column_stack([X[:, self.used], y]))
        means = w @ both / self.n
        self._means = means * int(intercept)
        centred = (both - self._means) * self._root_w[:, None]
        self._columns, self._y = centred[:, :-1], centred[:, -1]
        self._A = _matrix(self._columns)
        self._At = self._A.transpose()

        squares = (centred * centred).sum(axis=0)
        self.norms = np.sqrt(squares[:-1].astype(float))
        self.y_norm = np.sqrt(float(squares[-1]))
        left_in = means - self._means
        variances = squares / self.n - left_in * left_in
        varies = np.ptp(X[:, self.used], axis=0) > 0
        self._spreads = np.array(
            [variances[j].sqrt() if varies[j] else abs(means[j]) for j in range(len(varies))]
        )

    def minimum(self, goal, guess=None):
        """The coefficients at the minimum; if there are many, those nearest to `guess`."""
        guess = np.zeros(self.width + 1) if guess is None else guess
        if not goal.has_one_answer:
            sizes = np.maximum(abs(guess), self.floors(goal, guess))[1:][self.used]
            pull = VANISHING * (self.y_norm / sizes) ** 2
            return self._minimise(goal, guess, pull, anchor=guess[1:][self.used])
        if goal not in self._minima:
            zeros = np.zeros(len(self.used))
            self._minima[goal] = self._minimise(goal, guess, zeros + VANISHING, anchor=zeros)
        return self._minima[goal]

    def rss(self, coef):
        """The residual sum of squares, with weights of mean 1."""
        slopes = precise(coef[1:][self.used])
        offset = self._best_intercept(slopes) - sum(precise(self._constant_terms(coef)))
        residuals = self._y - _times(self._A, slopes) + self._root_w * offset
        return float(residuals @ residuals)

    def objective(self, goal, coef):
        lasso, ridge = (part.astype(float) for part in self._penalties(goal))
        slopes = coef[1:][self.used]
        return (self.rss(coef) / 2 + lasso @ abs(slopes) + ridge @ slopes**2 / 2) / self.n

    def floors(self, goal, coef):
        """The size below which each coefficient's error is no longer relative to itself.

        With dⱼ² = ‖xⱼ‖² + the ridge, an effect is |bⱼ| dⱼ. The floor is the slope that would have
        the typical effect, but no more than the largest slope. Under an l1 penalty it is at least
        what that takes off the slope, up to the residuals' root mean square.
        """
        slopes = coef[1:]
        lasso, ridge = (part.astype(float) for part in self._penalties(goal))
        lengths, thresholds = np.zeros((2, self.width))
        lengths[self.used] = np.sqrt(self.norms**2 + ridge)
        thresholds[self.used] = lasso / lengths[self.used]
        effects = (abs(slopes) * lengths)[slopes * lengths != 0]
        deviation = np.sqrt(self.rss(coef) / self.n)
        typical = np.median(effects) if len(effects) else np.inf
        if self.n > len(effects) + self.intercept:
            typical = min(typical, deviation)
        if typical <= 1e-15 * self.y_norm:
            typical = 1e-8 * self.y_norm
        with np.errstate(divide="ignore", invalid="ignore"):
            floors = np.minimum(typical / lengths, abs(slopes).max() or np.inf)
            floors = np.fmax(floors, np.minimum(thresholds, deviation) / lengths)
        means = abs(self.weights @ self._raw[0]) / self.n
        through_means = (means[means > 0] * floors[means > 0]).max(initial=0)
        return np.append(max(typical / np.sqrt(self.n), through_means), floors)

    def ordinary_floors(self, coef):
        """max(seⱼ, 1e-8 ‖y‖ / ‖xⱼ‖), or None if the columns in use are redundant.

        A yardstick needs few digits, so float64's QR will do.
        """
        df_resid = self.n - len(self.used) - self.intercept
        if df_resid < 0:
            return None
        triangle = np.linalg.qr(self._columns.astype(float) / self.norms, mode="r")
        if np.linalg.svd(triangle, compute_uv=False)[-1] < 1e-14:
            return None
        root_bread = np.linalg.inv(triangle) / self.norms[:, None]
        sigma = np.sqrt(self.rss(coef) / df_resid) if df_resid else 0.0
        at_origin = self._means[:-1].astype(float) @ root_bread
        se = sigma * np.sqrt(np.append(1 / self.n + at_origin @ at_origin, (root_bread**2).sum(1)))

        X, y = self._raw
        raw_norms = np.sqrt(np.append(self.n, self.weights @ X[:, self.used] ** 2))
        floors = np.full(self.width + 1, abs(coef).max())
        floors[np.append(0, self.used + 1)] = np.maximum(
            se, 1e-8 * np.sqrt(self.weights @ y**2) / raw_norms
        )
        return floors

    def _constant_terms(self, coef):
        """The intercept, and what each constant column adds to it."""
        terms = np.delete(coef[1:] * self._raw[0][0], self.used)
        return np.append(coef[0], terms[terms != 0])

    def _best_intercept(self, slopes):
        return self._means[-1] - self._means[:-1] @ slopes

    def _penalties(self, goal):
        """Each slope's factors of |b| and of b² / 2, beside RSS / 2."""
        units = self._spreads if goal.standardize else precise(np.ones(len(self.used)))
        total, share = self.n * arb(goal.alpha), arb(goal.l1_ratio)
        return units * (total * share), units * units * (total * (1 - share))

    def _minimise(self, goal, guess, pull, anchor):
        lasso, ridge = self._penalties(goal)
        ridge = ridge + precise(pull)
        target = _times(self._At, self._y) + precise(pull) * precise(anchor)
        if goal.is_smooth:
            slopes = self._solve_among(np.arange(len(self.used)), ridge, target)
        else:
            slopes = self._search(guess[1:][self.used], lasso, ridge, target, goal.positive)
        rounded = slopes.astype(float)
        coef = np.zeros(self.width + 1)
        coef[0] = float(self._best_intercept(slopes))
        coef[self.used + 1] = rounded * (abs(rounded) * self.norms > NEGLIGIBLE * self.y_norm)
        return coef

    def _search(self, start, lasso, ridge, target, positive):
        """The feature-sign search of Lee, Battle, Raina and Ng (2007), from any start.

        It returns only where the optimality conditions hold: the gradient is the penalty's at each
        slope that is not 0, and no more than that at the others.
        """
        start = np.maximum(start, 0) if positive else start
        slopes, signs = precise(start), np.sign(start).astype(int)
        for _ in range(50 * len(start)):
            active = np.flatnonzero(signs)
            aim = self._solve_among(active, ridge, target - lasso * signs.astype(object))
            crossing = [j for j in active if float(aim[j]) * signs[j] <= 0]
            if crossing:
                shares = {j: (slopes[j] / (slopes[j] - aim[j])).mid() for j in crossing}
                first = min(shares, key=shares.get)
                slopes = np.array([b.mid() for b in slopes + (aim - slopes) * shares[first]])
                slopes[first], signs[first] = arb(0), 0
                continue
            slopes = aim
            descent = target - _times(self._At, _times(self._A, slopes))
            excess = ((descent if positive else abs(descent)) - lasso).astype(float)
            violations = np.where(signs, 0, excess) / (self.norms * self.y_norm)
            worst = violations.argmax()
            if violations[worst] <= NEGLIGIBLE:
                return slopes
            signs[worst] = np.sign(float(descent[worst]))
        raise AssertionError("The oracle's search did not end.")

    @cached_property
    def _gram(self):
        return _array(self._At * self._A)

    def _solve_among(self, active, ridge, target):
        """The b that is 0 outside `active`, and has (AᵀA + diag(ridge)) b = target within."""
        slopes = precise(np.zeros(len(target)))
        if not len(active):
            return slopes
        ridge, target, columns = ridge[active], target[active], self._columns[:, active]
        if len(active) > 1.5 * self.n:
            # Woodbury's identity leaves an equation for each row.
            A, scaled = _matrix(columns), _matrix((columns / ridge).T)
            kernel = A * scaled + _matrix(precise(np.eye(self.n)))
            dual = _solve(kernel, _times(A, target / ridge))
            slopes[active] = target / ridge - _times(scaled, dual)
            return slopes
        if len(self.used) > 2 * self.n:
            gram = _array(_matrix(columns.T) * _matrix(columns))
        else:
            gram = self._gram[np.ix_(active, active)]
        gram[np.diag_indices(len(active))] += ridge
        slopes[active] = _solve(_matrix(gram), target)
        return slopes


def correct_digits(found, exact, floors):
    """The least -log10(errorⱼ / max(|bⱼ|, floorⱼ)), from 0 to 15."""
    worst = (abs(found - exact) / np.maximum(abs(exact), floors)).max()
    return float(-np.log10(np.clip(worst, 1e-15, 1))) + 0.0

"""The coordinates θ in which a solver iterates over stored rows, and the way back from them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lineal.kernels import Array, DoubleDouble, dd
from lineal.kernels.row_passes import Scaling, sweep
from lineal.linalg.cholesky import lower_factor
from lineal.solvers import Solution, SolverInfo, in_user_units
from lineal.solvers.matrix.design_matrix import DesignMatrix
from lineal.support.messages import Note, advice, listing, option

CONSTANT = 1e-14
"""A column whose spread is within this share of its mean varies only by rounding."""
_PARALLEL = 1 - 1e-14
"""Two columns whose cosine is above this are the same, to within rounding."""
_SHORTEST = 1e-305
"""The reciprocal of a length below this might overflow."""


@dataclass(frozen=True, eq=False)
class Coordinates:
    """X with centred, scaled columns, as the products Xθ and Xᵀr. X itself is never changed.

    Those are the *working columns*, U. θ has an entry for each entry of a row in a `Chunk`: the
    constant, the dense columns, the target, and then the sparse columns. The target's is always 0.
    Weights are scaled to add up to 1.
    """

    matrix: DesignMatrix
    """The stored rows."""
    scaling: Scaling
    """The shift and scale that each entry of a row gets as it is read."""
    means: Array
    """What is left of each column's mean after the scaling's shift, if it is to be taken out."""
    mixing: "Array | None" = None
    """The dense columns' coefficients are this times their θ."""
    notes: tuple[Note, ...] = ()
    """What was found about redundant columns while these coordinates were chosen."""
    ridge: Array | None = None
    """With it, the mean square of the residuals has Σ ridge θ² added. There is then no mixing."""

    @property
    def target(self) -> int:
        """The target's position in a row."""
        return self.matrix.head - 1

    @cached_property
    def constants(self) -> Array:
        """How much of the constant each working column has, besides its entries after scaling."""
        if not self.matrix.intercept:
            return self.scaling.shift * self.scaling.scale
        return np.append(1.0, -self.means[1:])

    @cached_property
    def active(self) -> Array:
        """Which entries of θ may move: those of the model's columns that are not constant."""
        active = np.zeros(len(self.means), dtype=bool)
        active[self.matrix.places[:-1]] = True
        return active & (self.scaling.scale != 0)

    @property
    def stretch(self) -> float:
        """For `raw` columns, the largest mean square over the least variance, counting 1 too.

        The ratio of the loss's greatest and least curvatures is at least about this.
        """
        stats = self.matrix.stats
        with np.errstate(all="ignore"):
            sizes = (np.hypot(stats.mean, stats.spread) * self.scaling.scale)[self.active]
            spreads = (stats.spread * self.scaling.scale)[self.active]
            return float((sizes.max(initial=1) / spreads[spreads > 0].min(initial=1)) ** 2)

    def mixed(self, theta: Array) -> Array:
        """The coefficients of the scaled columns."""
        if self.mixing is not None:
            theta = np.append(self.mixing @ theta[: self.target], theta[self.target :])
        return theta * self.active

    def vector(self, theta: Array, target: float = 0.0) -> Array:
        """A row after scaling times this is its fit, plus `target` times its target."""
        vector = self.mixed(theta)
        # BLAS would leave threads spinning, in the way of the next sweep's.
        vector[0] = (self.constants * vector).sum()
        vector[self.target] = target
        return vector

    def transposed(self, sums: Array) -> Array:
        """The working columns' sums, from those of the scaled rows: the transpose of `vector`."""
        gradient = (np.append(0.0, sums[1:]) + sums[0] * self.constants) * self.active
        if self.mixing is not None:
            gradient[: self.target] = gradient[: self.target] @ self.mixing
        return gradient

    def sums(self, vector: Array) -> tuple[Array, float]:
        """Σ w t z and Σ w t², for t = z·vector and the rows z after scaling."""
        sums = np.zeros(len(vector))
        squares = 0.0
        for chunk in self.matrix.chunks:
            own_sums, own_squares = sweep(chunk, self.scaling, vector, threads=self.matrix.threads)
            sums += own_sums
            squares += own_squares
        return sums, squares

    def sweep(self, theta: Array, target: float = 0.0) -> tuple[Array, float]:
        """UᵀWt and tᵀWt, for t = Uθ + `target` y and the working columns U."""
        sums, squares = self.sums(self.vector(theta, target))
        if self.ridge is None:
            return self.transposed(sums), squares
        return self.transposed(sums) + self.ridge * theta, squares + self.penalty(theta)

    def penalty(self, theta: Array) -> float:
        """What the ridge adds to the mean square of the residuals."""
        return 0.0 if self.ridge is None else float((self.ridge * theta * theta).sum())

    @cached_property
    def scales(self) -> Array:
        """Each model column's scale, and last the target's, from solved units."""
        return np.ldexp(self.scaling.scale[self.matrix.places], self.matrix.units)

    @cached_property
    def total(self) -> float:
        """The target's mean square, about the mean if there is an intercept."""
        stats = self.matrix.stats
        j = self.target
        size = np.hypot(stats.spread[j], 0 if self.matrix.intercept else stats.mean[j])
        return float(size * self.scaling.scale[j]) ** 2

    def loss(self, squares: float) -> float:
        """RSS / (2 Σw) in solved units."""
        return squares / 2 / float(self.scales[-1]) ** 2

    def coef(self, theta: Array) -> DoubleDouble:
        """The model's coefficients in solved units."""
        matrix = self.matrix
        slopes = self.mixed(theta)[matrix.places[:-1]] * (self.scales[:-1] / self.scales[-1])
        coef = dd.promote(slopes)
        if matrix.intercept:
            # The intercept gains the target's shift, and loses each slope times its column's.
            # Those may cancel, so they are added in double-double.
            shifts = np.ldexp(self.scaling.shift[matrix.places], -matrix.units)
            factors = np.concatenate([[0.0], -slopes[1:], [1.0]])
            terms = dd.two_product(factors[shifts != 0], shifts[shifts != 0])
            parts = [dd.promote(self.vector(theta)[:1] / self.scales[-1]), terms]
            if matrix.taken_off is not None:
                parts.append(matrix.taken_off[:, None])
            coef[:, 0] = dd.total(np.concatenate(parts, axis=1))
        return coef if matrix.shifting is None else matrix.shifting.to_model(coef)

    def theta(self, coef: Array) -> Array:
        """The inverse of `coef`, where there is no mixing."""
        matrix = self.matrix
        theta = np.zeros(len(self.means))
        own = coef if matrix.shifting is None else matrix.shifting.from_model(dd.promote(coef))[0]
        scales = np.where(self.scales == 0, np.inf, self.scales)
        theta[matrix.places[:-1]] = own * scales[-1] / scales[:-1]
        if matrix.intercept:
            theta[0] += (coef[0] - self.coef(theta)[0, 0]) * scales[-1]
        return theta

    def contours(self) -> tuple[Array, Array] | None:
        """For a model of two coefficients: the optimum, and axes in which the loss is ‖u‖² / 2."""
        if self.matrix.coding.size != 2:
            return None
        own = self.matrix.places[:2]
        zero = np.zeros(len(self.means))
        basis = np.eye(len(zero))[own]
        gram = np.array([self.sweep(direction)[0][own] for direction in basis])
        lengths = np.sqrt(gram.diagonal())
        if not (lengths.all() and abs(gram[0, 1]) < _PARALLEL * lengths.prod()):
            return None
        factor = lower_factor(gram)
        if factor is None:
            return None
        axes = np.linalg.inv(factor)
        optimum = axes.T @ axes @ self.sweep(zero, 1.0)[0][own] @ basis
        moves = [dd.add(self.coef(axis @ basis), -self.coef(zero))[0] for axis in axes]
        return self.coef(optimum)[0], np.transpose(moves) * self.scales[-1]

    def solution(
        self, theta: Array, squares: float, info: SolverInfo, notes: tuple[Note, ...] = ()
    ) -> Solution:
        """The solution at `theta`. `squares` is the residuals' mean square, with any penalty."""
        return self.solution_of(self.coef(theta), squares - self.penalty(theta), info, notes)

    def solution_of(
        self,
        coef: DoubleDouble,
        squares: float,
        info: SolverInfo,
        notes: tuple[Note, ...],
        digits: float | None = None,
    ) -> Solution:
        """The solution with `coef`, in solved units, whose residuals have the mean square given."""
        matrix = self.matrix
        weight = np.ldexp(matrix.stats.weight, -matrix.coding.basis.weight_exponent)
        rss = 2 * float(weight) * self.loss(squares)
        total = 2 * float(weight) * self.loss(self.total)
        return Solution(
            coding=matrix.coding,
            coef=in_user_units(matrix.coding, coef[0]),
            residual=matrix.coding.residual(coef),
            rss=rss,
            ess=total - rss,
            n=matrix.n,
            info=info,
            source=matrix.summary,
            digits=digits,
            refusal=f"The solver {info.name} did not form the summary that they come from. "
            + advice("for up to 5,000 columns, " + option("solver", "normal") + " gives them"),
            notes=(*notes, *self.notes),
        )


def raw(matrix: DesignMatrix) -> Coordinates:
    """The columns as the user gave them, so that θ is the coefficients in the user's units."""
    scale = np.zeros(len(matrix.stats.mean))
    scale[matrix.places] = np.ldexp(1.0, matrix.coding.exponents - matrix.units)
    scale[0] = 1
    zeros = np.zeros(len(scale))
    return Coordinates(matrix, Scaling(zeros, scale, 1 / matrix.stats.weight), zeros)


def standardized(matrix: DesignMatrix, centre_sparse: bool = True) -> Coordinates:
    """Columns of mean square 1, centred if there is an intercept. Constant ones are held at 0.

    A dense column is centred as it is read. That would fill a sparse one, so its mean is taken out
    of each product instead; or without `centre_sparse`, is left in.
    """
    stats = matrix.stats
    size = len(stats.mean)
    target = matrix.head - 1
    is_dense = np.arange(size) < matrix.head
    is_used = np.zeros(size, dtype=bool)
    is_used[matrix.places] = True
    is_centred = (is_dense | centre_sparse) & matrix.intercept

    lengths = np.hypot(stats.spread, stats.mean * ~is_centred)
    if matrix.intercept:
        lengths[stats.spread <= CONSTANT * abs(stats.mean)] = 0
    scale = np.divide(is_used, lengths, out=np.zeros(size), where=lengths > _SHORTEST)
    scale[0] = 1
    scale[target] = 1 / lengths[target] if scale[target] else np.ldexp(1.0, -matrix.units[-1])

    shift = stats.mean * is_dense
    shift[0] = 0
    shift[target] *= matrix.intercept
    means = stats.mean * scale * (is_centred & ~is_dense)
    design = Coordinates(matrix, Scaling(shift, scale, 1 / stats.weight), means)
    return replace(design, notes=_notes(design))


def with_ridge(design: Coordinates, alpha: float, standardize: bool, rescale: bool) -> Coordinates:
    """The same columns, whose loss has alpha ‖b‖² / 2 added. The intercept is free.

    b is in the user's units, or with `standardize` in those of each column's standard deviation (a
    constant column's root mean square). To `rescale` gives each column, with its penalty as one
    more row, a mean square of 1 again.
    """
    matrix = design.matrix
    scale = design.scaling.scale
    own = matrix.places[matrix.intercept : -1]
    if standardize:
        spread = matrix.stats.spread[own]
        level = abs(matrix.stats.mean[own])
        per_unit = np.where(spread > CONSTANT * level, spread, level)
    else:
        per_unit = np.ldexp(1.0, (matrix.units - matrix.coding.exponents)[matrix.intercept : -1])
    damping = np.zeros(len(scale))
    damping[own] = alpha**0.5 * (per_unit * scale[own])
    shrink = 1 / np.hypot(1, damping * rescale)
    scaling = design.scaling._replace(scale=scale * shrink)
    return Coordinates(matrix, scaling, design.means * shrink, ridge=(damping * shrink) ** 2)


def _notes(design: Coordinates) -> tuple[Note, ...]:
    """Notes on the columns that are held at 0, and on having more columns than rows."""
    matrix = design.matrix
    notes = []
    idle = np.flatnonzero(design.scales[:-1] == 0)
    if len(idle):
        names = listing([matrix.coding.names[j] for j in idle])
        what = "constant" if matrix.intercept else "0 in every row"
        # Empty columns are the rule in a wide sparse matrix.
        is_any_dense = bool((matrix.places[idle] < matrix.head).any())
        notes.append(Note(f"Redundant, being {what}, and given no effect: {names}.", is_any_dense))
    if matrix.chunks.rows < matrix.coding.size - len(idle):
        text = (
            "There are more columns than rows, so these coefficients are one of many sets that fit "
            "equally well. "
        ) + advice("use a penalty", option("solver", "pinv") + " for the set of least norm")
        notes.append(Note(text, warn=True))
    return tuple(notes)

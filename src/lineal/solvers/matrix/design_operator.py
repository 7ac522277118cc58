"""The coordinates θ in which a solver iterates over stored rows, and the way back from them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lineal.kernels import double_double as dd
from lineal.kernels.arrays import Array, DoubleDouble
from lineal.kernels.row_passes import Frame, sweep
from lineal.messages import Note, listing
from lineal.solvers.info import SolverInfo
from lineal.solvers.matrix.design_matrix import DesignMatrix
from lineal.solvers.solution import Solution, in_user_units

CONSTANT = 1e-14
"""A column whose spread is within this share of its mean varies only by rounding."""


@dataclass(frozen=True, eq=False)
class DesignOperator:
    """θ has an entry for each entry of a stored row. Weights are scaled to add up to 1."""

    stored: DesignMatrix
    frame: Frame
    means: Array
    """What is left of each column's mean after the frame's shift, if it is to be taken out."""
    mixing: "Array | None" = None
    """The dense columns' coefficients are this times their θ."""
    notes: tuple[Note, ...] = ()

    @property
    def target(self) -> int:
        return self.stored.head - 1

    @cached_property
    def constants(self) -> Array:
        """How much of the constant each working column has, besides its entries in the frame."""
        if not self.stored.intercept:
            return self.frame.shift * self.frame.scale
        return np.append(1.0, -self.means[1:])

    @cached_property
    def active(self) -> Array:
        active = np.zeros(len(self.means), dtype=bool)
        active[self.stored.places[:-1]] = True
        return active & (self.frame.scale != 0)

    def mixed(self, theta: Array) -> Array:
        """The coefficients of the scaled columns."""
        if self.mixing is not None:
            theta = np.append(self.mixing @ theta[: self.target], theta[self.target :])
        return theta * self.active

    def vector(self, theta: Array, target: float = 0.0) -> Array:
        """A row in the frame times this is its fit, plus `target` times its target."""
        vector = self.mixed(theta)
        # BLAS would leave threads spinning, in the way of the next sweep's.
        vector[0], vector[self.target] = (self.constants * vector).sum(), target
        return vector

    def pulled_back(self, sums: Array) -> Array:
        """The transpose of `vector`."""
        gradient = (np.append(0.0, sums[1:]) + sums[0] * self.constants) * self.active
        if self.mixing is not None:
            gradient[: self.target] = gradient[: self.target] @ self.mixing
        return gradient

    def sums(self, vector: Array) -> tuple[Array, float]:
        """Σ w t z and Σ w t², for t = z·vector and the rows z in the frame."""
        sums, squares = np.zeros(len(vector)), 0.0
        for slab in self.stored.store:
            part = sweep(slab, self.frame, vector, threads=self.stored.threads)
            sums, squares = sums + part[0], squares + part[1]
        return sums, squares

    def sweep(self, theta: Array, target: float = 0.0) -> tuple[Array, float]:
        """UᵀWt and tᵀWt, for t = Uθ + `target` y and the working columns U."""
        sums, squares = self.sums(self.vector(theta, target))
        return self.pulled_back(sums), squares

    @cached_property
    def scales(self) -> Array:
        """Each model column's scale, and last the target's, from solved units."""
        return np.ldexp(self.frame.scale[self.stored.places], self.stored.units)

    @cached_property
    def total(self) -> float:
        """The target's mean square, about the mean if there is an intercept."""
        survey, j = self.stored.survey, self.target
        size = np.hypot(survey.spread[j], 0 if self.stored.intercept else survey.mean[j])
        return float(size * self.frame.scale[j]) ** 2

    def loss(self, squares: float) -> float:
        """RSS / (2 Σw) in solved units."""
        return squares / 2 / float(self.scales[-1]) ** 2

    def coef(self, theta: Array) -> DoubleDouble:
        """The model's coefficients in solved units."""
        stored, vector = self.stored, self.vector(theta)
        slopes = self.mixed(theta)[stored.places[:-1]] * (self.scales[:-1] / self.scales[-1])
        coef = dd.promote(slopes)
        if stored.intercept:
            shifts = np.ldexp(self.frame.shift[stored.places], -stored.units)
            factors = np.concatenate([[0.0], -slopes[1:], [1.0]])
            terms = dd.two_product(factors[shifts != 0], shifts[shifts != 0])
            others = [dd.promote(vector[:1] / self.scales[-1]), terms]
            others += [] if stored.taken_off is None else [stored.taken_off[:, None]]
            coef[:, 0] = dd.total(np.concatenate(others, axis=1))
        return coef if stored.shifting is None else stored.shifting.to_model(coef)

    def theta(self, coef: Array) -> Array:
        """The inverse of `coef`, where there is no mixing."""
        stored, theta = self.stored, np.zeros(len(self.means))
        own = coef if stored.shifting is None else stored.shifting.from_model(dd.promote(coef))[0]
        scales = np.where(self.scales == 0, np.inf, self.scales)
        theta[stored.places[:-1]] = own * scales[-1] / scales[:-1]
        if stored.intercept:
            theta[0] += (coef[0] - self.coef(theta)[0, 0]) * scales[-1]
        return theta

    def bowl(self) -> tuple[Array, Array] | None:
        """For a model of two coefficients: the optimum, and axes in which the loss is ‖u‖² / 2."""
        if self.stored.coding.size != 2:
            return None
        own, zero = self.stored.places[:2], np.zeros(len(self.means))
        basis = np.eye(len(zero))[own]
        gram = np.array([self.sweep(direction)[0][own] for direction in basis])
        lengths = np.sqrt(gram.diagonal())
        if not (lengths.all() and abs(gram[0, 1]) < (1 - 1e-14) * lengths.prod()):
            return None
        axes = np.linalg.inv(np.linalg.cholesky(gram))
        optimum = axes.T @ axes @ self.sweep(zero, 1.0)[0][own] @ basis
        moves = [dd.add(self.coef(axis @ basis), -self.coef(zero))[0] for axis in axes]
        return self.coef(optimum)[0], np.transpose(moves) * self.scales[-1]

    def solution(
        self, theta: Array, squares: float, info: SolverInfo, notes: tuple[Note, ...] = ()
    ) -> Solution:
        """`squares` is the mean square of the residuals at `theta`."""
        stored, coef = self.stored, self.coef(theta)
        weight = np.ldexp(stored.survey.weight, -stored.coding.basis.weight_exponent)
        rss, total = (2 * float(weight) * self.loss(mean) for mean in (squares, self.total))
        return Solution(
            stored.coding,
            in_user_units(stored.coding, coef[0]),
            stored.coding.residual(coef),
            rss=rss,
            ess=total - rss,
            n=stored.n,
            info=info,
            summary=stored.summary,
            refusal=f"The solver {info.name} did not form the summary that they come from. For up "
            'to 5,000 columns, solver="normal" gives them.',
            notes=(*notes, *self.notes),
        )


def raw(stored: DesignMatrix) -> DesignOperator:
    """θ is the coefficients in the user's units."""
    scale = np.zeros(len(stored.survey.mean))
    scale[stored.places] = np.ldexp(1.0, stored.coding.exponents - stored.units)
    scale[0] = 1
    zeros = np.zeros(len(scale))
    return DesignOperator(stored, Frame(zeros, scale, 1 / stored.survey.weight), zeros)


def standardized(stored: DesignMatrix, centre_sparse: bool = True) -> DesignOperator:
    """Columns of mean square 1, centred if there is an intercept. Constant ones are held at 0."""
    survey, size = stored.survey, len(stored.survey.mean)
    dense, used = np.arange(size) < stored.head, np.zeros(size, dtype=bool)
    used[stored.places] = True
    centred = (dense | centre_sparse) & stored.intercept
    lengths = np.hypot(survey.spread, survey.mean * ~centred)
    if stored.intercept:
        lengths[survey.spread <= CONSTANT * abs(survey.mean)] = 0
    scale = np.divide(used, lengths, out=np.zeros(size), where=lengths > 1e-305)
    shift, target = survey.mean * dense, stored.head - 1
    shift[0], shift[target] = 0, shift[target] * stored.intercept
    scale[0] = 1
    scale[target] = 1 / lengths[target] if scale[target] else np.ldexp(1.0, -stored.units[-1])
    means = survey.mean * scale * (centred & ~dense)
    working = DesignOperator(stored, Frame(shift, scale, 1 / survey.weight), means)
    return replace(working, notes=_notes(working))


def _notes(working: DesignOperator) -> tuple[Note, ...]:
    stored, notes = working.stored, []
    if len(idle := np.flatnonzero(working.scales[:-1] == 0)):
        names = listing([stored.coding.names[j] for j in idle])
        what = "constant" if stored.intercept else "0 in every row"
        # Empty columns are the rule in a wide sparse matrix.
        dense = bool((stored.places[idle] < stored.head).any())
        notes.append(Note(f"Redundant, being {what}, and given no effect: {names}.", dense))
    if stored.store.rows < stored.coding.size - len(idle):
        notes.append(
            Note(
                "There are more columns than rows, so these coefficients are one of many sets that "
                'fit equally well. Use a penalty, or solver="pinv" for the set of least norm.',
                warn=True,
            )
        )
    return tuple(notes)

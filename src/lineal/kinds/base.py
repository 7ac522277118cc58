"""The interface of a kind of model, and the records that pass through it.

A fit has any number of kinds, and an ordinary one has none. A `Kind` therefore says only how its
fit differs from ordinary least squares, and every default here means "no differently".
"""

import operator
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from lineal.design import Basis, Plan, Rows
from lineal.design.tiles import Tile
from lineal.errors import DataError
from lineal.formula import AbsorbedFactor
from lineal.inference import Estimates, ResidualPass
from lineal.inference.covariances import CovarianceEstimator
from lineal.kernels import Array
from lineal.moments import Summary
from lineal.passes import Passes
from lineal.solvers import Problem, Solution, Solver
from lineal.support.messages import Note

if TYPE_CHECKING:
    from lineal.kinds.statistics import FitStatistics

Document = dict[str, Any]
"""A part of a model file, as plain values and arrays."""
Line = tuple[str, str]
"""A label and its text, in a summary."""


class Kind:
    """One way in which a fit differs from an ordinary one, with what the fit learned for it.

    A solution holds its kinds in `Solution.kinds`. What they refuse is in `lineal.kinds.offers`.
    """

    name: ClassVar[str]
    """Its name in `registry.KINDS`, and its column in the table of offers."""
    statistics: "ClassVar[type[FitStatistics] | None]" = None
    """What defines sigma, F and the likelihood, if least squares does not."""

    # Fitting

    @classmethod
    def fitter(cls, inner: "Fitter") -> "Fitter":
        """What fits this kind. `inner` would fit the model without it, and may be built upon."""
        return inner

    def estimator(self, asked: CovarianceEstimator) -> CovarianceEstimator:
        """What a value of ``vcov=`` means for this fit."""
        return asked

    def totals(self, solution: Solution) -> "KeptTotals | None":
        """What more rows can be added to, if that is not the solution's summary."""
        return None

    # Going over rows again

    def reading_plan(self, plan: Plan) -> Plan:
        """The plan that the rows were read by, which may have more columns than the model's."""
        return plan

    def residual_pass(self, solution: Solution) -> ResidualPass | None:
        """What gives the fitted rows' residuals and scores; None if that takes a new fit."""
        return ResidualPass.of(solution)

    def under_covariance(self, again: Self | None) -> Self:
        """Itself after ``with_vcov``. `again` is its part in the new fit; None for ``"iid"``."""
        return self

    def level_effects(self, solution: Solution) -> "LevelEffects | None":
        """What it adds to each row's prediction, beside the terms."""
        return None

    def random_effects(self) -> "RandomEffects | None":
        """Effects that are predicted, and not estimated, so that a new level has them too."""
        return None

    # Words

    def wording(self, estimates: Estimates) -> "Wording":
        return Wording()

    def notes(self) -> Iterable[Note]:
        """What the reader should know. These are given again after ``with_vcov``."""
        return ()

    # The model file

    def encode(self, writer: "PartWriter") -> Document:
        """Its part of the model file, which goes under its `Registration.key`."""
        raise NotImplementedError

    @classmethod
    def decode(
        cls, saved: Document, estimates: Estimates, plan: Plan, reader: "PartReader"
    ) -> Estimates:
        """The estimates with this kind added, from its part. `plan` is the reading plan."""
        raise NotImplementedError


class FitterResult(NamedTuple):
    """What a `Fitter` found."""

    estimates: Estimates
    residuals: Callable[[], ResidualPass]
    """Makes the pass over the residuals, which holds for the fitter's own `passes`."""


class Fitter(ABC):
    """Fits models to one problem's rows."""

    def __init__(self, problem: Problem, passes: Passes) -> None:
        self.problem = problem
        self.passes = passes
        """The rows that it uses, which may be fewer than the problem's."""

    @abstractmethod
    def fit(self, plan: Plan, estimator: CovarianceEstimator) -> FitterResult:
        """The fit of the problem's plan. A fitter that projects also takes any part of that."""

    def with_covariance(
        self,
        solution: Solution,
        estimator: CovarianceEstimator,
        residuals: Callable[[], ResidualPass],
    ) -> FitterResult:
        """The last step of any `fit`."""
        _require_distinct_names(solution)
        covariance = estimator.covariance(solution, self.passes, residuals)
        return FitterResult(Estimates(solution, covariance), residuals)


def _require_distinct_names(solution: Solution) -> None:
    """Refuse a model in which one coefficient would hide another of the same name."""
    names = () if solution.coding.basis.plan.from_arrays else solution.coding.names
    if len(set(names)) < len(names):
        [(name, _)] = Counter(names).most_common(1)
        raise DataError(
            f"Two terms would both be named {name!r}. Rename the column whose name or level "
            "is spelled like another term."
        )


class KeptTotals(ABC):
    """What is left of a fit's rows, in a form to which others can be added."""

    rereads = False
    """Whether adding rows takes more than one pass over them."""

    @property
    @abstractmethod
    def plan(self) -> Plan: ...

    def with_plan(self, plan: Plan) -> Self:
        """The same sums under a plan that differs only in the types of its columns."""
        return self

    @abstractmethod
    def plus(self, other: Self) -> Self: ...

    @abstractmethod
    def plus_rows(self, passes: Passes) -> Self: ...

    @abstractmethod
    def fitter(self, rows: Passes, solver: Solver) -> Fitter:
        """What fits these totals. `rows` counts the rows that they came from, which are gone."""


class RowEffects(NamedTuple):
    """What each row's levels add to its prediction, in solved units."""

    values: Array
    is_seen: Array
    """Whether the fit saw all the row's levels. If not, the other fields mean nothing."""
    is_estimable: Array
    """Whether the fitted rows determine the sum of its effects."""
    on_relations: Array
    """Their part in each linear dependence that made a term redundant, with a column for each."""


class LevelEffects:
    """Factors whose levels have effects that are not among the coefficients. By default, none."""

    factors: tuple[AbsorbedFactor, ...] = ()
    sizes: tuple[int, ...] = ()
    """The number of levels of each."""
    n_singletons = 0
    """The usable rows that the fit left out, for being alone in a level."""
    r2_within: float | None = None
    """The share that the terms explain of what the effects leave."""

    @property
    def columns(self) -> set[str]:
        """Those of the data that the factors are made from."""
        return {name for factor in self.factors for part in factor.parts for name in part.columns}

    def of_rows(self, rows: Rows) -> RowEffects | None:
        return None

    def averaged(self, rows: Rows) -> Array | float:
        """Their values, if a new level has the fitted rows' average; NaN if that is ambiguous."""
        return 0.0

    def averaged_on_relations(self, rows: Rows, rounding: Array) -> Array | None:
        """`RowEffects.on_relations`, for rows that may have a new level.

        That has the part which all the levels share, to within each relation's `rounding`. Where
        they differ its part is its own, and NaN.
        """
        return None


class RandomDoubt(NamedTuple):
    """What random effects add to the uncertainty of some rows' predictions, in solved units."""

    shift: Array
    """What they take from each row's direction in q, since they make up for errors along it."""
    variances: list[tuple[Array, float]]
    """Further parts of each row's variance, each with its degrees of freedom."""


class RandomEffects(ABC):
    """The effects of a mixed model. `codes` has each row's level in each factor; -1 if new."""

    @abstractmethod
    def codes(self, rows: Rows) -> list[Array]:
        """Rows that carry no labels are all of new levels."""

    @property
    @abstractmethod
    def columns(self) -> list[Array]:
        """For each factor, the matrix whose product with a row's z gives its random columns."""

    @abstractmethod
    def values(self, columns: list[Array], codes: list[Array]) -> Array:
        """What they add to the predictions of rows that have these columns, in solved units."""

    @abstractmethod
    def doubt(self, tile: Tile, codes: list[Array], counts_new: bool) -> RandomDoubt:
        """If it `counts_new` levels, each adds the variance of the effects that it may have."""


class Wording(NamedTuple):
    """What kinds add to the summary, the report and a table of fits."""

    model_facts: tuple[Line, ...] = ()
    """For the summary's head, after the rows."""
    method_facts: tuple[Line, ...] = ()
    """For the summary's head, after the covariance."""
    tests: tuple[Line, ...] = ()
    """For the summary's foot, after F."""
    methods: tuple[str, ...] = ()
    """What a note under a table of fits calls this kind."""
    aims: tuple[str, ...] = ()
    """What the model does to the response, if not explain it: ``estimates how d moves``."""
    figures: tuple[Line, ...] = ()
    """For the summary's foot, in place of the R² and the sigma of least squares."""
    foot: tuple[Line, ...] = ()
    """Rows for the foot of a table of fits."""

    def plus(self, other: "Wording") -> "Wording":
        return Wording(*map(operator.add, self, other))


class PartWriter(NamedTuple):
    """How the model file writes the things that a kind's part may hold."""

    estimates: Callable[[Estimates], Document]
    """Another fit to the same rows, as a whole model."""
    basis: Callable[[Basis], Document]
    summary: Callable[[Summary | None], Document | None]


class PartReader(NamedTuple):
    """The reverse of a `PartWriter`. Each of these raises ValueError if the file is damaged."""

    estimates: Callable[[Document], Estimates]
    summary: Callable[[Plan, Document, Document], Summary]
    """From its plan, its saved basis and its saved self."""
    array: Callable[..., Array]
    """From the saved values and the shape that they must have."""
    text: Callable[[Any], str]

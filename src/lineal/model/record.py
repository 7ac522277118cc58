"""`Model`: everything that a fit knows. It holds no training rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from lineal.design import PerRow, Plan, RowCounts, Selection
from lineal.design.timeline import shifts_of
from lineal.formula import Expression
from lineal.inference import Covariance, Estimates
from lineal.kernels import Array
from lineal.kinds import LevelEffects, level_effects, statistics_of
from lineal.model.conformal import ConformalLimits
from lineal.model.notes import notes_on
from lineal.model.subsets import Subsets
from lineal.solvers import Solution
from lineal.support.messages import Note

if TYPE_CHECKING:
    from lineal.kinds.statistics import FitStatistics

ARRAY = "array"
"""Stands for weights that were given row by row, and so are not kept."""


@dataclass(frozen=True, eq=False)
class Model:
    """A solution, its covariance, and what is needed to choose the same rows again."""

    solution: Solution
    covariance: Covariance
    selection: Selection
    """Without any array: see `remembered`."""
    row_counts: RowCounts
    saved_se: Array | None = None
    """From a model file: see `Estimates.saved_se`."""
    threads: int | None = None
    """Those that the fit ran on, for later work on more rows. They are not saved."""
    conformal: ConformalLimits | None = None
    subsets: Subsets | None = None
    """If a search chose its terms."""

    @property
    def plan(self) -> Plan:
        return self.solution.coding.basis.plan

    @property
    def reading_plan(self) -> Plan:
        """The plan that the rows were read by, which may have more columns than the model's."""
        plan = self.plan
        for kind in self.solution.kinds:
            plan = kind.reading_plan(plan)
        return plan

    @cached_property
    def estimates(self) -> Estimates:
        return Estimates(self.solution, self.covariance, self.saved_se)

    @property
    def se(self) -> Array:
        return self.estimates.se

    @cached_property
    def statistics(self) -> "FitStatistics":
        return statistics_of(self.solution)

    @property
    def level_effects(self) -> LevelEffects:
        return level_effects(self.solution)

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        """The solver's, the covariance's, each kind's, and those on the data."""
        solution = self.solution
        notes = [*solution.notes, *self.covariance.notes]
        for kind in solution.kinds:
            notes += kind.notes()
        return (*notes, *notes_on(solution))

    def sibling(self, estimates: Estimates) -> "Model":
        """The model of other estimates from the same rows, such as a first stage."""
        own = {column.name for column in estimates.coding.basis.plan.columns}
        required = tuple(name for name in self.selection.required if name not in own)
        model = replace(
            self,
            solution=estimates.solution,
            covariance=estimates.covariance,
            saved_se=estimates.saved_se,
            conformal=None,
            subsets=None,
            selection=replace(self.selection, required=required),
        )
        return requiring(model, self.reading_plan)


def assemble(
    solution: Solution,
    covariance: Covariance,
    selection: Selection,
    row_counts: RowCounts,
    *,
    saved_se: Array | None = None,
    threads: int | None = None,
) -> Model:
    """A new `Model`, whether it was fitted or loaded."""
    kept = remembered(selection, row_counts)
    return Model(solution, covariance, kept, row_counts, saved_se, threads)


def remembered(selection: Selection, row_counts: RowCounts) -> Selection:
    """What picks the same rows again, without any array.

    The labels go too, but a column of them that had gaps is still required.
    """

    def kept(weights: PerRow) -> PerRow:
        return weights if weights is None or isinstance(weights, Expression) else ARRAY

    if selection.weights is None and selection.frequency is None and not selection.keys:
        return selection
    keys = (name for key in selection.keys if isinstance(key, Expression) for name in key.columns)
    return replace(
        selection,
        weights=kept(selection.weights),
        frequency=kept(selection.frequency),
        keys=(),
        indexes=(),
        required=(*selection.required, *(name for name in keys if name in row_counts.missing)),
    )


def requiring(model: Model, joint: Plan) -> Model:
    """The model, made to drop in a later pass the rows that lack any column of `joint`.

    That is the plan by which its rows were read, together with those of other models.
    """
    missing = model.row_counts.missing
    if not missing or joint.from_arrays:
        return model
    gappy = (column for column in joint.columns if column.name in missing)
    others = (column.name for column in gappy if column not in model.plan.columns)
    required = tuple(dict.fromkeys((*model.selection.required, *others)))
    own_shifts = set(shifts_of(model.plan))
    shifts = (each for each in shifts_of(joint) if each.text in missing)
    of_others = (each for each in shifts if each not in own_shifts)
    required_shifts = tuple(dict.fromkeys((*model.selection.required_shifts, *of_others)))
    selection = replace(model.selection, required=required, required_shifts=required_shifts)
    return replace(model, selection=selection)

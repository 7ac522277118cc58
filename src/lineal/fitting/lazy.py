"""The models of several responses that were solved together, each made when it is looked up."""

from dataclasses import dataclass, replace
from typing import Any

from lineal.design import RowCounts, Selection
from lineal.fitting.combining import summary_problem
from lineal.fitting.single import fit_model
from lineal.inference import Covariance
from lineal.model import Model, decoding, encoding
from lineal.model.record import assemble
from lineal.moments import DeferredSummary, Summary
from lineal.pickles import Pickled
from lineal.solvers import FittedPenalty, Solver, SolverInfo
from lineal.solvers.check import judged
from lineal.solvers.direct.normal import Normal
from lineal.solvers.direct.pinv import Pinv
from lineal.solvers.penalized.penalties import PenaltySpec
from lineal.solvers.routing.penalized_solver import Penalized
from lineal.solvers.solved import Solved
from lineal.support.messages import Note


@dataclass(frozen=True, eq=False)
class LazyModels(Pickled):
    """Makes the `Model` of any one of some responses, from the coefficients found for them all.

    An estimator needs only the coefficients, so the rest of each model waits until it is wanted.
    A pickle of this holds the shared summary once, where the models would each hold a copy.
    """

    solved: Solved
    """The coefficients of every response, with what is needed to complete their fits."""
    selection: Selection
    """How the rows were chosen and weighted, without any array."""
    row_counts: RowCounts
    """How many rows were read, and how many of them were left out."""

    def __call__(self, index: int) -> Model:
        """The model of the response at `index`."""
        solved = self.solved
        size = solved.coef.shape[1]
        has_errors = not solved.penalties and solved.rank in (None, size)
        was_solved_from_summary = solved.means is None
        if solved.source is not None and (was_solved_from_summary or has_errors):
            return self._from_summary(solved.source, index)
        return assemble(solved.solution(index), Covariance(), self.selection, self.row_counts)

    def _from_summary(self, source: Summary | DeferredSummary, index: int) -> Model:
        """The summary gives all of the fit but its coefficients, which are those already found."""
        solved = self.solved
        summary = source.summary() if isinstance(source, DeferredSummary) else source
        problem = summary_problem(
            summary.for_response(index), self.selection, self.row_counts, None
        )
        model = fit_model(problem, self._solver(index))
        if solved.digits is None:
            return model
        digits = float(solved.digits[index])
        info, notes = judged(solved.info, model.solution.notes, digits)
        coef = solved.coef[index].copy()
        solution = replace(model.solution, coef=coef, digits=digits, info=info, notes=notes)
        return replace(model, solution=solution)

    def _solver(self, index: int) -> Solver:
        """The solver that reaches the same minimum from the summary."""
        solved = self.solved
        if solved.penalties:
            used = solved.penalties[index]
            spec = PenaltySpec(used.l1_ratio, used.standardize, used.positive)
            return Penalized(used.alpha, spec)
        if solved.info.name == "normal":
            return Normal(solved.info.reason)
        return Pinv(solved.info.reason)

    def __deepcopy__(self, memo: object) -> "LazyModels":
        return self  # It never changes, and its summary may be large.

    def _plain(self) -> dict[str, Any]:
        solved = self.solved
        return {
            **encoding.encode_plan(solved.basis.plan),
            "basis": encoding.encode_basis(solved.basis),
            "coef": solved.coef,
            "solver": encoding.plain(solved.info),
            "summary": encoding.encode_summary(solved.source),
            "gaps": solved.gaps,
            "digits": solved.digits,
            "penalties": encoding.plain(tuple(solved.penalties)),
            "n": solved.n,
            "means": solved.means,
            "squares": solved.squares,
            "rank": solved.rank,
            "notes": encoding.plain(solved.notes),
            "selection": encoding.encode_selection(self.selection),
            "rows": encoding.plain(self.row_counts),
        }

    @classmethod
    def _from_plain(cls, saved: dict[str, Any]) -> "LazyModels":
        basis = decoding.decode_basis(decoding.decode_plan(saved), saved["basis"])
        solved = Solved(
            basis=basis,
            coef=saved["coef"],
            info=decoding.typed(SolverInfo, saved["solver"]),
            source=decoding.decode_summary(basis, saved["summary"]),
            gaps=saved["gaps"],
            digits=saved.get("digits"),
            penalties=decoding.typed(tuple[FittedPenalty, ...], saved["penalties"]),
            squares=saved["squares"],
            n=saved["n"],
            means=saved["means"],
            rank=saved["rank"],
            notes=decoding.typed(tuple[Note, ...], saved["notes"]),
        )
        return cls(
            solved=solved,
            selection=decoding.decode_selection(saved),
            row_counts=decoding.typed(RowCounts, saved["rows"]),
        )

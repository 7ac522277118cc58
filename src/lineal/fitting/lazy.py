"""The models of several responses that were solved together, each made when it is looked up."""

from dataclasses import dataclass
from typing import Any

from lineal.design import RowCounts, Selection
from lineal.fitting.combining import summary_problem
from lineal.fitting.single import fit_model
from lineal.inference import Covariance
from lineal.messages import Note
from lineal.model import Model, decoding, encoding
from lineal.model.record import assemble
from lineal.moments import DeferredSummary
from lineal.pickles import Pickled
from lineal.solvers import FittedPenalty, Solver, SolverInfo
from lineal.solvers.direct.normal import Normal
from lineal.solvers.direct.pinv import Pinv
from lineal.solvers.penalized.penalties import PenaltySpec
from lineal.solvers.penalized.solver import Penalized
from lineal.solvers.solved import Solved


@dataclass(frozen=True, eq=False)
class LazyModels(Pickled):
    """Its pickle holds their summary once."""

    solved: Solved
    selection: Selection
    """Without any array."""
    row_counts: RowCounts

    def __call__(self, index: int) -> Model:
        solved, source = self.solved, self.solved.source
        needs_errors = source is not None and not solved.penalties and solved.rank is None
        if solved.means is not None and not needs_errors:
            return assemble(solved.solution(index), Covariance(), self.selection, self.row_counts)
        assert source is not None
        summary = source.summary() if isinstance(source, DeferredSummary) else source
        solver: Solver = (Normal if solved.info.name == "normal" else Pinv)(solved.info.reason)
        if solved.penalties:
            used = solved.penalties[index]
            solver = Penalized(
                used.alpha, PenaltySpec(used.l1_ratio, used.standardize, used.positive)
            )
        problem = summary_problem(
            summary.for_response(index), self.selection, self.row_counts, None
        )
        return fit_model(problem, solver)

    def __deepcopy__(self, memo: object) -> "LazyModels":
        return self

    def _plain(self) -> dict[str, Any]:
        solved = self.solved
        return {
            **encoding.encode_plan(solved.basis.plan),
            "basis": encoding.encode_basis(solved.basis),
            "coef": solved.coef,
            "solver": encoding.plain(solved.info),
            "summary": encoding.encode_summary(solved.source),
            "gaps": solved.gaps,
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
            basis,
            saved["coef"],
            decoding.typed(SolverInfo, saved["solver"]),
            decoding.decode_summary(basis, saved["summary"]),
            saved["gaps"],
            decoding.typed(tuple[FittedPenalty, ...], saved["penalties"]),
            *(saved[key] for key in ("n", "means", "squares", "rank")),
            decoding.typed(tuple[Note, ...], saved["notes"]),
        )  # type: ignore[call-arg]
        return cls(
            solved, decoding.decode_selection(saved), decoding.typed(RowCounts, saved["rows"])
        )

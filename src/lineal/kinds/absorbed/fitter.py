"""Fits models to rows whose effects have been absorbed."""

from dataclasses import replace

from lineal.inference import ResidualPass
from lineal.kinds.absorbed.kind import AbsorbedKind
from lineal.kinds.absorbed.residuals import WithinResiduals
from lineal.kinds.projection import ProjectionFitter
from lineal.solvers import Problem, Solution
from lineal.solvers.panel.joint import Joint, JointSolution
from lineal.solvers.panel.within import Within


class AbsorbingFitter(ProjectionFitter):
    """Takes the effects out of every column, and then fits by least squares (Frisch-Waugh-Lovell).

    Making one reads the rows, unless they are gone and have left only `within`.
    """

    def __init__(self, problem: Problem, within: Within | None = None) -> None:
        super().__init__(problem, Joint(problem, within))

    def solution_of(self, solved: JointSolution) -> Solution:
        assert solved.absorbed is not None
        return replace(solved.solution, kinds=(AbsorbedKind(solved.absorbed),))

    def residual_pass(self, solved: JointSolution) -> ResidualPass:
        plain = super().residual_pass(solved)
        joint = self.joint
        assert joint.absorbed is not None and joint.absorber is not None
        return WithinResiduals(
            plain.basis,
            plain.residual,
            plain.orthonormal,
            plain.cancels,
            absorbed=joint.absorbed,
            system=joint.absorber.system,
            keeps_codes=joint.absorber.keeps_codes,
        )

"""`Method`: the options that ask for another kind of model, carried to it as a solver."""

from dataclasses import dataclass

from lineal.solvers.direct.normal import Normal
from lineal.solvers.losses.options import Loss


@dataclass(frozen=True)
class Method(Normal):
    """Exact least squares, from which the kind that these options ask for goes on."""

    reason: str = "Least squares is the start."
    loss: Loss | None = None
    reml: bool = True
    """For a mixed model, or serial errors."""
    is_serial: bool = False
    """Whether the errors are AR(1)."""

    def rereads(self) -> bool:
        return self.loss is not None or self.is_serial


LEAST_SQUARES = Method()


def method_of(solver: object) -> Method:
    """The solver's own options, or else the defaults."""
    return solver if isinstance(solver, Method) else LEAST_SQUARES

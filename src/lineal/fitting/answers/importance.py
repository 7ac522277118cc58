"""Each term's share of a fit's R²."""

from lineal.inference import statistics
from lineal.kinds import Feature, require
from lineal.model import Model
from lineal.solvers.subsets.candidates import Candidates
from lineal.solvers.subsets.choosing import require_own_coding
from lineal.solvers.subsets.shapley import Shares, shapley_shares


def importance(model: Model) -> Shares:
    """In the order of the plan's terms."""
    solution = model.solution
    require(Feature.SUBSETS, solution, "shares of R²")
    statistics.checked_factorization(solution, "shares of R²")
    require_own_coding(model.plan)
    return shapley_shares(Candidates(solution, by_degree=False))

"""The status of one fit among many: of a group, a response or a window."""

from lineal.model.record import Model

STATUSES = ("ok", "aliased", "no_residual_df", "no_rows", "refused")
OK, ALIASED, NO_RESIDUAL_DF, NO_ROWS, REFUSED = range(len(STATUSES))
"""Positions in `STATUSES`, as model files hold them. Those below `NO_ROWS` have a model."""


def status_of(model: Model) -> int:
    """`OK`, `ALIASED` if some terms are redundant, or `NO_RESIDUAL_DF` if no row is to spare."""
    solution = model.solution
    if solution.penalty is not None:
        return OK
    if solution.factorization is None:  # the solver found no rank
        return OK if solution.n > solution.coding.size else NO_RESIDUAL_DF
    if solution.n <= solution.factorization.rank:
        return NO_RESIDUAL_DF
    return OK if solution.factorization.kept.all() else ALIASED

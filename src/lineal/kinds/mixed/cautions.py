"""What a mixed model cannot estimate, and what its reader should know of an optimum."""

from collections.abc import Iterator

import numpy as np

from lineal.design import Plan
from lineal.errors import DataError
from lineal.kinds.mixed.effects import group_name
from lineal.solvers.mixed.optimum import Optimum
from lineal.solvers.mixed.system import System
from lineal.support.messages import Note, counted, listing

FEW_LEVELS = 5
_SPANNED = 1e-9
"""Fixed terms that leave less than this share of some effects' squares make them up entirely."""


def require_estimable(system: System, plan: Plan) -> None:
    """Refuse a variance of which the rows say nothing."""
    for factor, grouping in enumerate(system.groupings):
        name = group_name(plan, factor)
        count = len(grouping.levels)
        if count == 1:
            raise DataError(
                f"{name} has a single level, and a variance between levels needs several. Remove "
                "its random term."
            )
        if count >= system.n:
            raise DataError(
                f"{name} has a level for every row, so its variance cannot be told from that of "
                "the residuals. Group by a column whose values repeat."
            )
        if count * max(grouping.sets) >= system.n:
            raise DataError(
                f"{name} would have {count * max(grouping.sets):,} random effects for "
                f"{counted(system.n, 'row')}, so their variances cannot be told from that of the "
                f"residuals. Use fewer random slopes, as in (1 | {name})."
            )
        on_fixed = grouping.with_fixed[:, :-1]
        left = 1 - np.einsum("akl,akl->a", on_fixed, on_fixed) / system.n
        if (left < _SPANNED).any():
            raise DataError(
                f"The fixed terms already give each level of {name} its own "
                f"{grouping.names[int(left.argmin())]}, which leaves nothing for a random one. "
                "Keep one or the other."
            )


def notes_on(system: System, plan: Plan, found: Optimum) -> Iterator[Note]:
    ranks = iter(found.ranks)
    for factor, grouping in enumerate(system.groupings):
        name = group_name(plan, factor)
        if len(grouping.levels) < FEW_LEVELS:
            yield Note(
                f"{name} has only {len(grouping.levels)} levels, which say little about a variance "
                "between levels. With so few, a term for each is usually better: C(...).",
                warn=True,
            )
        for span in grouping.spans:
            terms = grouping.names[span]
            if (rank := next(ranks)) < len(terms):
                yield _boundary_note(name, terms, rank)
    if not found.converged:
        yield Note(
            "The fit did not converge, so its variances and errors are not those of the greatest "
            "likelihood. That happens when the levels' effects leave almost no residual. Try fewer "
            "random terms.",
            warn=True,
        )
    elif found.is_flat:
        yield Note(
            "Other variances would give the same likelihood, so do not read these one by one. Two "
            "factors may make the same groups, or a random slope's column may not vary within its "
            "levels. The fixed effects are sound. Remove the term that adds nothing.",
            warn=True,
        )


def _boundary_note(group: str, terms: tuple[str, ...], rank: int) -> Note:
    lead = "The fit is on the boundary: "
    if not rank:
        return Note(
            lead + f"the variance of {listing(terms)} between the levels of {group} is 0. They "
            "differ no more than chance would make them. The fit is sound, and is the same as "
            "that without this random term."
        )
    what = (
        "a correlation of ±1" if len(terms) == 2 else f"only {counted(rank, 'direction')} of change"
    )
    return Note(
        lead + f"{listing(terms)} have {what} between the levels of {group}. The data is too "
        "thin for so many variances and correlations, though the fixed effects are sound. Try "
        f"'||' in place of '|', which drops the correlations, or fewer slopes: (1 | {group})."
    )

"""Many models under their keys, and the long table of their coefficients."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from lineal.kernels import Array
from lineal.kernels.student import t_quantile, t_tails
from lineal.model.record import Model

STATUSES = ("ok", "aliased", "no_residual_df", "no_rows", "refused")
OK, ALIASED, NO_RESIDUAL_DF, NO_ROWS, REFUSED = range(len(STATUSES))
_COLUMNS = ("term", "coef", "se", "t", "p", "lower", "upper", "status")
_VALUES_PER_THREAD = 20_000


class Bulk(NamedTuple):
    """Members with the same terms that were solved together: a row for each."""

    members: Array
    terms: tuple[str, ...]
    coef: Array
    se: Array
    df: Array
    ranks: Array
    model: Callable[[int], Model]
    """Builds a member's model from its sums."""

    def statuses(self) -> Array:
        redundant = np.where(self.ranks < len(self.terms), ALIASED, OK)
        return np.where(self.df > 0, redundant, NO_RESIDUAL_DF)


@dataclass(frozen=True, eq=False)
class Together(Mapping[int, Model]):
    """Responses that were solved at once. A model is made when it is looked up."""

    model: Callable[[int], Model]
    coef: Array
    sigmas: Array
    """As multiples of the first response's."""

    def __getitem__(self, member: int) -> Model:
        if not 0 <= member < len(self):
            raise KeyError(member)
        return self.model(member)

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.coef)


@dataclass(frozen=True, eq=False)
class Collection:
    """The members are numbered in no set order."""

    formula: str
    keys: pl.DataFrame
    """In the order in which they are shown."""
    members: Array
    """The member that has each row of `keys`."""
    statuses: Array
    """For each member, a position in `STATUSES`."""
    n_dropped: int
    models: Mapping[int, Model]
    refusals: Mapping[int, str] = field(default_factory=dict)
    bulk: Bulk | None = None
    threads: int = 1
    of_responses: bool = False
    """Whether the keys are responses, and not groups of rows."""

    def first_model(self) -> Model:
        return self.model(int(self.members[(self.statuses[self.members] < NO_ROWS).argmax()]))

    def model(self, member: int) -> Model:
        if self.bulk is None or member in self.models:
            return self.models[member]
        return self.bulk.model(member)


def status_of(model: Model) -> int:
    solution = model.solution
    if solution.penalty is not None:
        return OK
    if solution.factorization is None:  # the solver found no rank
        return OK if solution.n > solution.coding.size else NO_RESIDUAL_DF
    if solution.n <= solution.factorization.rank:
        return NO_RESIDUAL_DF
    return OK if solution.factorization.kept.all() else ALIASED


class _Stacked(NamedTuple):
    """Every member's coefficients end to end, after one blank that stands for no model."""

    names: pl.Series
    terms: Array
    """Positions in `names`."""
    coef: Array
    se: Array
    starts: Array
    """This and the rest have an entry for each member."""
    sizes: Array
    df: Array


def long_table(collection: Collection, level: float) -> pl.DataFrame:
    """A row for each term of each member; one row of nulls for a member that has no model."""
    members, stacked = collection.members.astype(np.intp), _stacked(collection)
    starts, sizes, df = stacked.starts[members], stacked.sizes[members], stacked.df[members]
    at = (starts - (sizes.cumsum() - sizes)).repeat(sizes)
    at += np.arange(len(at))
    # One block gets huge pages; filling a fresh array for each step would cost more than the step.
    coef, se, t, p, lower, upper = numbers = np.empty((6, len(at)))
    stacked.coef.take(at, out=coef, mode="clip")
    stacked.se.take(at, out=se, mode="clip")
    threads = max(1, min(collection.threads, len(at) // _VALUES_PER_THREAD))
    with np.errstate(all="ignore"), ThreadPoolExecutor(threads) as pool:
        np.divide(coef, se, out=t)
        # The p-values take as long as all the other columns, which are made meanwhile.
        parts = [np.array_split(column, threads) for column in (t, df.repeat(sizes), p)]
        pending = pool.map(t_tails, *parts) if threads > 1 else map(t_tails, *parts)
        owners = pl.Series(np.arange(len(members), dtype=np.uint32).repeat(sizes))
        keys = [key.gather(owners) for key in collection.keys]
        terms = stacked.names.gather(stacked.terms[at])
        statuses = pl.Series(STATUSES).gather(collection.statuses[members]).gather(owners)
        margin = np.multiply(se, t_quantiles(level, df).repeat(sizes), out=upper)
        np.subtract(coef, margin, out=lower)
        upper += coef
        list(pending)
    columns = (*keys, terms, *(pl.Series(c, nan_to_null=True) for c in numbers), statuses)
    names = (*key_names(collection.keys.columns, _COLUMNS), *_COLUMNS)
    return pl.DataFrame(dict(zip(names, columns, strict=True)))


def key_names(given: list[str], taken: Sequence[str]) -> list[str]:
    """The names of the key columns, beside other columns whose names are `taken`."""
    names: list[str] = []
    for name in given:
        if name in taken:
            while name in (*taken, *given, *names):
                name += "_key"
        names.append(name)
    return names


def _stacked(collection: Collection) -> _Stacked:
    count, bulk = len(collection.members), collection.bulk
    if isinstance(together := collection.models, Together):
        first, size = together[0], together.coef.shape[1]
        is_refused = first.solution.refusal is not None
        return _Stacked(
            pl.Series(first.solution.coding.names, dtype=pl.String),
            np.tile(np.arange(size, dtype=np.uint32), count),
            together.coef.ravel(),
            np.outer(together.sigmas, np.full(size, np.nan) if is_refused else first.se).ravel(),
            size * np.arange(count),
            np.full(count, size),
            np.full(count, 0.0 if is_refused else first.covariance.df(first.solution), float),
        )
    df, starts, sizes = np.zeros(count), np.zeros(count, np.int64), np.ones(count, np.int64)
    names: list[str | None] = [None]
    coef, se = [np.full(1, np.nan)], [np.full(1, np.nan)]
    for member, model in collection.models.items():
        solution = model.solution
        starts[member], sizes[member] = len(names), len(solution.coef)
        names += solution.coding.names
        coef.append(solution.coef)
        se.append(np.full(len(solution.coef), np.nan) if solution.refusal else model.se)
        df[member] = 0 if solution.refusal else model.covariance.df(solution)
    terms = [np.arange(len(names), dtype=np.uint32)]
    if bulk is not None:
        size = sizes[bulk.members] = len(bulk.terms)
        starts[bulk.members] = len(names) + size * np.arange(len(bulk.members))
        df[bulk.members] = bulk.df
        terms.append(np.tile(len(names) + np.arange(size, dtype=np.uint32), len(bulk.members)))
        names += bulk.terms
        coef.append(bulk.coef.ravel())
        se.append(bulk.se.ravel())
    end_to_end = np.concatenate(terms), np.concatenate(coef), np.concatenate(se)
    return _Stacked(pl.Series(names, dtype=pl.String), *end_to_end, starts, sizes, df)


def t_quantiles(level: float, df: Array) -> Array:
    distinct = np.unique(df)
    return t_quantile(distinct, (1 - level) / 2)[distinct.searchsorted(df)]


def of_responses(
    formula: str, names: Sequence[str], models: Mapping[int, Model], n_dropped: int
) -> Collection:
    """Models that share their rows and terms, under the names of their responses."""
    statuses = np.full(len(names), OK)
    if not isinstance(models, Together):
        statuses[:] = list(map(status_of, models.values()))
    keys = pl.DataFrame({"response": names}, {"response": pl.String})
    members = np.arange(len(names))
    return Collection(formula, keys, members, statuses, n_dropped, models, of_responses=True)

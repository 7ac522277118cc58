"""A summary that a wide or sparse fit did not need, and makes only if it is asked for."""

import threading
from dataclasses import replace

import numpy as np

from lineal.design import Basis, Rows
from lineal.design.tiles import tiles
from lineal.kernels import Array
from lineal.kernels.cross_products import Packing, cross_products, rounding
from lineal.moments.accumulate import summarize
from lineal.moments.rebasing import rebase
from lineal.moments.summary import Summary

_LOCK = threading.Lock()


class DeferredSummary:
    """Holds a private copy of the rows, or a triangular *root* R with RᵀR = Σ w z zᵀ.

    Either is smaller than the summary. Only the root is ever saved. `weighing` has the summary's
    `n`, `log_weights` and `weighted`.
    """

    def __init__(self, basis: Basis, held: Rows | Array, weighing: tuple[int, float, bool]) -> None:
        self.basis = basis
        self.weighing = weighing
        self._held: Rows | Array | None = held
        self._summary: Summary | None = None

    def root(self) -> Array | None:
        """The triangular R; None if the summary itself is the cheaper thing to keep."""
        rows = self._held
        if not isinstance(rows, Rows):
            return rows
        if not _root_is_cheaper(rows, self.basis.size):
            return None
        weighted = [
            tile.z if tile.weights is None else tile.z * np.sqrt(tile.weights)[:, None]
            for tile in tiles(self.basis, rows)
        ]
        return np.asarray(np.linalg.qr(np.concatenate(weighted), mode="r"))

    def summary(self) -> Summary:
        """The summary, made in extended precision since there will be no other pass.

        The rows are then let go.
        """
        with _LOCK:
            if self._summary is None:
                summary = self._summarize()
                self._held = self.root()
                self._summary = summary
            return self._summary

    def _summarize(self) -> Summary:
        if isinstance(self._held, Rows):
            return rebase(summarize(self.basis.plan, self._held, extended=True), self.basis)
        assert self._held is not None
        size = self.basis.size
        as_it_is = Packing(
            origin=np.zeros(size),
            scale=np.ones(size),
            products=np.empty((0, 2), np.int32),
            weight_scale=1.0,
        )
        # The root has its own column for the constant, so the one that the kernel adds is dropped.
        gram = cross_products([self._held], None, as_it_is, extended=True).gram[:, 1:, 1:].copy()
        error_bound = np.sqrt(gram[0].diagonal() * rounding(True))
        return Summary(self.basis, gram, {}, error_bound, *self.weighing, extended=True)

    def for_response(self, index: int, basis: Basis) -> "DeferredSummary | Summary":
        """The summary of the response with this index, whose `basis` is given."""
        if len(self.basis.plan.responses) == 1:
            return self
        if (held := self._held) is None:
            return self.summary().for_response(index, basis.plan)
        if isinstance(held, Rows):
            held = replace(held, values=(held.values[0], held.values[1][:, index]))
        else:
            held = held[:, np.append(np.arange(basis.size - 1), basis.size - 1 + index)]
        return DeferredSummary(basis, held, self.weighing)


def _root_is_cheaper(rows: Rows, width: int) -> bool:
    """Whether the root has fewer entries than the summary has nonzero ones."""
    if rows.count >= width:
        return False
    if not rows.is_sparse:
        return True
    # A sparse summary has about nnz² / rows products, and the root rows × width / 2 entries.
    return rows.values[0].nnz ** 2 >= rows.count**2 * width / 2

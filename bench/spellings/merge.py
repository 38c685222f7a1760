"""The sparse gradient of a table: the distinct rows of an index, and the sum of each one's terms.

Entry e's term is grad[source[e]], or grad[e] where the source is None.
"""

from functools import partial

import torch
from torch import Tensor

from results import COMPILED

from .work import Function, Operands, Spelling, boundaries, coo, csr, sum_bags

Gradient = tuple[Tensor, Tensor]


class Merger:
    """Holds what the spellings may keep between calls, none of which follows from the ids."""

    def __init__(self, make: Operands, table_rows: int, entries: int, grad: Tensor) -> None:
        self.make, self.grad = make, grad
        self.positions, self.ones = make.arange(entries), grad.new_ones(entries)
        self.claims = self.positions.new_zeros(table_rows)

    def spellings(self) -> list[Spelling]:
        """Returns the functions from (ids, source) to the gradient."""
        grad = self.grad

        def index_add(inverse: Tensor, source: Tensor | None, n: int) -> Tensor:
            terms = grad if source is None else grad.index_select(0, source)
            return grad.new_zeros(n, grad.shape[1]).index_add_(0, inverse, terms)

        sums = [
            Spelling("index_add", index_add),
            Spelling("compiled index_add", self.make.jit(index_add), COMPILED),
            Spelling("COO addmm", self._addmm)
            if self.make.on_cpu
            else Spelling("bag backward", self._bag_backward),
        ]
        return [
            *(
                Spelling(f"{name} and {add.name}", partial(by_inverse, find, add.call), add.column)
                for name, find in (("unique", unique), ("claims", self._claim))
                for add in sums
            ),
            Spelling("sort and bag", partial(by_sorting, partial(sum_bags, grad))),
            Spelling("sort and CSR", partial(by_sorting, self._csr_product), repeatable=False),
            Spelling("coalesce", self._coalesce),
        ]

    def _claim(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        """Like unique, without a sort: every entry claims its row, and one claim survives."""
        owner = self.claims.scatter_(0, ids, self.positions).index_select(0, ids)
        owns = owner == self.positions
        return ids[owns], owns.cumsum(0).sub_(1).index_select(0, owner)

    def _addmm(self, inverse: Tensor, source: Tensor | None, n: int) -> Tensor:
        coords = torch.stack([inverse, self.positions if source is None else source])
        sums = self.grad.new_zeros(n, self.grad.shape[1])
        return sums.addmm_(coo(coords, self.ones, (n, len(self.grad))), self.grad)

    def _bag_backward(self, inverse: Tensor, source: Tensor | None, n: int) -> Tensor:
        """Splits hot rows, and uses no atomics. A sum reads neither bag sizes nor maxima."""
        at = self.positions
        bag_of, sizes, maxima = at if source is None else source, at[: len(self.grad)], at[:0]
        sums: Tensor = torch.ops.aten._embedding_bag_dense_backward(
            self.grad, inverse, bag_of, sizes, maxima, n, False, 0, None
        )
        return sums

    def _csr_product(self, ids: Tensor, offsets: Tensor) -> Tensor:
        return csr(offsets, ids, self.ones, len(self.grad)) @ self.grad

    def _coalesce(self, ids: Tensor, source: Tensor | None) -> Gradient:
        terms = self.grad if source is None else self.grad.index_select(0, source)
        merged = coo(ids[None], terms, (len(self.claims), terms.shape[1])).coalesce()
        # Compiled steps refuse views of a sparse tensor.
        return merged.indices()[0].detach(), merged.values().detach()


def unique(ids: Tensor) -> tuple[Tensor, Tensor]:
    rows, inverse = ids.int().unique(return_inverse=True)
    return rows.long(), inverse


def by_inverse(find: Function, add: Function, ids: Tensor, source: Tensor | None) -> Gradient:
    rows, inverse = find(ids)
    return rows, add(inverse, source, len(rows))


def by_sorting(add: Function, ids: Tensor, source: Tensor | None) -> Gradient:
    keys, order = ids.int().sort(stable=True)
    rows, counts = keys.unique_consecutive(return_counts=True)
    terms = order if source is None else source.index_select(0, order)
    return rows.long(), add(terms.int(), boundaries(counts))

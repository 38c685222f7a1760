"""Training steps: a lookup, the sparse gradient, and the optimizer's update of the table."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from protocol import Workload

from .merge import Merger
from .work import Function, Operands, Spelling, Work, boundaries, coo, sum_bags

RATE, EPSILON = 0.01, 1e-8


def bags(w: Workload, make: Operands) -> Work:
    """Sums of bags, then row-wise Adagrad."""
    (n, width), (batch, members) = w.x, w.index
    table, grad, by_bag = make.data(w.x), make.data([batch, width]), make.index()
    state, ids = table.new_zeros(n), by_bag.flatten()
    offsets, bag_of = make.arange(batch + 1) * members, make.arange(len(ids)) // members

    def factors(rows: Tensor, g: Tensor) -> Tensor:
        squares = torch.linalg.vector_norm(g, dim=1).square_()
        h = state.index_select(0, rows).add_(squares, alpha=1 / width)
        state.index_copy_(0, rows, h)
        return (-RATE / (h.sqrt() + EPSILON)).unsqueeze(1)

    def index_add(rows: Tensor, g: Tensor) -> None:
        table.index_add_(0, rows, g.mul_(factors(rows, g)))

    def index_copy(rows: Tensor, g: Tensor) -> None:
        table.index_copy_(0, rows, table.index_select(0, rows).addcmul_(g, factors(rows, g)))

    def step(merge: Function, update: Function, look_up: Function) -> Tensor:
        sums: Tensor = look_up()
        update(*merge(ids, bag_of))
        return sums

    updates = [
        Spelling("index_add", index_add),
        Spelling("index_copy", index_copy),
        make.compiled("update", index_copy),
    ]
    lookups = [
        Spelling("bag", partial(sum_bags, table, ids, offsets)),
        make.compiled("sum", lambda: table[by_bag].sum(1)),
    ]
    merges = Merger(make, n, len(ids), grad).spellings()
    return Work(steps=[merges, updates, lookups], by_steps=step, updated=[table, state])


def rows(w: Workload, make: Operands) -> Work:
    """A gather, then element-wise Adagrad."""
    table, ids = make.data(w.x), make.index()
    grad, picked = make.data([len(ids), w.x[1]]), make.data([len(ids), w.x[1]])
    state, count = torch.zeros_like(table), table.new_ones(())

    def addcdiv(x: Tensor, h: Tensor, g: Tensor) -> None:
        x.addcdiv_(g, h.addcmul_(g, g).sqrt().add_(EPSILON), value=-RATE)

    def fused(x: Tensor, h: Tensor, g: Tensor) -> None:
        torch._fused_adagrad_(
            [x], [g], [h], [count], lr=RATE, lr_decay=0, weight_decay=0, eps=EPSILON, maximize=False
        )

    def on_rows(rule: Function, rows: Tensor, g: Tensor) -> None:
        x, h = table.index_select(0, rows), state.index_select(0, rows)
        rule(x, h, g)
        table.index_copy_(0, rows, x)
        state.index_copy_(0, rows, h)

    def step(merge: Function, update: Function) -> Tensor:
        torch.index_select(table, 0, ids, out=picked)
        update(*merge(ids, None))
        return picked

    def dense(rule: Function, looked_up: Tensor) -> Tensor:
        rule(table, state, torch.zeros_like(table).index_add_(0, ids, grad))
        return looked_up

    updates = [
        Spelling("addcdiv", partial(on_rows, addcdiv)),
        Spelling("fused", partial(on_rows, fused)),
        make.compiled("update", lambda rows, g: on_rows(addcdiv, rows, g)),
    ]
    whole = [
        Spelling("dense", lambda: dense(fused, torch.index_select(table, 0, ids, out=picked))),
        make.compiled("dense", lambda: dense(addcdiv, table[ids])),
    ]
    merges = Merger(make, len(table), len(ids), grad).spellings()
    return Work(whole, [merges, updates], step, [table, state])


def tables(w: Workload, make: Operands) -> Work:
    """Sums of bags from many tables, then SGD. The batch comes both by table and joined."""
    (batch, longest), count, width = w.index, len(w.tables), w.x[1]
    table = make.data([sum(w.tables), width])
    out, grad = make.data([batch, count, width]), make.data([batch, count, width])
    sizes = make.tensor(make.rng.integers(1, longest + 1, (count, batch)))
    own_ids = [
        make.tensor(w.draw(make.rng, n, [int(sizes[t].sum())])) for t, n in enumerate(w.tables)
    ]
    own_offsets = [boundaries(s).long() for s in sizes]
    parts = table.split(w.tables), own_ids, own_offsets, sizes, out.unbind(1), grad.unbind(1)
    each_table = list(zip(*parts, strict=True))

    ids, all_sizes, grad_rows = torch.cat(own_ids), sizes.view(-1), grad.view(-1, width)
    offsets = boundaries(all_sizes).long()
    # For each bag: where its table starts, and its row of the result.
    first_row = make.tensor(np.cumsum([0, *w.tables[:-1]]).repeat(batch))
    result_row = make.arange(batch * count).view(batch, count).T.flatten()

    def one_by_one() -> Tensor:
        for part, i, starts, size, sums, g in each_table:
            sums.copy_(sum_bags(part, i, starts))
            part.index_add_(0, i, g.repeat_interleave(size, 0, output_size=len(i)), alpha=-RATE)
        return out

    def joined(update: Function) -> Tensor:
        bag = torch.repeat_interleave(all_sizes, output_size=len(ids))
        rows = first_row.index_select(0, bag).add_(ids)
        out.copy_(sum_bags(table, rows, offsets).view(count, batch, width).transpose(0, 1))
        update(rows, result_row.index_select(0, bag))
        return out

    def index_add(rows: Tensor, source: Tensor) -> None:
        table.index_add_(0, rows, grad_rows.index_select(0, source), alpha=-RATE)

    def padded() -> Tensor:
        """Treats every bag as one of the longest, which the compiler fuses into one pass."""
        bag = torch.searchsorted(offsets, torch.arange(len(ids), device=ids.device), right=True) - 1
        rows, start, size = first_row[bag] + ids, offsets[:-1].view(count, batch).T, sizes.T
        members = [
            table[rows[start + (size - 1).clamp(max=k)].contiguous()] * (k < size).unsqueeze(2)
            for k in range(longest)
        ]
        sums = sum(members[1:], members[0])
        index_add(rows, result_row[bag])
        return sums

    def merged(merge: Function, rows: Tensor, source: Tensor) -> None:
        distinct, sums = merge(rows, source)
        table.index_add_(0, distinct, sums, alpha=-RATE)

    updates = [Spelling("index_add", index_add), make.compiled("index_add", index_add)]
    updates += [
        Spelling(m.name, partial(merged, m.call), repeatable=m.repeatable)
        for m in Merger(make, len(table), len(ids), grad_rows).spellings()
        if m.name.startswith("sort") or m.name.endswith("backward")  # those without atomics
    ]
    if make.on_cpu:
        ones, shape = table.new_ones(len(ids)), (len(table), len(grad_rows))

        def addmm(rows: Tensor, source: Tensor) -> None:
            table.addmm_(coo(torch.stack([rows, source]), ones, shape), grad_rows, alpha=-RATE)

        updates.append(Spelling("COO addmm", addmm))
    whole = [Spelling("table by table", one_by_one), make.compiled("padded", padded)]
    return Work(whole, [updates], joined, [table])

"""Routing for a mixture of experts. A slot is a token's place in the input of one expert."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from protocol import Workload

from .work import Function, Operands, Spelling, Work, sum_bags

FEW_SLOTS = 1024  # up to which comparing every pair of ids may beat a sort

Routes = tuple[Tensor, Any, Tensor, Any]
"""The experts' offsets, each slot's entry, each entry's slot, and each slot's token."""


class Layer:
    """The operands, and the spellings of each step as methods."""

    def __init__(self, w: Workload, make: Operands) -> None:
        (tokens, self.k), width = w.index, w.x[1]
        slots = tokens * self.k
        chosen = make.rng.random((tokens, w.experts)).argsort(1)[:, : self.k]
        self.ids, self.trains = make.tensor(chosen.flatten()), w.op == "moe_train"
        self.weights = make.data(w.index).softmax(1).view(-1)
        self.x, self.grad = make.data(w.x), make.data(w.x)
        self.outputs, self.grad_permuted, self.permuted, self.grad_outputs = (
            make.data([slots, width]) for _ in range(4)
        )
        self.entries, self.experts = make.arange(slots), make.arange(w.experts + 1)
        self.bags, self.singles = make.arange(tokens + 1) * self.k, make.arange(slots + 1)
        self.token_of = self.entries // self.k

    def run(
        self, route: Function, permute: Function, combine: Function, *back: Function
    ) -> list[Tensor]:
        """Does the job, given a function for each step."""
        offsets, order, place, token = route()
        results = [offsets, permute(place, token), combine(self.outputs, place, self.weights)]
        if self.trains:
            to_outputs, to_weights = back
            to_tokens = combine(self.grad_permuted, place, None)
            results += [to_tokens, to_outputs(order, token), to_weights(place, token)]
        return results

    def _sort(self, experts: Tensor) -> Routes:
        keys, order = self.ids.to(experts.dtype).sort(stable=True)
        place = torch.empty_like(order).scatter_(0, order, self.entries)
        return torch.searchsorted(keys, experts), order, place, order // self.k

    def _compare_pairs(self) -> Routes:
        keys = self.ids * len(self.ids) + self.entries
        place = (keys < keys.unsqueeze(1)).sum(1)
        return (self.ids < self.experts.unsqueeze(1)).sum(1), None, place, None

    def _select(self, _: Tensor, token: Tensor) -> Tensor:
        return torch.index_select(self.x, 0, token, out=self.permuted)

    def _put(self, out: Tensor, place: Tensor, _: Tensor) -> Tensor:
        return out.index_put_((place.view(-1, self.k),), self.x.unsqueeze(1))

    def _by_token(self, y: Tensor, place: Tensor) -> Tensor:
        return y.index_select(0, place).view(len(self.x), self.k, -1)

    def _bag(self, y: Tensor, place: Tensor, weights: Tensor | None) -> Tensor:
        return sum_bags(y, place, self.bags, weights)

    def _bmm(self, y: Tensor, place: Tensor, weights: Tensor | None) -> Tensor:
        rows = self._by_token(y, place)
        return rows.sum(1) if weights is None else weights.view(-1, 1, self.k).bmm(rows)[:, 0]

    def _unrolled(self, y: Tensor, place: Tensor, weights: Tensor | None) -> Tensor:
        k = self.k
        terms = [y[place[i::k]].float() for i in range(k)]
        if weights is not None:
            terms = [term * weights[i::k, None].float() for i, term in enumerate(terms)]
        return sum(terms[1:], terms[0]).to(y.dtype)

    def _select_and_scale(self, order: Tensor, token: Tensor) -> Tensor:
        rows = torch.index_select(self.grad, 0, token, out=self.grad_outputs)
        return rows.mul_(self.weights[order].unsqueeze(1))

    def _bags_of_one(self, order: Tensor, token: Tensor) -> Tensor:
        return sum_bags(self.grad, token, self.singles, self.weights[order])

    def _dots_by_bmm(self, place: Tensor, _: Tensor) -> Tensor:
        return self.grad.unsqueeze(1).bmm(self._by_token(self.outputs, place).mT).view(-1)

    def _dots_by_bag(self, place: Tensor, _: Tensor) -> Tensor:
        dots: Tensor = torch.ops.aten._embedding_bag_per_sample_weights_backward(
            self.grad, self.outputs, place, self.bags, self.token_of, 0
        )
        return dots

    def _fusable(self, experts: Tensor) -> list[Tensor]:
        """Does the job in operators that the compiler can fuse."""
        grad, y = self.grad, self.outputs
        return self.run(
            lambda: self._sort(experts),
            lambda _, token: self.x[token],
            self._unrolled,
            lambda order, token: grad[token] * self.weights[order].unsqueeze(1),
            lambda place, token: (grad[token].float() * y).sum(1)[place].to(y.dtype),
        )

    def _without_sort(self) -> list[Tensor]:
        put = partial(self._put, torch.empty_like(self.permuted))
        return self.run(self._compare_pairs, put, self._unrolled)

    def work(self, make: Operands) -> Work:
        """Lists the spellings."""
        keys = {n: self.experts.to(getattr(torch, n)) for n in ("int64", "int16", "uint8")}
        steps = [
            [Spelling(f"sort {name}", partial(self._sort, e)) for name, e in keys.items()],
            [
                Spelling("index_select", self._select),
                Spelling("index_put", partial(self._put, self.permuted)),
            ],
            [
                Spelling("bag", self._bag),
                Spelling("bmm", self._bmm),
                make.compiled("sum", self._unrolled),
            ],
        ]
        narrow = keys["uint8"]
        whole = [make.compiled("with a sort", lambda: self._fusable(narrow))]
        if self.trains:
            steps += [
                [Spelling("mul", self._select_and_scale), Spelling("bags", self._bags_of_one)],
                [Spelling("bmm", self._dots_by_bmm), Spelling("bag backward", self._dots_by_bag)],
            ]
        elif len(self.ids) <= FEW_SLOTS:
            whole.append(make.compiled("without a sort", self._without_sort))
        return Work(whole, steps, self.run)


def layer(w: Workload, make: Operands) -> Work:
    return Layer(w, make).work(make)

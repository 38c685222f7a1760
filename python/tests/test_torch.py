"""The PyTorch mode, on every device that PyTorch has."""

import functools
import itertools
import unittest
import warnings

import numpy as np
import torch
from common import DEVICES
from numpy.testing import assert_array_equal
from torch.nn import functional

import sheaf
import sheaf.torch


def gradient(read, x, grad):
    x = x.clone().requires_grad_()
    return torch.autograd.grad(read(x), x, grad)[0]


def expanded(index, like):
    return index[:, None].expand(-1, like.shape[1])


READS = {
    "index_select": lambda x, i: x.index_select(0, i),
    "gather": lambda x, i: x.gather(0, expanded(i, x)),
    "gather of elements": lambda x, i: x.gather(0, expanded(i, x).contiguous()),
    "embedding": lambda x, i: functional.embedding(i, x),
    "index": lambda x, i: x[i],
    "index of pairs": lambda x, i: x[i[:, None], torch.arange(x.shape[1])],
}
SUMS = {
    "index_add": lambda x, i, u: x.index_add_(0, i, u),
    "scatter_add": lambda x, i, u: x.scatter_add_(0, expanded(i, x), u),
    "scatter_add of elements": lambda x, i, u: x.scatter_add_(0, expanded(i, x).contiguous(), u),
    "scatter_reduce": lambda x, i, u: x.scatter_reduce_(0, expanded(i, x), u, "sum"),
    "index_put": lambda x, i, u: x.index_put_((i,), u, accumulate=True),
}


def calls(side):
    return sum(sheaf.torch.counts()[side].values())


class ModeTest(unittest.TestCase):
    def setUp(self):
        self.enterContext(sheaf.torch.enable())

    def test_sums_have_the_bits_of_add_at(self):
        random = np.random.default_rng(0)
        index = random.zipf(1.3, 20_000) % 300
        updates = random.standard_normal((len(index), 24), np.float32)
        want = np.zeros((300, 24), np.float32)
        np.add.at(want, index, updates)
        left = calls("torch")
        for device in DEVICES:
            x = torch.zeros(want.shape, device=device)
            i, u = torch.tensor(index, device=device), torch.tensor(updates, device=device)
            results = {name: add(x.clone(), i, u) for name, add in SUMS.items()}
            for name, read in READS.items():
                results[name] = gradient(lambda x, read=read, i=i: read(x, i), x, u)
            results["bag"] = gradient(lambda x, i=i: functional.embedding_bag(i[:, None], x), x, u)
            for name, got in results.items():
                with self.subTest(name, device=device):
                    assert_array_equal(got.cpu().numpy().view(np.uint32), want.view(np.uint32))
        self.assertEqual(calls("torch"), left)

    def test_padding_gets_no_gradient(self):
        for device in DEVICES:
            x, index = torch.ones(3, 1, device=device), torch.tensor([2, 0, 2], device=device)
            for padding, want in (0, [[0], [0], [2]]), (-1, [[1], [0], [0]]):
                read = functools.partial(functional.embedding, index, padding_idx=padding)
                self.assertEqual(gradient(read, x, x).tolist(), want)

    def test_bags_that_end_early_have_the_gradient_of_their_forward_pass(self):
        # Whether PyTorch heeds the closing offset depends on the dtype and the mode.
        index, offsets = torch.tensor([[2, 0, 1], [0, 1, 2]])
        for dtype, mode in (torch.float32, "sum"), (torch.float64, "sum"), (torch.float64, "mean"):
            read = functools.partial(
                functional.embedding_bag,
                index,
                offsets=offsets,
                mode=mode,
                include_last_offset=True,
            )
            x = torch.eye(3, dtype=dtype)
            with self.subTest(mode, dtype=dtype):
                self.assertEqual(gradient(read, x, x[:2])[:, :2].tolist(), read(x).T.tolist())

    def test_a_bad_index_raises_and_the_next_call_works(self):
        writes = SUMS | {"index_copy": lambda x, i, u: x.index_copy_(0, i, u)}
        reads = {name: lambda x, i, _, read=read: read(x, i) for name, read in READS.items()}
        for device in DEVICES:
            x, u = torch.ones(4, 3, device=device), torch.ones(2, 3, device=device)
            good, bad = torch.tensor([[0, 3], [0, 4]], device=device)
            for name, call in (writes | reads).items():
                with self.subTest(name, device=device):
                    with self.assertRaisesRegex(sheaf.BadIndexError, "index 4"):
                        call(x, bad, u)
                        sheaf.synchronize()
                    self.assertEqual(x.unique().tolist(), [1])
                    call(x.clone(), good, u)
                    sheaf.synchronize()

    def test_a_bad_index_survives_the_backward_pass(self):
        for device in DEVICES:
            x = torch.ones(4, device=device, requires_grad=True)
            index = torch.tensor([0], device=device)
            total = x.index_select(0, index).sum()
            index.data.fill_(9)
            with self.assertRaises(IndexError):
                total.backward()
                sheaf.synchronize()

    def test_malformed_calls_keep_pytorchs_errors(self):
        x, i, u = torch.ones(4, 3), torch.tensor([0, 3]), torch.ones(2, 3)
        malformed = [
            lambda: x.index_add_(0, i, u[:1]),
            lambda: x.index_add_(0, i, u.half()),
            lambda: x.index_add_(0, i.short(), u),
            lambda: x.index_add_(2, i, u),
            lambda: x.index_add_(0, i, x[:2]),
            lambda: x.index_add_(0, i, u, alpha=1j),
            lambda: x.byte().index_add_(0, i, u.byte(), alpha=300),
            lambda: x.half().index_add_(0, i, u.half(), alpha=1e6),
            lambda: x[:, :1].expand(4, 3).scatter_(0, i[:, None], u),
            lambda: x.index_copy_(0, i.int(), u),
            lambda: x[:1].expand(4, 3).index_add_(0, i, u),
            lambda: x.scatter_add_(0, expanded(i, x), u[:, :1]),
            lambda: x.scatter_reduce_(0, expanded(i, x), u, "median"),
            lambda: x[:, :1].gather(0, expanded(i, x)),
            lambda: x.index_select(0, i[None]),
            lambda: torch.index_select(x, 0, i, out=u.half()),
            lambda: x.index_put_((i,), u.half()),
            lambda: x.index_put_((i,), x + 1),
            lambda: x.index_put_((i, i // 2), x + 1),
            lambda: x[i, torch.arange(3)],
            lambda: x[i.float()],
            lambda: x[i > 0],
        ]
        for number, call in enumerate(malformed):
            errors = []
            for switch in sheaf.torch.disable, sheaf.torch.enable:
                switch()
                with self.subTest(number), self.assertRaises((RuntimeError, IndexError)) as caught:
                    call()
                errors.append(repr(caught.exception))
            self.assertEqual(*errors)
        self.assertEqual(x.unique().tolist(), [1])

    def test_indexing_matches_numpy(self):
        x = np.arange(360.0).reshape(3, 4, 5, 6)
        i, j, mask, all_ = (
            np.array([[0], [-1]]),
            np.array([2, 0, 1]),
            x[0, ..., 0] % 4 == 0,
            np.s_[:],
        )
        keys = [(all_, i), (all_, i, j), (i, all_, j), (all_, i, all_, j), (all_, mask), (1, mask)]
        for device in DEVICES:
            for key in keys:
                ours = tuple(torch.tensor(k) if isinstance(k, np.ndarray) else k for k in key)
                t, want = torch.tensor(x, device=device), x.copy()
                assert_array_equal(t[ours].cpu(), x[key])
                t[ours], want[key] = -t[ours], -x[key]
                assert_array_equal(t.cpu(), want)
                t[ours] = want[key] = 7
                assert_array_equal(t.cpu(), want)

    def test_indexing_keeps_the_layout(self):
        x = torch.randn(3, 4, 5, 6)
        i, pairs = torch.tensor([2, 0]), torch.tensor([[0, 1, 2], [2, 2, 0]]).T
        tables = (
            x,
            x.to(memory_format=torch.channels_last),
            x.permute(3, 2, 1, 0),
            x[:1].expand_as(x).mT,
        )
        keys = i, np.s_[..., i], (i, i), pairs, np.s_[:, pairs], np.s_[pairs, :, pairs], (i, pairs)
        for t, key in itertools.product(tables, keys):
            sheaf.torch.disable()
            want = t[key]
            sheaf.torch.enable()
            torch.testing.assert_close(t[key], want, check_stride=True)

    def test_a_fallback_that_may_not_repeat_warns_once(self):
        self.addCleanup(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(2)
        sheaf.torch._warned.clear()
        x, index, left = torch.ones([1] * 13), torch.tensor([0]), calls("torch")
        with warnings.catch_warnings(record=True, action="always") as seen:
            for _ in range(2):
                self.assertEqual(x.index_add(0, index, x).item(), 2)
                self.assertEqual(x.index_select(0, index).item(), 1)
        self.assertGreaterEqual(calls("torch"), left + 4)
        [warning] = seen
        self.assertRegex(str(warning.message), "may not repeat: .* rank 13")

    def test_a_block_leaves_the_mode_as_it_was(self):
        def is_on():
            before = calls("sheaf")
            torch.ones(1).index_select(0, torch.tensor([0]))
            return calls("sheaf") > before

        with sheaf.torch.enable():
            pass
        self.assertTrue(is_on())
        sheaf.torch.disable()
        with sheaf.torch.enable():
            self.assertTrue(is_on())
        self.assertFalse(is_on())

    def test_inference_vmap_and_compile(self):
        x, index = torch.arange(6.0).view(2, 3), torch.tensor([1, 1])

        def doubled(x):
            return x.index_add(0, index, x[index])

        with torch.inference_mode():
            self.assertEqual(doubled(x[0]).tolist(), [0, 3, 2])
        self.assertEqual(torch.vmap(doubled)(x).tolist(), [[0, 3, 2], [3, 12, 5]])
        compiled, before = torch.compile(doubled, backend="aot_eager"), calls("sheaf")
        self.assertEqual(compiled(x[1]).tolist(), [3, 12, 5])
        self.assertGreaterEqual(calls("sheaf"), before + 2)

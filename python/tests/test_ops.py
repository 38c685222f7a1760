"""The package's own functions, on the CPU."""

import collections
import gc
import inspect
import re
import unittest
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from common import run_program
from numpy.testing import assert_array_equal

import sheaf

X = np.arange(12, dtype=np.float32).reshape(4, 3)
IDS = np.array([2, 0, 2])
ALONG = np.array([[2], [0], [1], [1]])
PAIRS = np.array([[3, 1], [0, 2], [3, 1]])
OFFSETS = np.array([0, 1, 3])
ROWS = np.arange(4)[:, None]


def added(start, where, updates):
    total = start.copy()
    np.add.at(total, where, updates)
    return total


# The arguments and the result of each op.
CASES = {
    "gather": ((X, IDS, 1), X[:, IDS]),
    "gather_grad": ((X.shape, IDS, X[:3]), added(0 * X, IDS, X[:3])),
    "scatter": ((X, IDS, X[:3], 0, "add"), added(X, IDS, X[:3])),
    "gather_nd": ((X, PAIRS), X[*PAIRS.T]),
    "gather_nd_grad": ((X.shape, PAIRS, X[1]), added(0 * X, (*PAIRS.T,), X[1])),
    "scatter_nd": ((X, PAIRS, X[1], "add"), added(X, (*PAIRS.T,), X[1])),
    "take_along_axis": ((X, ALONG, 1), X[ROWS, ALONG]),
    "take_along_axis_grad": ((X.shape, ALONG, X[:, :1], 1), added(0 * X, (ROWS, ALONG), X[:, :1])),
    "put_along_axis": ((X, ALONG, X[:, :1], 1, "add"), added(X, (ROWS, ALONG), X[:, :1])),
    "index_sample": ((X, ALONG), X[ROWS, ALONG]),
    "index_sample_grad": ((X.shape, ALONG, X[:, :1]), added(0 * X, (ROWS, ALONG), X[:, :1])),
    "roll": ((X, 1), np.roll(X, 1)),
    "roll_grad": ((X, [1, 2], (0, 1)), np.roll(X, [-1, -2], (0, 1))),
    "broadcast_to": ((X[0], [2, 3]), X[[0, 0]]),
    "sum_to": ((X, ()), X.sum()),
    "broadcast_tensors": (([X[0], ALONG],), np.broadcast_arrays(X[0], ALONG)),
    "broadcast_tensors_grad": (([(3,), (4, 1)], [X, X]), (X.sum(0), X.sum(1)[:, None])),
    "embedding_bag": ((X, IDS, OFFSETS), np.stack([X[2], X[0] + X[2]])),
    "embedding_bag_grad": ((X, IDS, OFFSETS, X[:2]), added(0 * X, IDS, X[[0, 1, 1]])),
    "embedding_bag_weights_grad": ((X, IDS, OFFSETS, X[:2]), (X[IDS] * X[[0, 1, 1]]).sum(1)),
    "cast": ((X, np.int8), X.astype(np.int8)),
    "concat": (([X, X[:1]],), X[[0, 1, 2, 3, 0]]),
    "group": ((IDS, 3), (np.array([1, 0, 2]), np.array([1, 0, 2]), np.array([0, 1, 1, 3]))),
    "unique": ((IDS, 3), (np.array([0, 2, -1]), np.array([1, 0, 1]), np.array(2))),
}


def convert(value, to):
    if isinstance(value, list):
        return [convert(item, to) for item in value]
    return to(value) if isinstance(value, np.ndarray) else value


def several(result):
    return result if isinstance(result, tuple) else (result,)


class Legacy:
    """An array of a library that knows only DLPack 0. This module stands for the library."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)


def from_dlpack(result):
    return Legacy(np.from_dlpack(Legacy(result)).copy())


class OpsTest(unittest.TestCase):
    def test_every_op_has_a_case(self):
        functions = {name for name, _ in inspect.getmembers(sheaf, inspect.isfunction)}
        self.assertEqual(functions - {"_report_at_exit", "prepare"}, set(CASES))

    def test_results_are_of_the_first_operands_kind(self):
        for name, (args, want) in CASES.items():
            for kind, to in {np.ndarray: np.asarray, torch.Tensor: torch.from_numpy}.items():
                with self.subTest(op=name, kind=kind):
                    results = several(getattr(sheaf, name)(*convert(list(args), to)))
                    for got, expected in zip(results, several(want), strict=True):
                        self.assertIsInstance(got, kind)
                        assert_array_equal(np.from_dlpack(got), expected, strict=True)

    def test_out_is_written_and_returned(self):
        for name, (args, want) in CASES.items():
            with self.subTest(op=name):
                outs = [np.full_like(np.asarray(w), 99) for w in several(want)]
                results = getattr(sheaf, name)(*args, out=outs if len(outs) > 1 else outs[0])
                for got, out, expected in zip(several(results), outs, several(want), strict=True):
                    self.assertIs(got, out)
                    assert_array_equal(out, expected)

    def test_dtypes_keep_their_bits(self):
        names = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32"
        for name in [*names.split(), "float64", "complex64", "complex128"]:
            x = torch.tensor([0, 1, 5]).to(getattr(torch, name))
            got = sheaf.gather(x, IDS)
            self.assertEqual((got.dtype, got.tolist()), (x.dtype, [x[i].item() for i in IDS]))

    def test_empty_arrays(self):
        for to in np.asarray, torch.from_numpy:
            self.assertEqual(tuple(sheaf.gather(to(X), to(IDS[:0])).shape), (0, 3))
        self.assertEqual(sheaf.gather(X[::-1, :0], IDS).shape, (3, 0))

    def test_a_list_may_be_any_sequence(self):
        for items in X, tuple(X), collections.deque(X):
            assert_array_equal(sheaf.concat(items), np.concatenate(X), strict=True)

    def test_autograd_sees_a_write(self):
        index, grad = torch.tensor([0]), torch.ones(1, 1)
        for write in (
            lambda t: sheaf.scatter(t, index, grad[0], out=t),
            lambda t: sheaf.broadcast_tensors([grad[0]], out=[t]),
            lambda t: sheaf.gather_grad(
                None, index, grad, out=2 * grad, rate=1, state=t, epsilon=1
            ),
        ):
            saved = torch.ones(1, requires_grad=True).exp()
            write(saved)
            with self.assertRaisesRegex(RuntimeError, "modified by an inplace"):
                saved.backward()
            with torch.inference_mode():
                write(torch.ones(1))

    def test_the_manuals_examples_run(self):
        manual = Path(__file__).parents[2] / "docs" / "python.md"
        examples = re.findall(r"(?s)```python\n(.*?)```", manual.read_text(encoding="utf-8"))
        self.assertTrue(examples)
        done = run_program("\n".join(examples))
        self.assertEqual((done.returncode, done.stderr), (0, ""))

    def test_options(self):
        for dtype in "float16", np.float16, np.dtype("float16"), torch.float16:
            got = sheaf.gather(X, np.array([-1, 7]), from_end=True, skip=np.int64(7), dtype=dtype)
            assert_array_equal(got, np.float16([X[3], [0, 0, 0]]), strict=True)
        codes = np.int8([[1, -2], [3, 4]])
        got = sheaf.gather(codes, np.array([1]), decode="int8", scales=np.float32([[1], [0.5]]))
        assert_array_equal(got, np.float32([[1.5, 2]]), strict=True)

    def test_a_training_step_updates_table_and_state(self):
        table, state = np.ones((2, 1), np.float32), np.zeros(2, np.float32)
        index, grad = np.array([1, 1]), np.float32([[1], [2]])
        sheaf.gather_grad(None, index, grad, out=table, rate=2, state=state, epsilon=1)
        self.assertEqual((table.tolist(), state.tolist()), ([[1], [-0.5]], [0, 9]))

    def test_a_prepared_index_outlives_its_source(self):
        source = torch.tensor([2, 0, 2])
        index = sheaf.prepare(source, 4)
        source.fill_(9)
        assert_array_equal(sheaf.scatter(X, index, X[:3], 0, "add"), CASES["scatter"][1])
        self.assertTrue(torch.equal(sheaf.cast(index, "int64"), torch.tensor([2, 0, 2])))
        with self.assertRaisesRegex(ValueError, "prepared index and is read-only"):
            sheaf.cast(IDS, "int64", out=index)

    def test_views_are_used_where_they_lie(self):
        x = np.zeros((3, 8), np.float32)
        view = x[:, ::2].T
        sheaf.scatter(view, IDS, X[:3], combine="add", out=view)
        assert_array_equal(x[:, ::2].T, CASES["gather_grad"][1])
        assert_array_equal(x[:, 1::2], 0)

    def test_one_address_may_have_many_layouts(self):
        x = np.arange(10_000, dtype=np.int32)
        for step in range(1, len(x)):
            view = x[::step][:2].view(np.uint32 if step % 2 else np.int32)
            assert_array_equal(sheaf.roll(view, 1), view[::-1], strict=True)

    def test_operands_are_let_go_and_results_are_kept(self):
        x = np.arange(1000.0)
        alive, result = weakref.ref(x), sheaf.roll(x, 0)[10:]
        del x
        self.assertIsNone(alive())
        for _ in range(10_000):  # enough for Go to collect
            sheaf.roll(np.zeros(1000), 0)
        gc.collect()
        assert_array_equal(result, np.arange(10.0, 1000))

    def test_dlpack_0_is_read_and_made_but_never_written(self):
        got = sheaf.gather(Legacy(X), Legacy(IDS))
        assert_array_equal(got.array, X[IDS])
        with self.assertRaisesRegex(ValueError, "read-only"):
            sheaf.gather(X, IDS, out=got)

    def test_threads(self):
        with ThreadPoolExecutor(4) as pool:
            for shift, got in enumerate(pool.map(lambda n: sheaf.roll(X, n), range(500))):
                assert_array_equal(got, np.roll(X, shift))


class BadInputTest(unittest.TestCase):
    def test_a_bad_index_leaves_the_target_whole(self):
        x = X.copy()
        for kind in IndexError, RuntimeError:
            with self.assertRaisesRegex(kind, "index 4 at position 1"):
                sheaf.scatter(x, np.array([0, 4]), X[:2], combine="add", out=x)
        with self.assertRaisesRegex(sheaf.BadIndexError, r"offsets\[1\] is 5"):
            sheaf.embedding_bag(X, IDS, np.array([0, 5]))
        assert_array_equal(x, X)
        assert_array_equal(sheaf.gather(x, IDS), X[IDS])

    def test_a_read_only_array_is_only_read(self):
        x, table = X.copy(), X.copy()
        x.flags.writeable = False
        assert_array_equal(sheaf.gather(x, IDS), X[IDS])
        with self.assertRaisesRegex(ValueError, "read-only"):
            sheaf.scatter(x, IDS, X[:3], out=x)
        with self.assertRaisesRegex(ValueError, "read-only"):
            sheaf.gather_grad(None, IDS, X[:3], out=table, rate=1, state=x, epsilon=1)
        assert_array_equal(x, X)

    def test_errors_name_the_cause(self):
        z = torch.ones(3, dtype=torch.complex64)
        for kind, text, call in [
            (TypeError, "gather: index: .*DLPack, not list", lambda: sheaf.gather(X, [0, 1])),
            (TypeError, "gather: axis: .*float", lambda: sheaf.gather(X, IDS, 0.5)),
            (TypeError, "shifts: .*str", lambda: sheaf.roll(X, ["1"])),
            (OverflowError, "axis: int too", lambda: sheaf.gather(X, IDS, 2**70)),
            (TypeError, "out: .*not list", lambda: sheaf.gather(X, IDS, out=[])),
            (TypeError, "weights: .*not list", lambda: sheaf.scatter(X, IDS, X[:3], weights=[])),
            (TypeError, "shape: .*list", lambda: sheaf.sum_to(X, [[3]])),
            (BufferError, "x: .*byte order", lambda: sheaf.gather(X.astype(">f4"), IDS)),
            (ValueError, "needs index", lambda: sheaf.gather(X, None)),
            (ValueError, "needs x", lambda: sheaf.concat([])),
            (ValueError, "needs x", lambda: sheaf.broadcast_tensors([])),
            (ValueError, "axis 2", lambda: sheaf.gather(X, IDS, 2)),
            (ValueError, "combine: want one of", lambda: sheaf.scatter(X, IDS, X[:3], 0, "sum")),
            (ValueError, "x: .*negative stride", lambda: sheaf.gather(X[::-1], IDS)),
            (ValueError, "rank 13", lambda: sheaf.roll(np.zeros([1] * 13), 1)),
            (ValueError, "overlaps x", lambda: sheaf.gather(X, IDS, out=X[:3])),
            (ValueError, "resolve_conj", lambda: sheaf.gather(z.conj(), IDS)),
            (ValueError, "resolve_neg", lambda: sheaf.gather(z.conj().imag, IDS)),
            (ValueError, "strided", lambda: sheaf.gather(z.to_sparse(), IDS)),
            (ValueError, "no dtype", lambda: sheaf.gather(z.real.to(torch.float8_e5m2), IDS)),
            (MemoryError, "out of memory", lambda: sheaf.broadcast_to(X[0], (2**50, 3))),
        ]:
            with self.subTest(text), self.assertRaisesRegex(kind, text):
                call()

"""PyTorch's own samples for the operators taken over, with the mode on and off."""

import importlib.util
import sys
import types
import unittest
import warnings

import torch
from common import DEVICES

import sheaf
import sheaf.torch

if not importlib.util.find_spec("expecttest"):  # the samples need only its name for a base class
    sys.modules["expecttest"] = types.SimpleNamespace(TestCase=unittest.TestCase)

from torch.testing._internal.common_methods_invocations import op_db

NAMES = {
    "__getitem__",
    "gather",
    "index_add",
    "index_copy",
    "index_put",
    "index_reduce",
    "index_select",
    "nn.functional.embedding",
    "nn.functional.embedding_bag",
    "scatter",
    "scatter_add",
    "scatter_reduce",
    "take_along_dim",
}
OPS = [op for op in op_db if op.name in NAMES]
HALVES = (torch.float16, torch.bfloat16)


def evaluate(op, sample, form, change):
    """Return a sample's result and gradients, with `change` applied to copies of its tensors."""
    leaves = []

    def copy(t):
        if isinstance(t, torch.Tensor):
            t = change(t.detach().clone()).requires_grad_(t.requires_grad and form != "out")
            if t.requires_grad:
                leaves.append(t)
        return t

    s = sample.transform(copy)
    if form == "in place":
        result = op.inplace_variant(s.input.clone(), *s.args, **s.kwargs)
    elif form == "out":
        result = op(s.input, *s.args, **s.kwargs, out=s.input.new_empty(0))
    else:
        result = op(s.input, *s.args, **s.kwargs)
    if not result.requires_grad:
        return [result]
    seed = (torch.arange(result.numel(), device=result.device) % 5 - 2).view(result.shape)
    grads = torch.autograd.grad(result, leaves, seed.to(result.dtype), materialize_grads=True)
    return [t.detach().to_dense() for t in (result, *grads)]


def tame_max_norm(cases):
    """Avoid two faults of PyTorch's own CUDA kernel for max_norm, which runs with the mode on too.

    It races on a row that a 2-D index names twice, and reads past a row that is not contiguous.
    """
    for sample, form, change in cases:
        if limit := sample.kwargs.get("max_norm"):
            if change is strided:
                continue
            table = sample.input.detach()
            rows = torch.arange(len(table), device=table.device)
            torch.embedding_renorm_(table, rows, limit, sample.kwargs.get("norm_type", 2))
        yield sample, form, change


def strided(t):
    return torch.stack([t, t], -1)[..., 1]


def widen(t):
    return t.float() if t.dtype in HALVES else t


class OpInfoTest(unittest.TestCase):
    def setUp(self):
        self.enterContext(warnings.catch_warnings(action="ignore"))
        self.addCleanup(sheaf.torch.disable)

    def check(self, op, dtype, device):
        backward = op.supports_autograd and dtype in op.supported_backward_dtypes(device)
        forms = [("function", torch.clone), ("function", strided)]
        forms += [("in place", torch.clone)] * bool(op.inplace_variant)
        forms += [("out", torch.clone)] * op.supports_out
        cases = [(s, *form) for s in op.sample_inputs(device, dtype, backward) for form in forms]
        if device == "cuda":
            cases = list(tame_max_norm(cases))
        # PyTorch rounds a half at each step and Sheaf once, so the reference is in float32.
        wanted = [evaluate(op, sample, form, widen) for sample, form, _ in cases]
        with sheaf.torch.enable():
            results = [evaluate(op, *case) for case in cases]
            sheaf.synchronize()
        limits = {"rtol": 0.03, "atol": 0.1} if dtype in HALVES else {}
        if dtype in (torch.float32, torch.complex64):
            limits = {"rtol": 1e-5, "atol": 1e-5}
        for (sample, form, _), got, want in zip(cases, results, wanted, strict=True):
            torch.testing.assert_close(
                got,
                [t.to(dtype) for t in want],
                equal_nan=True,
                msg=lambda text, sample=sample, form=form: f"{form}: {sample.summary()}\n{text}",
                **limits,
            )

    def check_all(self, device):
        before = {side: sum(calls.values()) for side, calls in sheaf.torch.counts().items()}
        for op in OPS:
            for dtype in sorted(op.supported_dtypes(device) - {torch.complex32}, key=str):
                with self.subTest(op=op.full_name, dtype=dtype):
                    self.check(op, dtype, device)
        ours, theirs = (sum(c.values()) - before[side] for side, c in sheaf.torch.counts().items())
        print(f"{device}: {ours} of {ours + theirs} calls ran on Sheaf", file=sys.stderr)
        self.assertGreater(ours, 9 * theirs)

    def test_every_name_has_samples(self):
        self.assertEqual({op.name for op in OPS}, NAMES)

    def test_cpu(self):
        self.check_all("cpu")

    @unittest.skipUnless("cuda" in DEVICES, "PyTorch has no GPU")
    def test_cuda(self):
        self.check_all("cuda")

    def test_errors_stay_pytorchs(self):
        for device in DEVICES:
            for op in (op for op in OPS if op.error_inputs_func):
                for error in list(op.error_inputs(device)):
                    s = error.sample_input
                    with self.subTest(op=op.full_name, error=error.error_regex):
                        with sheaf.torch.enable(), self.assertRaises(error.error_type) as caught:
                            op(s.input, *s.args, **s.kwargs)
                        if not isinstance(caught.exception, sheaf.BadIndexError):
                            self.assertRegex(str(caught.exception), error.error_regex)

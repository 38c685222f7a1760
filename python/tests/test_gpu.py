"""Streams, graphs and late errors. These need a PyTorch with a GPU."""

import importlib.util
import unittest

import torch
from common import DEVICES, run_program

import sheaf
import sheaf.torch


def keep_busy():
    """Queue about a fifth of a second of work."""
    torch.cuda._sleep(400_000_000)


@unittest.skipUnless("cuda" in DEVICES, "PyTorch has no GPU")
class GPUTest(unittest.TestCase):
    def setUp(self):
        self.enterContext(sheaf.torch.enable())
        self.x, self.one = torch.zeros(3, device="cuda"), torch.ones(2, device="cuda")
        self.good, self.bad = torch.tensor([[0, 2], [1, 3]], device="cuda")
        self.x.clone().index_add_(0, self.good, self.one)  # a kernel's first use may wait
        self.addCleanup(sheaf.synchronize)

    def test_the_next_call_raises_and_does_nothing(self):
        self.x.index_add_(0, self.bad, self.one)
        torch.cuda.synchronize()
        with self.assertRaisesRegex(sheaf.BadIndexError, "did nothing.*index 3"):
            self.x.index_add_(0, self.good, self.one)
        self.x.index_add_(0, self.good, self.one)
        self.assertEqual(self.x.tolist(), [1, 0, 1])

    def test_updates_queued_behind_a_bad_index_are_done(self):
        keep_busy()
        for index in self.good, self.bad, self.good:
            self.x.index_add_(0, index, self.one)
        self.assertFalse(torch.cuda.current_stream().query())
        self.assertEqual(self.x.tolist(), [2, 0, 2])
        self.assertRaises(sheaf.BadIndexError, sheaf.synchronize)

    def test_work_goes_on_the_current_stream(self):
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            index = sheaf.prepare(self.good, 3)
            keep_busy()
            self.one.fill_(5)
            sheaf.scatter(self.x, index, self.one, combine="add", out=self.x)
            self.assertEqual(sheaf.gather(self.x, self.good).tolist(), [5, 5])
            self.assertEqual(sheaf.cast(index, torch.int32).tolist(), [0, 2])

    def test_a_graph_replays_both_passes(self):
        index = torch.randint(500, (30_000,), device="cuda")
        table = torch.randn(500, 16, device="cuda")

        def step():
            leaf = table.detach().requires_grad_()
            rows = torch.nn.functional.embedding(index, leaf) * leaf[index]
            sums = torch.zeros_like(leaf).index_add(0, index, rows)
            return sheaf.roll(torch.autograd.grad(sums.square().sum(), leaf)[0], 1)

        step()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = step()
        for _ in range(2):
            index.random_(500)
            graph.replay()
            self.assertTrue(torch.equal(result, step()))

    def test_a_bad_index_in_a_replay_stops_only_its_op(self):
        graph, index = torch.cuda.CUDAGraph(), self.bad.clone()
        with torch.cuda.graph(graph):
            self.x.index_add_(0, index, self.one)
            self.x.index_add_(0, self.good, self.one)
        graph.replay()
        index.fill_(1)
        graph.replay()
        self.assertRaises(sheaf.BadIndexError, sheaf.synchronize)
        self.assertEqual(self.x.tolist(), [2, 2, 2])

    def test_an_unreported_bad_index_fails_the_process(self):
        done = run_program("""
            import sheaf, torch
            sheaf.gather(torch.ones(3, device="cuda"), torch.tensor([3], device="cuda"))
            print("finished")
        """)
        self.assertEqual((done.returncode, done.stdout), (1, "finished\n"))
        self.assertIn("index 3 at position 0", done.stderr)

    def test_a_tensor_may_span_expandable_segments(self):
        done = run_program("""
            import os
            os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"
            import sheaf, torch
            x = torch.arange(1 << 25, device="cuda")
            assert torch.equal(sheaf.roll(x, 5), x.roll(5))
        """)
        self.assertEqual(done.returncode, 0, done.stderr)

    def test_other_libraries(self):
        for name in "cupy", "jax.numpy":
            with self.subTest(name):
                if not importlib.util.find_spec(name.partition(".")[0]):
                    self.skipTest(f"{name} is not installed")
                done = run_program(f"""
                    import os
                    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
                    import sheaf, {name} as xp
                    x = xp.arange(3.0)
                    got = sheaf.gather(x, xp.asarray([2, 0]))
                    print(type(got) is type(x), got.__dlpack_device__()[0] == 2, got.tolist())
                    try:
                        sheaf.gather(x, xp.asarray([3]))
                    except IndexError:
                        print("raised")
                """)
                self.assertEqual(done.stdout, "True True [2.0, 0.0]\nraised\n", done.stderr)

"""Forks, threads, and the floating-point mode."""

import unittest

import numpy as np
import torch
from common import run_program
from torch.utils.data import DataLoader, Dataset

import sheaf
import sheaf.torch


class Lookups(Dataset):
    def __init__(self):
        self.results = [sheaf.roll(torch.arange(5), 1)]

    def __len__(self):
        return 1

    def __getitem__(self, _):
        table = self.results.pop()  # the child frees it
        try:
            sheaf.roll(table, 1)
        except sheaf.UnavailableError as error:
            return sum(table[torch.tensor([0, 2])] for _ in range(1000)), str(error)
        return None


class ProcessTest(unittest.TestCase):
    def test_a_forked_worker_falls_back(self):
        with sheaf.torch.enable():
            options = {"batch_size": None, "timeout": 60, "multiprocessing_context": "fork"}
            [(total, message)] = DataLoader(Lookups(), num_workers=1, **options)
        self.assertEqual(total.tolist(), [4000, 1000])
        self.assertIn("fork", message)

    def test_the_mode_ends_while_other_threads_use_it(self):
        done = run_program("""
            import threading, torch, sheaf.torch
            x, ids, stop = torch.ones(64, 4), torch.arange(64), threading.Event()
            def gather():
                while not stop.is_set():
                    assert x[ids].equal(x)
            for _ in range(3):
                threading.Thread(target=gather).start()
            for _ in range(20):
                with sheaf.torch.enable():
                    stop.wait(0.001)
            stop.set()
        """)
        self.assertEqual((done.returncode, done.stderr), (0, ""))

    def test_flushing_changes_no_bit_and_stays_on(self):
        tiny = np.ones(8, np.uint32).view(np.float32)
        self.assertTrue(torch.set_flush_denormal(True))
        self.addCleanup(torch.set_flush_denormal, False)
        self.assertEqual(sheaf.sum_to(tiny, ()).view(np.uint32), 8)
        with sheaf.torch.enable():
            x, index = torch.zeros(1), torch.zeros(8, dtype=torch.int64)
            x.index_add_(0, index, torch.from_numpy(tiny), alpha=2)
        self.assertEqual(x.view(torch.int32).item(), 16)
        self.assertFalse((tiny + tiny).view(np.uint32).any())

    def test_flushing_while_the_library_loads_changes_no_bit(self):
        done = run_program("""
            import numpy as np, torch
            torch.set_flush_denormal(True)
            import sheaf
            tiny = np.ones((2, 1 << 22), np.uint32).view(np.float32)
            assert not (tiny + tiny).view(np.uint32).any()
            for _ in range(20):
                assert (sheaf.sum_to(tiny, [1 << 22]).view(np.uint32) == 2).all()
        """)
        self.assertEqual((done.returncode, done.stderr), (0, ""))

"""Tests of the comparison that need no peer. From this folder: python3 -m unittest"""

import json
import math
import sys
import unittest

from compare import Peers, Task, measure, parse_arguments
from contestant import Contestant, Message
from results import Row
from search import Search

# A contestant that gives one answer, with the number of the question in place of COUNT.
ECHO = """
import sys, time
print("{}", flush=True)
for count, line in enumerate(sys.stdin, 1):
    if "fatal" in line:
        sys.exit(3)
    if "endless" in line:
        time.sleep(600)
    print(sys.argv[1].replace('"COUNT"', str(count)), flush=True)
"""
GPU = "--sheaf=s --torch-python=p --device=cuda --threads=1 --out=o"


def task(name: str, op: str = "gather", group: str = "large", **more: object) -> Task:
    return Task({"name": name, "op": op, "dtype": "float32", "index": [1], **more}, group)


class TurnsTest(unittest.TestCase):
    def contestant(self, answer: Message) -> Contestant:
        contestant = Contestant([sys.executable, "-c", ECHO, json.dumps(answer)], {}, 600)
        self.addCleanup(contestant.close)
        return contestant

    def peers(self, answer: Message) -> Peers:
        peers = Peers(parse_arguments(GPU.split()))
        peers.torch = self.contestant(answer)
        return peers

    def test_a_peer_that_dies_loses_only_one_workload(self) -> None:
        sheaf = self.contestant({"us": 2})
        peers = self.peers({"times": {"torch": 6}, "failures": {"jax": "no plugin"}})
        self.assertEqual(
            measure(task("a", "fatal"), sheaf, peers),
            Row("a", {"sheaf": 2}, {"torch": "its process ended with status 3"}),
        )
        self.assertEqual(
            measure(task("b"), sheaf, peers),
            Row("b", {"sheaf": 2, "torch": 6}, {"jax": "no plugin"}),
        )

    def test_a_contestant_that_hangs_is_killed(self) -> None:
        contestant = self.contestant({"us": 2})
        contestant.start()
        contestant.patience = 0.01
        self.assertEqual(contestant.ask("endless"), {"error": "its process ended with status -9"})
        contestant.patience = 600
        self.assertEqual(contestant.ask("a"), {"us": 2})

    def test_a_peer_starts_afresh_after_its_last_answer(self) -> None:
        peers = self.peers({"times": {"torch": "COUNT"}, "last": True})
        self.assertEqual([peers.ask(task(name))[0]["times"]["torch"] for name in "ab"], [1, 1])

    def test_a_prepared_workload_shares_the_times_of_the_plain_one(self) -> None:
        peers = self.peers({"times": {"torch": "COUNT"}})
        tasks = task("a"), task("a/prepared", prepared=True), task("b/prepared", prepared=True)
        self.assertEqual([peers.ask(t)[0]["times"]["torch"] for t in tasks], [1, 1, 2])

    def test_columns(self) -> None:
        job, scatter = task("a", "moe", "jobs"), task("a", "scatter_add")
        on_gpu = ["torch", "torch_deterministic", "jax", "torch_compiled"]
        self.assertEqual(job.columns(on_cpu=True), ["torch", "torch_compiled", "ggml"])
        self.assertEqual(job.columns(on_cpu=False), on_gpu)
        self.assertEqual(scatter.columns(on_cpu=False), on_gpu)
        self.assertEqual(task("a").columns(on_cpu=False), ["torch", "jax", "torch_compiled"])


class SearchTest(unittest.TestCase):
    def test_each_step_keeps_its_fastest_spelling(self) -> None:
        asked = []

        def timing(choice: tuple[float, ...], best: float) -> float:
            asked.append((choice, best))
            return sum(choice)

        search = Search(timing)
        self.assertEqual(search.descend((5, 7), math.inf, [[5, 2, math.inf], [7, 9, 4]]), (2, 4))
        self.assertEqual(search.best(), (2, 4))
        self.assertEqual([best for _, best in asked], [math.inf, 12, 9, 9, 9])

    def test_a_change_that_loses_to_the_start_is_timed_but_not_kept(self) -> None:
        search: Search[float] = Search(lambda choice, _: sum(choice))
        self.assertEqual(search.descend((1, 5), 6, [[3], [2]]), (1, 2))
        self.assertEqual(search.times, {(3, 5): 8, (1, 2): 3})

    def test_a_failure_is_never_the_best(self) -> None:
        search: Search[str] = Search(lambda *_: math.inf)
        search.cost(("broken",))
        self.assertIsNone(search.best())

"""Tests of the comparison that need no peer. From this folder: python3 -m unittest"""

import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

import report
from compare import Contestant, measure
from results import Results, Row

ECHO = """
import sys
print("{}", flush=True)
for line in sys.stdin:
    if "fatal" in line:
        sys.exit(3)
    print(sys.argv[1], flush=True)
"""


def example() -> Results:
    rows = [
        Row("a/win", {"sheaf": 100, "torch": 900, "numpy": 800, "go_loop": 50}, copy_share=0.5),
        Row("a/loss", {"sheaf": 2000, "torch": 1000}, {"numpy": "MemoryError"}),
        Row("a/wrong", {"torch": 5}, {"sheaf": "wrong result"}),
        Row("a/small", {"sheaf": 0.1, "torch": 10}),
        Row("upload/size/4MiB", {"sheaf": 1, "torch": 7}),
    ]
    return Results("cpu:avx2", "A & B", 2, 30, "2026-01-02", {"Sheaf": "v1"}, rows)


class ReportTest(unittest.TestCase):
    def test_summary_takes_the_fastest_peer_on_large_workloads(self) -> None:
        line = "| The fastest peer | 2 | **2.00** | 0.50 (a/loss) | 1 |"
        self.assertIn(line, report.headline(example()))

    def test_table_shows_losses_and_failures(self) -> None:
        table = report.markdown(example())
        self.assertIn("| a/win | **8.00** | 100 | 900 | 800 | 50.0 | 50% |", table)
        self.assertIn("| a/loss | **0.50** | 2,000 | 1,000 | failed |  |  |", table)
        self.assertIn("- Sheaf failed at a/wrong: wrong result", table)

    def test_files(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "cpu.json")
            report.write(example(), path)
            self.assertEqual(Results.load(path), example())
            words = list(ElementTree.parse(path.with_suffix(".svg")).getroot().itertext())
        self.assertIn("A & B, 2 threads: geometric mean 2.00× over 2 workloads", words)
        self.assertLessEqual({"8.00", "0.50", "failed"}, set(words))

    def test_publishing_replaces_only_its_section(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            page = Path(folder, "page.md")
            page.write_text("head\n<!-- gpu -->\nstale\n<!-- /gpu -->\ntail\n", encoding="utf-8")
            report.publish(example(), page, "gpu")
            self.assertTrue(Path(folder, "results", "gpu.svg").exists())
            with self.assertRaisesRegex(SystemExit, "lacks the lines <!-- npu -->"):
                report.publish(example(), page, "npu")
            text = page.read_text(encoding="utf-8")
        self.assertRegex(text, r"(?s)^head\n<!-- gpu -->\n.*a/win.*<!-- /gpu -->\ntail\n$")
        self.assertNotIn("stale", text)


class TurnsTest(unittest.TestCase):
    def contestant(self, column: str, answer: str) -> Contestant:
        contestant = Contestant(column, [sys.executable, "-c", ECHO, answer], {})
        self.addCleanup(contestant.stop)
        return contestant

    def test_a_peer_that_dies_loses_only_one_workload(self) -> None:
        sheaf = self.contestant("sheaf", '{"us": 2}')
        peers = [self.contestant("torch", '{"torch": 6, "jax": "no plugin"}')]
        self.assertEqual(
            measure({"name": "a", "op": "fatal"}, sheaf, peers),
            Row("a", {"sheaf": 2}, {"torch": "its process ended with status 3"}),
        )
        self.assertEqual(
            measure({"name": "b"}, sheaf, peers),
            Row("b", {"sheaf": 2, "torch": 6}, {"jax": "no plugin"}),
        )

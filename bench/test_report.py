"""Tests of the tables, the chart and their publishing."""

import shutil
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

import publish
import report
from results import Results, Row


def example() -> Results:
    rows = [
        Row("a/win", {"sheaf": 100, "torch": 900, "numpy": 800, "go_loop": 50}, copy_share=0.5),
        Row("a/loss", {"sheaf": 2000, "torch": 1000}, {"numpy": "MemoryError"}),
        Row("a/wrong", {"torch": 5}, {"sheaf": "wrong result"}),
        Row("a/small", {"sheaf": 0.1, "torch": 10}, group="other"),
        Row("b/job", {"sheaf": 2, "torch_compiled": 6, "torch_deterministic": 5}, group="jobs"),
    ]
    return Results("cpu:avx2", "A & B", 2, 30, "2026-01-02", {"Sheaf": "v1"}, rows)


class ReportTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def test_each_set_is_summed_up_against_the_fastest_peer(self) -> None:
        self.assertEqual(
            report.headline(example()).splitlines()[2:],
            [
                "| Large calls | 2 of 3 | **2.00** | 0.50 (a/loss) | 1 |  |",
                "| Whole jobs | 1 | **3.00** | 3.00 (b/job) | 0 | 2.50 on 1 |",
            ],
        )

    def test_table_shows_losses_and_failures(self) -> None:
        page = report.markdown(example(), "chart.svg")
        self.assertIn("| a/win | **8.00** | 100 | 900 | 800 | 50.0 | 50% |", page)
        self.assertIn("| a/loss | **0.50** | 2,000 | 1,000 | failed |  |  |", page)
        self.assertIn("- Sheaf at a/wrong: wrong result", page)

    def test_files(self) -> None:
        path = self.folder / "cpu.json"
        report.write(example(), path)
        self.assertEqual(Results.load(path), example())
        words = set(ElementTree.parse(path.with_suffix(".svg")).getroot().itertext())
        self.assertLessEqual({"A & B, 2 threads", "Whole jobs: geometric mean 3.00×"}, words)
        self.assertLessEqual({"8.00", "0.50", "failed"}, words)

    def test_publishing_replaces_only_what_is_marked(self) -> None:
        (self.folder / "docs" / "results").mkdir(parents=True)
        readme, page = self.folder / "README.md", self.folder / "docs" / "performance.md"
        for path in readme, page:
            path.write_text("head\n<!-- speed -->\nstale\n<!-- /speed -->\ntail\n", "utf-8")
        publish.publish(self.folder, {"gpu": example()})
        publish.publish(self.folder, {"two-cores": example()})
        row = "| A & B, 2 threads | **2.00** (0.50) | **3.00** (3.00) |\n"
        self.assertIn(2 * row, readme.read_text("utf-8"))
        pattern = r"(?s)^head\n<!-- speed -->\n\n### Two cores.*Sheaf v1.*### GPU.*-->\ntail\n$"
        self.assertRegex(page.read_text("utf-8"), pattern)
        readme.write_text("head\n", "utf-8")
        with self.assertRaisesRegex(SystemExit, "lacks the lines <!-- speed -->"):
            publish.publish(self.folder, {})

    def test_only_parts_of_one_comparison_are_merged(self) -> None:
        first, second, other = example(), example(), example()
        first.rows, second.rows = first.rows[:2], second.rows[2:]
        self.assertEqual(publish.merge([first, second]), example())
        with self.assertRaisesRegex(SystemExit, "more than one run has a/small, a/wrong, b/job"):
            publish.merge([example(), second])
        other.versions["Sheaf"] = "v2"
        with self.assertRaisesRegex(SystemExit, "differ"):
            publish.merge([second, other])

    def test_the_docs_quote_the_stored_results(self) -> None:
        shutil.copytree(publish.ROOT / "docs", self.folder / "docs")
        shutil.copy(publish.ROOT / "README.md", self.folder)
        publish.publish(self.folder, {})
        for path in self.folder.rglob("*.md"):
            name = path.relative_to(self.folder)
            self.assertEqual((publish.ROOT / name).read_bytes(), path.read_bytes(), name)

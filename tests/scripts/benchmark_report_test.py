"""Runs scripts/benchmark-report as a user would, on results written here."""

import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

SCRIPT = Path(__file__).resolve().parents[2] / "scripts" / "benchmark-report"
SVG = "{http://www.w3.org/2000/svg}"


def race(name: str, fused_us: float, eager_us: float, **more: Any) -> dict[str, Any]:
    counts = {"fused_launches": 2, "eager_launches": 1200, "fused_bytes": 3 * 2**10, "eager_bytes": 15 * 2**20}
    return {"name": name, "run_type": "iteration", "fused_us": fused_us, "eager_us": eager_us, **counts, **more}


class BenchmarkReport(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.results = Path(folder.name) / "results.json"
        self.chart = Path(folder.name) / "images" / "chart.svg"

    def run_script(self) -> "subprocess.CompletedProcess[str]":
        command = [sys.executable, str(SCRIPT), str(self.results), "--chart", str(self.chart)]
        return subprocess.run(command, capture_output=True, encoding="utf-8", check=False)

    def report(self, *runs: dict[str, Any]) -> "subprocess.CompletedProcess[str]":
        self.results.write_text(json.dumps({"context": {"weft_isa": "avx2", "weft_threads": "2"}, "benchmarks": runs}))
        return self.run_script()

    def bar_widths(self, style: str) -> list[float]:
        bars = ElementTree.parse(self.chart).iter(f"{SVG}rect")
        return [float(bar.attrib["width"]) for bar in bars if bar.attrib["class"] == style]

    def assert_refused(self, outcome: "subprocess.CompletedProcess[str]", message: str) -> None:
        self.assertEqual(outcome.returncode, 1)
        self.assertIn(message, outcome.stderr)
        self.assertNotIn("Traceback", outcome.stderr)
        self.assertFalse(self.chart.exists())

    def test_the_table_has_a_row_for_each_race(self) -> None:
        table = self.report(race("a", 250, 1000, label="Steps: MLP"), race("b/real_time", 2, 3), {"name": "matmul"})
        self.assertIn("AVX2, 2 threads", table.stdout)
        self.assertIn("| Steps | Fused | Eager |", table.stdout)
        self.assertIn("| MLP | 250 µs | 1.00 ms | 4.0 | 2 | 1,200 | 3.00 KiB | 15.0 MiB |", table.stdout)
        self.assertIn("| b | 2.00 µs | 3.00 µs | 1.5 |", table.stdout)
        self.assertNotIn("matmul", table.stdout)

    def test_bars_are_in_proportion_and_a_loss_stands_out(self) -> None:
        labelled = (race(name, 10, eager, label=f"G: {name}") for name, eager in [("a", 80), ("b", 20), ("c", 5)])
        self.report(*labelled, race("unlabelled", 1, 100))
        first, second = self.bar_widths("faster")
        (slower,) = self.bar_widths("slower")
        self.assertAlmostEqual(first / second, 4, places=1)
        self.assertAlmostEqual(second / slower, 4, places=1)

    def test_repetitions_give_their_median(self) -> None:
        runs = [race("a", fused, 60) for fused in (10, 20, 900)]
        table = self.report(*runs, race("a_stddev", 1, 1, run_type="aggregate")).stdout
        self.assertIn("| a | 20.0 µs | 60.0 µs | 3.0 |", table)
        self.assertNotIn("stddev", table)

    def test_names_stay_text(self) -> None:
        name = 'step<Mlp> & "x" | y'
        self.assertIn(r'"x" \| y', self.report(race(name, 1, 2)).stdout)
        self.assertIn(name, [element.text for element in ElementTree.parse(self.chart).iter(f"{SVG}text")])

    def test_a_failed_benchmark_is_named_and_left_out(self) -> None:
        outcome = self.report(race("a", 1, 2), race("broken", 1, 2, error_occurred=True, error_message="no memory"))
        self.assertIn("broken failed: no memory", outcome.stderr)
        self.assertNotIn("broken", outcome.stdout)

    def test_bad_input_is_refused(self) -> None:
        self.assert_refused(self.run_script(), "No such file")
        self.assert_refused(self.report({"name": "matmul"}), "no benchmark in it races")
        self.assert_refused(self.report(race("a", 0, 1)), "a has a fused time of 0")
        for contents in ["", '{"benchmarks": [', "[]", "{}"]:
            self.results.write_text(contents)
            self.assert_refused(self.run_script(), "is not the JSON of weft_benchmarks")


if __name__ == "__main__":
    unittest.main()

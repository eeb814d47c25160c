#!/usr/bin/env python3
"""Uses the graph page as a person would.

    page_test.py MAKE_PAGES [unittest's arguments]

With WEFT_TEST_SCREENSHOTS=FOLDER, it leaves there a picture of the page as each test ends.
"""

import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from browser import Browser, find_chromium

SKIPPED = 77
Rectangle = dict[str, float]


def is_within(inner: Rectangle, outer: Rectangle) -> bool:
    return all(
        outer[low] <= inner[low] and inner[high] <= outer[high] for low, high in [("x", "right"), ("y", "bottom")]
    )


def overlap(a: Rectangle, b: Rectangle) -> bool:
    return a["x"] < b["right"] and b["x"] < a["right"] and a["y"] < b["bottom"] and b["y"] < a["bottom"]


class PageTest(unittest.TestCase):
    browser: Browser
    folder: Path

    def open(self, name: str) -> None:
        self.browser.open(self.folder / f"{name}.html")

    def tearDown(self) -> None:
        if folder := os.environ.get("WEFT_TEST_SCREENSHOTS"):
            self.browser.screenshot(Path(folder) / f"{self.id().split('.')[-1]}.png")
        self.assertEqual(self.browser.errors(), [])

    def panel(self) -> str:
        return self.browser.texts("#panel")[0].replace("\N{NO-BREAK SPACE}", " ")

    def search(self, query: str) -> None:
        self.browser.press("/")
        self.browser.type(query)

    def assert_tidy(self) -> None:
        """Each op is in a box, and nothing lies on anything else."""
        boxes = self.browser.rectangles(".box .frame")
        items = self.browser.rectangles(".item .face")
        for item in items:
            self.assertEqual(sum(is_within(item, box) for box in boxes), 1)
        for group in (boxes, items):
            self.assertEqual([pair for pair in itertools.combinations(group, 2) if overlap(*pair)], [])

    def assert_selection_shows(self, text: str) -> None:
        [window] = self.browser.rectangles("#graph")
        selected = self.browser.rectangles(".item.selected", text)
        self.assertTrue(any(is_within(item, window) and item["height"] > 20 for item in selected), selected)

    def test_kernels_are_boxes_round_their_ops(self) -> None:
        self.open("sample")
        for kernel, ops in [("Launch 0", ["split", "cat"]), ("Launch 1", ["mul(·, 0.5)", "sub"])]:
            [box] = self.browser.rectangles(".box", kernel)
            for op in ops:
                self.assertTrue(is_within(self.browser.rectangles(".item", op)[0], box), op)
        self.assertCountEqual(self.browser.texts(".edge text"), ["[:, 0:2]", "[:, 2:6]", "[:, 0:4]", "[:, 4:6]"])
        self.assertEqual(self.browser.texts(".box .reason"), ["It needs a sum over all rows."])
        self.assertEqual(self.browser.texts(".box .phase"), ["backward", "update"])
        self.assertEqual(self.browser.texts(".item.elsewhere.stored .origin"), ["from launch 0"])
        self.assertIn("s0 ≤ 8", self.panel())
        self.assert_tidy()

    def test_it_loads_nothing_but_itself(self) -> None:
        self.open("sample")
        self.assertEqual(self.browser.requests(), [(self.folder / "sample.html").resolve().as_uri()])

    def test_the_browser_knows_every_style(self) -> None:
        self.open("sample")
        sheets = re.sub(r"/\*.*?\*/", "", "".join(self.browser.texts("style")))
        declarations = re.findall(r"([\w-]+: [^;{}]+?)(?: !important)?;", sheets)
        self.assertGreater(len(declarations), 100)
        self.assertEqual(self.browser.evaluate(f"{json.dumps(declarations)}.filter(each => !CSS.supports(each))"), [])
        self.assertLessEqual(set(re.findall(r"var\((--[\w-]+)", sheets)), set(re.findall(r"(--[\w-]+):", sheets)))

    def test_a_click_on_a_kernel_shows_its_bytes_time_reason_and_code(self) -> None:
        self.open("sample")
        self.browser.click(".box .title", "Launch 1")
        for text in ["It needs a sum over all rows.", "Every row adds to it.", "120 B", "not timed"]:
            self.assertIn(text, self.panel())
        self.browser.click(".box .title", "Launch 0")
        for text in ["1.5 KiB", "2.5 µs, over 3 runs", "0.6 GB/s"]:
            self.assertIn(text, self.panel())
        self.browser.click("#panel summary", "Code")
        self.assertEqual(self.browser.texts("#panel details[open] pre"), ["vaddps ymm0, ymm0, [r10]\n"])

    def test_a_click_on_an_op_shows_its_source_and_why_it_is_stored(self) -> None:
        self.open("sample")
        self.browser.click(".item", "reduce_add")
        for text in ["%4 reduce_add", "total", "float32[6]", "model.cpp:42", "Every row adds to it."]:
            self.assertIn(text, self.panel())
        self.browser.click("#panel a", "%3 cat")
        self.assert_selection_shows("cat")
        self.browser.press("Escape")
        self.assertIn("6 ops in 3 kernels and 2 launches", self.panel())

    def test_a_drag_pans_and_the_wheel_zooms_about_the_pointer(self) -> None:
        self.open("sample")
        [start] = self.browser.rectangles(".item", "cat")
        self.browser.drag(start["x"] + 9, start["y"] + 9, 70, -30)
        [moved] = self.browser.rectangles(".item", "cat")
        self.assertAlmostEqual(moved["x"], start["x"] + 70, delta=1)
        self.assertAlmostEqual(moved["y"], start["y"] - 30, delta=1)
        self.assertEqual(self.browser.texts(".selected"), [])

        self.browser.scroll(moved["x"], moved["y"], -200)
        [zoomed] = self.browser.rectangles(".item", "cat")
        self.assertGreater(zoomed["width"], 1.3 * moved["width"])
        self.assertAlmostEqual(zoomed["x"], moved["x"], delta=2)
        self.browser.click("#fit")
        self.assertAlmostEqual(self.browser.rectangles(".item", "cat")[0]["x"], start["x"], delta=1)

    def test_each_tab_shows_its_stage(self) -> None:
        self.open("sample")
        self.browser.click("#tabs button", "Simplified")
        self.assertCountEqual(self.browser.texts(".item .op"), ["input 0", "neg"])
        for tab, text in [
            ("Launches", "Every row adds to it."),
            ("Schedule", "launch 1: 1 thread"),
            ("Code", "%2 = sub.float32 %0, %1"),
            ("Memory", "output, written over input0"),
        ]:
            self.browser.click("#tabs button", tab)
            self.assertIn(text, self.browser.texts("#sheet")[0])
        self.browser.click(".chart rect", "temporary2")
        self.assert_selection_shows("reduce_add")

    def test_search_marks_its_matches_and_steps_through_them(self) -> None:
        self.open("sample")
        self.search("SPLIT s0")
        self.assertIn("2 matches", self.panel())
        self.assertEqual(self.browser.texts(".match .op"), ["split", "split"])
        for heading in ["%1 split_with_sizes", "%2 split_with_sizes", "%1 split_with_sizes"]:
            self.browser.press("Enter")
            self.assertEqual(self.browser.texts("#panel h2"), [heading])
        self.browser.type(" conv")
        self.assertIn("0 matches", self.panel())

    def test_names_stay_text(self) -> None:
        name = (self.folder / "awkward.name").read_text(encoding="utf-8")
        self.open("awkward")
        self.assertEqual(self.browser.texts("#title"), [name])
        self.search("<img src=x")
        self.assertIn("8 matches", self.panel())
        for _ in range(8):
            self.browser.press("Enter")
            self.assertEqual(self.browser.texts("#panel dd")[0], name)
            self.assertEqual(self.browser.texts("#planted"), [])
        for tab in self.browser.texts("#tabs button"):
            self.browser.click("#tabs button", tab)
            self.assertEqual(self.browser.texts("#planted"), [])

    def test_the_index_links_to_each_plan(self) -> None:
        self.open("index")
        self.assertIn("<img src=x id=planted>", self.browser.texts("table")[0])
        self.assertEqual(self.browser.texts("#planted"), [])
        self.assertEqual(self.browser.evaluate("document.querySelector('a').getAttribute('href')"), "awkward.html")

    def test_an_empty_graph_opens(self) -> None:
        self.open("empty")
        for tab in self.browser.texts("#tabs button"):
            self.browser.click("#tabs button", tab)
        self.assertIn("0 ops in 0 kernels and 0 launches", self.panel())

    def test_an_lstm_opens_folded(self) -> None:
        self.open("lstm")
        ops = self.browser.texts(".item:not(.elsewhere) .op")
        self.assertLess(len(ops), 90)
        self.assertEqual(ops.count("sigmoid ×28"), 3)
        self.assertIn("backward", self.browser.texts(".box .phase"))
        self.assertIn("to the next", self.browser.texts(".edge.carried text"))
        self.assert_tidy()

    def test_a_block_unfolds_and_folds_again(self) -> None:
        self.open("lstm")
        folded = self.browser.texts(".item .op")
        self.browser.click(".item", "sigmoid ×28", times=2)
        self.assert_selection_shows("sigmoid")
        self.assertNotIn("sigmoid ×28", self.browser.texts(".item .op"))
        self.browser.click("#panel button", "Fold")
        self.assertEqual(self.browser.texts(".item .op"), folded)

    def test_search_finds_what_is_folded_or_hidden(self) -> None:
        self.open("lstm")
        self.search("permute")
        self.assertEqual(self.browser.rectangles(".item", "permute"), [])
        self.browser.press("Enter")
        self.assert_selection_shows("permute")

    def test_experts_fold_though_their_sizes_differ(self) -> None:
        self.open("mixture")
        self.assertIn("matmul ×8", self.browser.texts(".item .op"))
        self.assertIn("Sizes known only at run time", self.panel())
        self.assert_tidy()
        self.browser.click("#fold")
        self.assertNotIn("matmul ×8", self.browser.texts(".item .op"))
        self.assert_tidy()

    def test_checks_show_only_when_asked_for(self) -> None:
        self.open("mixture")
        self.assertNotIn("ne(·, 256)", self.browser.texts(".item .op"))
        self.browser.click("#all")
        self.assertIn("ne(·, 256)", self.browser.texts(".item .op"))
        self.assert_tidy()

    def test_kernels_that_repeat_share_a_box(self) -> None:
        self.open("centring")
        self.assertLessEqual(len(self.browser.texts(".box")), 4)
        self.assertIn("tanh ×50", self.browser.texts(".item .op"))
        self.browser.click("#fold")
        self.assertGreaterEqual(len(self.browser.texts(".box")), 50)

    def test_ten_thousand_nodes_are_drawn_as_they_come_into_view(self) -> None:
        self.open("tangled")
        self.assertIn("10,000 ops", self.panel())
        if self.browser.evaluate("document.getElementById('fold').checked"):
            self.browser.click("#fold")
        self.browser.click("#fit")
        self.assertLess(len(self.browser.texts("#drawing *")), 100)
        self.search("end")
        self.browser.press("Enter")
        self.assert_selection_shows("end")
        self.assertLess(len(self.browser.texts(".item")), 500)


def main() -> int:
    chromium = find_chromium()
    if chromium is None:
        print("Chromium is not installed")
        return SKIPPED
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        PageTest.folder = Path(folder)
        subprocess.run([sys.argv[1], folder], check=True)
        PageTest.browser = Browser(chromium, PageTest.folder / "profile")
        try:
            result = unittest.main(argv=[sys.argv[0], *sys.argv[2:]], exit=False).result
        finally:
            PageTest.browser.close()
    return 0 if result.wasSuccessful() else 1


if __name__ == "__main__":
    sys.exit(main())

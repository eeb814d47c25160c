#!/usr/bin/env python3
"""The distributed examples give the same losses on any number of ranks: examples_test.py EXAMPLES_FOLDER"""

import math
import random
import re
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

LAUNCH = Path(__file__).resolve().parent / "launch.sh"


def run(ranks: int, example: str, *flags: str) -> str:
    command = [str(LAUNCH), str(ranks), str(Path(sys.argv[1], example)), *flags]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def losses(output: str) -> list[float]:
    return [float(number) for number in re.findall(r"  loss (\S+)", output)]


def expect_same(got: list[float], wanted: list[float]) -> None:
    assert wanted and all(math.isclose(a, b, rel_tol=2e-3, abs_tol=2e-6) for a, b in zip(got, wanted, strict=True))


def write_images(folder: Path, prefix: str, count: int) -> None:
    """Four classes, each a faint vertical band in noise."""
    noise = random.Random(count)
    pixels = bytes(
        noise.randrange(200) + 30 * (pixel % 28 // 7 == image % 4) for image in range(count) for pixel in range(784)
    )
    (folder / f"{prefix}-images-idx3-ubyte").write_bytes(struct.pack(">4I", 0x803, count, 28, 28) + pixels)
    labels = bytes(image % 4 for image in range(count))
    (folder / f"{prefix}-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 0x801, count) + labels)


def check_stencil() -> None:
    alone, together = (run(ranks, "sharded_stencil", "--side", "31", "--steps", "200") for ranks in (1, 4))
    expect_same(losses(together), losses(alone))
    assert "off by at most 0.00" in together, together


def check_classifier() -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_images(Path(folder), "train", 64)
        write_images(Path(folder), "t10k", 8)
        flags = ["--data", folder, "--batch-size", "16"]
        alone = losses(run(1, "fashion_parallel", *flags, "--epochs", "4"))
        assert alone[-1] < alone[0], alone
        flags += ["--checkpoint", f"{folder}/run"]
        begun = run(2, "fashion_parallel", *flags, "--epochs", "2")
        expect_same(losses(begun + run(4, "fashion_parallel", *flags, "--epochs", "4")), alone)


if __name__ == "__main__":
    check_stencil()
    check_classifier()

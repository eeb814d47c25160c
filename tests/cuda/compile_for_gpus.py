#!/usr/bin/env python3
"""Compiles the kernels that the mock driver has kept with the real NVRTC, for three generations of GPU.

It takes a seeded sample of them, unless WEFT_TEST_CUDA_EVERY is 1 or spills are looked for. Compiling them all is slow,
so that mode remembers in ~/.cache/weft which have passed. Exits with 77 if there is no NVRTC.
"""

import argparse
import ctypes
import hashlib
import math
import os
import random
import re
import signal
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ARCHITECTURES = ("sm_75", "sm_90", "sm_100")
KERNELS_IN_BATCH = 24
KERNELS_IN_SAMPLE = 100
KERNEL_OPENING = "namespace for_"
MOST_SECONDS_FOR_BATCH = 300
SKIPPED = 77


@dataclass(frozen=True)
class Batch:
    options: str
    source: str
    prelude: str
    kernels: list[str]

    @property
    def architectures(self) -> tuple[str, ...]:
        """Fused attention is offered only from sm_80 on."""
        return ("sm_80", *ARCHITECTURES[1:]) if "mma.sync" in self.prelude else ARCHITECTURES


class Passes:
    """The kernels that have compiled with this NVRTC, by their digests."""

    def __init__(self, nvrtc: ctypes.CDLL) -> None:
        major, minor = ctypes.c_int(), ctypes.c_int()
        nvrtc.nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
        folder = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "weft"
        folder.mkdir(parents=True, exist_ok=True)
        self.file = folder / "-".join(["nvrtc-passes", f"{major.value}.{minor.value}", *ARCHITECTURES])
        self.file.touch()

    @staticmethod
    def digest_of(prelude: str, kernel: str) -> str:
        return hashlib.sha256((prelude + kernel).encode()).hexdigest()

    def untried(self, kernels: dict[str, set[str]]) -> dict[str, set[str]]:
        known = set(self.file.read_text().split())
        return {
            prelude: {text for text in texts if self.digest_of(prelude, text) not in known}
            for prelude, texts in kernels.items()
        }

    def add(self, batch: Batch) -> None:
        with self.file.open("a") as file:
            file.writelines(self.digest_of(batch.prelude, text) + "\n" for text in batch.kernels)


def load_nvrtc() -> ctypes.CDLL | None:
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "lib64")
    for name in ("libnvrtc.so.13", "libnvrtc.so.12"):
        for path in (name, str(toolkit / name)):
            try:
                return ctypes.CDLL(path)
            except OSError:
                continue
    return None


def kernels_by_prelude(folder: Path) -> dict[str, set[str]]:
    """A program is a line of options, the hand-written files that it needs, and then its kernels."""
    found: dict[str, set[str]] = {}
    for file in folder.glob("*.cu"):
        prelude, *kernels = file.read_text().split(KERNEL_OPENING)
        found.setdefault(prelude, set()).update(kernels)
    seen: set[str] = set()
    for prelude in sorted(found, key=len):
        found[prelude] -= seen
        seen |= found[prelude]
    return found


def sample_of(kernels: dict[str, set[str]]) -> dict[str, set[str]]:
    """Each set of hand-written files keeps at least one kernel."""
    share = KERNELS_IN_SAMPLE / max(KERNELS_IN_SAMPLE, sum(len(texts) for texts in kernels.values()))
    draws = random.Random(1)
    return {
        prelude: set(draws.sample(sorted(texts), math.ceil(share * len(texts))))
        for prelude, texts in sorted(kernels.items())
    }


def batches_of(kernels: dict[str, set[str]]) -> Iterator[Batch]:
    for prelude, texts in kernels.items():
        options, files = prelude.removeprefix("//").split("\n", 1)
        ordered = sorted(texts)
        for first in range(0, len(ordered), KERNELS_IN_BATCH):
            chosen = ordered[first : first + KERNELS_IN_BATCH]
            yield Batch(options, KERNEL_OPENING.join([files, *chosen]), prelude, chosen)


def compile_batch(nvrtc: ctypes.CDLL, batch: Batch, architecture: str) -> tuple[bool, str]:
    """Whether it compiled, and the log. NVRTC has been known to hang, so this ends the process if it does."""
    signal.alarm(MOST_SECONDS_FOR_BATCH)
    words = [f"--gpu-architecture={architecture}", "--ptxas-options=-v", *batch.options.split()]
    options = (ctypes.c_char_p * len(words))(*(word.encode() for word in words))
    program = ctypes.c_void_p()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), batch.source.encode(), b"weft.cu", 0, None, None)
    status = nvrtc.nvrtcCompileProgram(program, len(words), options)
    size = ctypes.c_size_t()
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    log = ctypes.create_string_buffer(size.value + 1)
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    return status == 0, log.value.decode()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--no-spills", action="store_true", help="fail if a kernel spills a register")
    arguments = parser.parse_args()
    # The driver's own cache would hide ptxas's report.
    os.environ["CUDA_CACHE_DISABLE"] = "1"
    nvrtc = load_nvrtc()
    if nvrtc is None:
        print("there is no NVRTC")
        return SKIPPED

    kernels = kernels_by_prelude(arguments.folder)
    if not any(kernels.values()):
        print(f"there are no kernels in {arguments.folder}")
        return 1
    passes = None
    if not arguments.no_spills and os.environ.get("WEFT_TEST_CUDA_EVERY") == "1":
        passes = Passes(nvrtc)
        kernels = passes.untried(kernels)
    elif not arguments.no_spills:
        kernels = sample_of(kernels)
    count = sum(len(texts) for texts in kernels.values())
    batches = list(batches_of(kernels))
    problems: list[str] = []
    spills: list[str] = []
    registers: list[int] = []
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = pool.map(lambda batch: [compile_batch(nvrtc, batch, each) for each in batch.architectures], batches)
        for batch, outcomes in zip(batches, results):
            known_problems = len(problems)
            for architecture, (is_compiled, log) in zip(batch.architectures, outcomes):
                used = re.findall(r"Used (\d+) registers", log)
                if not is_compiled or len(used) != len(batch.kernels):
                    problems.append(f"{architecture}: ptxas reported on {len(used)} of {len(batch.kernels)}:\n{log}")
                registers += map(int, used)
                for name, stores in re.findall(r"Function properties for (\w+)\n.*?(\d+) bytes spill stores", log):
                    if int(stores) > 0:
                        spills.append(f"{architecture}: {name} spills {stores} bytes")
            if passes and len(problems) == known_problems:
                passes.add(batch)

    print(*problems, *spills, sep="\n")
    print(f"{count} kernels for {', '.join(ARCHITECTURES)}; at most {max(registers, default=0)} registers")
    return 1 if problems or (spills and arguments.no_spills) else 0


if __name__ == "__main__":
    sys.exit(main())

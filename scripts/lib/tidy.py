#!/usr/bin/env python3
"""Runs clang-tidy on sources, from the project's root: tidy.py BUILD_FOLDER PLUGIN JOBS FILE...

Parsing headers takes most of the time, so a target's sources in one folder are checked as one text, as they are built.
A source that has a finding there is checked again alone, so a report is always of the real file.
A pass is remembered, by a hash of the source, the project's headers that it includes, its flags and the linter's setup.
"""

import bisect
import hashlib
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TIDY = "clang-tidy-19"
# Sources repeat each other's includes. repeats_an_include() stands in for this check.
AS_ONE_TEXT = ["--checks=-readability-duplicate-include"]


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def read_commands(build: str) -> dict[Path, str]:
    """They lack the root, so that a clone in another folder finds the same passes."""
    entries = json.loads(Path(build, "compile_commands.json").read_text())
    return {Path(entry["file"]): entry["command"].replace(str(Path.cwd()), "") for entry in entries}


class Passes:
    def __init__(self, commands: dict[Path, str]) -> None:
        self.folder = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "weft" / "tidy-passes"
        self.folder.mkdir(parents=True, exist_ok=True)
        settings = output_of("git", "ls-files", "*.clang-tidy", "scripts/lib/tidy_plugin").splitlines()
        self.setup = output_of(TIDY, "--version").encode() + b"".join(Path(name).read_bytes() for name in settings)
        self.commands = commands

    def mark_of(self, source: Path) -> Path:
        digest = hashlib.sha256(self.setup + self.commands.get(source.resolve(), "").encode())
        for file in sorted(files_behind(source)):
            digest.update(bytes(file) + file.read_bytes())
        return self.folder / digest.hexdigest()


def includes_of(file: Path) -> list[str]:
    return re.findall(r'^#include [<"](.+?)[>"]', file.read_text(), re.MULTILINE)


def files_behind(source: Path) -> set[Path]:
    found = {source}
    unread = [source]
    while unread:
        file = unread.pop()
        for name, folder in itertools.product(includes_of(file), (Path(), Path("include"), file.parent)):
            if (header := folder / name) not in found and header.is_file():
                found.add(header)
                unread.append(header)
    return found


def repeats_an_include(source: Path) -> bool:
    return any(count > 1 for count in Counter(includes_of(source)).values())


class Linter:
    def __init__(self, build: str, plugin: str) -> None:
        self.command = [TIDY, "-p", build, f"--load={plugin}", "--quiet"]

    def run(self, source: Path, options: list[str]) -> subprocess.CompletedProcess[str]:
        command = [*self.command, *options, str(source)]
        return subprocess.run(command, check=False, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    def suspects(self, sources: list[Path]) -> set[Path]:
        """The text stands in for the first source, and so gets its flags and its .clang-tidy."""
        texts = [source.read_text() + "\n" for source in sources]
        last_lines = list(itertools.accumulate(text.count("\n") for text in texts))
        name = str(sources[0].resolve())
        with tempfile.TemporaryDirectory() as folder:
            joined, overlay = Path(folder, "joined.cpp"), Path(folder, "overlay.json")
            joined.write_text("".join(texts))
            roots = [{"type": "file", "name": name, "external-contents": str(joined)}]
            overlay.write_text(json.dumps({"version": 0, "use-external-names": False, "roots": roots}))
            result = self.run(sources[0], [*AS_ONE_TEXT, f"--vfsoverlay={overlay}"])
        if result.returncode == 0:
            return set()
        # A finding in a header may come from any of them.
        places = re.findall(r"^(\S+?):(\d+):\d+: error: ", result.stdout, re.MULTILINE)
        if not places or any(file != name for file, _ in places):
            return set(sources)
        return {sources[bisect.bisect_left(last_lines, int(line))] for _, line in places}

    def passes_alone(self, source: Path) -> bool:
        result = self.run(source, [])
        if result.returncode != 0:
            print(re.sub(r"^.* generated\.\n", "", result.stdout, flags=re.MULTILINE), end="", flush=True)
        return result.returncode == 0

    def passing(self, batch: list[Path]) -> list[Path]:
        together = [source for source in batch if not repeats_an_include(source)]
        # One source's error can hide another's findings, so the rest are checked again.
        while len(together) > 1 and (suspects := self.suspects(together)):
            together = [source for source in together if source not in suspects]
        passed = together if len(together) > 1 else []
        return passed + [source for source in batch if source not in passed and self.passes_alone(source)]


def batches_of(sources: list[Path], commands: dict[Path, str]) -> list[list[Path]]:
    """A header has no command, and is checked alone."""
    groups = defaultdict(list)
    for source in sorted(sources):
        target = re.search(r"CMakeFiles/(\S+?)\.dir/", commands.get(source.resolve(), ""))
        groups[source.parent, target[1] if target else source.name].append(source)
    # The largest go first, so that the cores finish together.
    return sorted(groups.values(), key=lambda batch: sum(source.stat().st_size for source in batch), reverse=True)


def main() -> int:
    build, plugin, jobs, *names = sys.argv[1:]
    commands = read_commands(build)
    passes = Passes(commands)
    marks = {Path(name): passes.mark_of(Path(name)) for name in names}
    unchecked = [source for source, mark in marks.items() if not mark.exists()]
    linter = Linter(build, plugin)

    def check(batch: list[Path]) -> bool:
        passed = linter.passing(batch)
        for source in passed:
            marks[source].touch()
        return len(passed) == len(batch)

    with ThreadPoolExecutor(int(jobs)) as pool:
        verdicts = list(pool.map(check, batches_of(unchecked, commands)))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())

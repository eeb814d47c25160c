#!/usr/bin/env python3
"""Runs clang-tidy on sources, from the project's root: tidy.py BUILD_FOLDER JOBS FILE...

Most of clang-tidy's time goes on the system's headers, so neighbouring sources are checked as one text. A source that
clashes with its neighbours, or has a finding, is checked again without them, so a report is always of the real file.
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
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TIDY = "clang-tidy-19"
MOST_IN_BATCH = 50
# Only parses, since clang-tidy refuses to run with no check at all.
SYNTAX_ONLY = ["--checks=-*,misc-unused-alias-decls", "--extra-arg=-ferror-limit=0"]
# Sources repeat each other's includes. repeats_an_include() stands in for this check.
AS_ONE_TEXT = ["--checks=-readability-duplicate-include"]


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


class Passes:
    def __init__(self, build: str) -> None:
        self.folder = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "weft" / "tidy-passes"
        self.folder.mkdir(parents=True, exist_ok=True)
        settings = output_of("git", "ls-files", "*.clang-tidy").splitlines()
        self.setup = output_of(TIDY, "--version").encode() + b"".join(Path(name).read_bytes() for name in settings)
        entries = json.loads(Path(build, "compile_commands.json").read_text())
        # Without the root, a clone in another folder finds the same passes.
        self.commands = {Path(entry["file"]): entry["command"].replace(str(Path.cwd()), "") for entry in entries}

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
    def __init__(self, build: str) -> None:
        self.build = build

    def run(self, source: Path, options: list[str]) -> subprocess.CompletedProcess[str]:
        command = [TIDY, "-p", self.build, "--quiet", *options, str(source)]
        return subprocess.run(command, check=False, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    def suspects(self, sources: list[Path], options: list[str]) -> set[Path]:
        """The text stands in for the first source, and so gets its flags and its .clang-tidy."""
        texts = [source.read_text() + "\n" for source in sources]
        last_lines = list(itertools.accumulate(text.count("\n") for text in texts))
        name = str(sources[0].resolve())
        with tempfile.TemporaryDirectory() as folder:
            joined, overlay = Path(folder, "joined.cpp"), Path(folder, "overlay.json")
            joined.write_text("".join(texts))
            roots = [{"type": "file", "name": name, "external-contents": str(joined)}]
            overlay.write_text(json.dumps({"version": 0, "use-external-names": False, "roots": roots}))
            result = self.run(sources[0], [*options, f"--vfsoverlay={overlay}"])
        if result.returncode == 0:
            return set()
        # A finding in a header may come from any of them.
        places = re.findall(r"^(\S+?):(\d+):\d+: error: ", result.stdout, re.MULTILINE)
        if not places or (options != SYNTAX_ONLY and any(file != name for file, _ in places)):
            return set(sources)
        blamed = {sources[bisect.bisect_left(last_lines, int(line))] for file, line in places if file == name}
        return blamed or set(sources[len(sources) // 2 :])

    def passes_alone(self, source: Path) -> bool:
        result = self.run(source, [])
        if result.returncode != 0:
            print(re.sub(r"^.* generated\.\n", "", result.stdout, flags=re.MULTILINE), end="", flush=True)
        return result.returncode == 0

    def passing(self, batch: list[Path]) -> list[Path]:
        passed: list[Path] = []
        alone = [source for source in batch if repeats_an_include(source)]
        waiting = [source for source in batch if source not in alone]
        while waiting:
            together = waiting
            while len(together) > 1 and (clashing := self.suspects(together, SYNTAX_ONLY)):
                together = [source for source in together if source not in clashing] or together[:1]
            waiting = [source for source in waiting if source not in together]
            suspects = self.suspects(together, AS_ONE_TEXT) if len(together) > 1 else set(together)
            passed += [source for source in together if source not in suspects]
            alone += sorted(suspects)
        return passed + [source for source in alone if self.passes_alone(source)]


def batches_of(sources: list[Path]) -> list[list[Path]]:
    """Those of one target have the same flags. Files that lie far apart in it seldom share a local name."""

    def target(source: Path) -> tuple[str, ...]:
        if source.suffix != ".cpp":
            return source.parts
        return source.parts[:2] if source.parts[0] == "tests" else source.parts[:1]

    batches = []
    for _, group in itertools.groupby(sorted(sources, key=lambda source: (target(source), source)), target):
        members = list(group)
        count = -(-len(members) // MOST_IN_BATCH)
        batches += [members[first::count] for first in range(count)]
    # The largest go first, so that the cores finish together.
    return sorted(batches, key=lambda batch: sum(source.stat().st_size for source in batch), reverse=True)


def main() -> int:
    build, jobs, *names = sys.argv[1:]
    passes = Passes(build)
    marks = {Path(name): passes.mark_of(Path(name)) for name in names}
    unchecked = [source for source, mark in marks.items() if not mark.exists()]
    linter = Linter(build)

    def check(batch: list[Path]) -> bool:
        passed = linter.passing(batch)
        for source in passed:
            marks[source].touch()
        return len(passed) == len(batch)

    with ThreadPoolExecutor(int(jobs)) as pool:
        verdicts = list(pool.map(check, batches_of(unchecked)))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())

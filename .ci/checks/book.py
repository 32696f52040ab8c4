"""Follows pages of the manual as a reader would, with the `alfven` command and module at hand.

Usage: book.py PAGE...

Each page gets an empty folder, with links to the checkout's models. CONTRIBUTING.md says what is
done with each kind of block, under "Writing the manual".
"""

import contextlib
import functools
import io
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
FENCE = re.compile(r"(?:`([\w/-]+\.\w+)`:\n\n)?^```([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# Their commands are about files and machines that only the reader has, so all count as `ignore`.
SKETCHES = {
    "docs/command-line.md",
    "docs/from-astaroth.md",
    "docs/performance.md",
    "docs/ranks.md",
    "docs/samples.md",
    "examples/README.md",
}


class Block(NamedTuple):
    line: int
    language: str
    marks: list[str]
    code: str
    file: str | None  # The name with which the text before it ends.


class Failure(Exception):
    """What a reader would have seen."""


def blocks_of(text: str) -> Iterator[Block]:
    for found in FENCE.finditer(text):
        language, *marks = found[2].split() or [""]
        yield Block(text.count("\n", 0, found.start(2)) + 1, language, marks, found[3], found[1])


def shell(script: str, fails: bool = False) -> str:
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        timeout=600,
        check=False,
    )
    if (done.returncode != 0) != fails:
        raise Failure(f"it ends with status {done.returncode}\n{done.stdout}")
    return done.stdout


def python(code: str, names: dict[str, object]) -> str:
    printed = io.StringIO()
    try:
        with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
            exec(code, names)  # noqa: S102 - the manual is ours
    except Exception as error:
        raise Failure(printed.getvalue() + traceback.format_exc()) from error
    return printed.getvalue()


def expect(shown: str, printed: str) -> None:
    """The lines that a page shows come in this order, and `...` in one stands for any text."""
    lines = iter(printed.splitlines())
    for line in filter(None, map(str.strip, shown.splitlines())):
        pattern = ".*".join(map(re.escape, line.split("...")))
        if not any(re.fullmatch(pattern, other.strip()) for other in lines):
            raise Failure(f"the line `{line}` is not in\n{printed}")


def check_model(code: str) -> None:
    Path("block.ac").write_text(code, "utf-8")
    refusal = re.match(r"// error: (.*)", code)
    printed = shell("alfven check block.ac", fails=refusal is not None)
    if refusal:
        expect(f"error...{refusal[1]}...", printed)


@functools.cache
def options_of(command: str) -> list[str]:
    return re.findall(r"--[\w-]+", shell(f"alfven help {command}"))


def check_unrun(block: Block) -> None:
    """Even what cannot run here is well formed, and names only options that exist."""
    if block.language == "python":
        python("compile(code, 'the block', 'exec')", {"code": block.code})
    elif block.language == "sh":
        shell(f"bash -n <<'END OF BLOCK'\n{block.code}END OF BLOCK")
        lines = block.code.replace("\\\n", " ")
        for command, rest in re.findall(
            r"(?:^|[ /])alfven ([a-z]+)([^#|\n]*)", lines, re.MULTILINE
        ):
            for option in re.findall(r" (--[\w-]+)", rest):
                if option not in options_of(command):
                    raise Failure(f"`alfven {command}` has no option {option}")


def follow(page: str) -> tuple[bool, str]:
    """Runs in a process of its own, whose Python blocks share their variables."""
    began, printed = time.monotonic(), ""
    names: dict[str, object] = {"__name__": "__main__"}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for models in ("examples", "benchmarks", "tests"):
            Path(models).symlink_to(ROOT / models)
        for block in blocks_of((ROOT / page).read_text("utf-8")):
            try:
                if "ignore" in block.marks or page in SKETCHES and block.language != "ac":
                    check_unrun(block)
                elif "output" in block.marks:
                    expect(block.code, printed)
                elif block.file:
                    Path(block.file).parent.mkdir(parents=True, exist_ok=True)
                    Path(block.file).write_text(block.code, "utf-8")
                    if block.language == "ac":
                        check_model(block.code)
                elif block.language == "ac":
                    check_model(block.code)
                elif block.language == "sh":
                    printed = shell(block.code, fails="fails" in block.marks)
                elif block.language == "python":
                    printed = python(block.code, names)
            except Failure as failure:
                return False, f"{page}:{block.line}: FAILED: {failure}"
    return True, f"{page}: ok after {time.monotonic() - began:.1f} s"


if __name__ == "__main__":
    os.environ["MPLBACKEND"] = "agg"
    failures = 0
    with multiprocessing.get_context("spawn").Pool(2, maxtasksperchild=1) as pool:
        for has_passed, report in pool.imap(follow, sys.argv[1:]):
            print(report, flush=True)
            failures += not has_passed
    sys.exit(f"{failures} pages failed" if failures else 0)

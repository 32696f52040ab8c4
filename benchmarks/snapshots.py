"""Times the writing and the reading of a snapshot beside `dd`, and measures the memory they take.

The time of each is that of a whole command, less that of the same command without it. Linux only.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

FIELDS = 4
MODEL = f"""
hostdefine STENCIL_ORDER (2)
Field F[{FIELDS}]
Kernel fill() {{ for i in 0:{FIELDS} write(F[i], sqrt(1.0 + i + sum(1.0 * globalVertexIdx))) }}
BoundConds box {{ periodic(BOUNDARY_XYZ) }}
ComputeSteps init(box) {{ fill() }}
ComputeSteps step(box) {{ }}
"""
MIB = 1 << 20


class Cost(NamedTuple):
    seconds: float
    peak_mib: float


def measure(*command: str | Path) -> Cost:
    os.sync()
    began = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        raise SystemExit(f"{command} failed")
    return Cost(time.perf_counter() - began, usage.ru_maxrss / 1024)


def evict(folder: Path) -> None:
    """Makes the next read of the files in a folder come from the disk."""
    for path in folder.iterdir():
        if path.is_file():
            with path.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def one_round(run: list[str | Path], scratch: Path, mebibytes: int) -> dict[str, Cost]:
    out, plain = scratch / "out", scratch / "plain"
    dd = ["dd", "bs=1M", "status=none"]

    def after_a_run(*command: str | Path) -> Cost:
        # A virtual machine gives idle memory back to its host, and is slow to regain it. So every
        # command, `dd` too, starts with what the same run has just freed.
        measure(*run)
        return measure(*command)

    costs = {"idle": after_a_run(*run), "write": after_a_run(*run, "--out", out)}
    costs["dd write"] = after_a_run(
        *dd, "if=/dev/zero", f"of={plain}", f"count={mebibytes}", "conv=fsync"
    )
    evict(out / "latest")
    costs["read"] = after_a_run(*run, "--restart", out)
    evict(scratch)
    costs["dd read"] = after_a_run(*dd, f"if={plain}", "of=/dev/null")
    shutil.rmtree(out)
    plain.unlink()
    return costs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("alfven", help="a release build of the command")
    parser.add_argument("disk", help="a folder on the disk to measure")
    parser.add_argument("--size", type=int, default=320, help="vertices along each axis")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--ranks", default="1")
    arguments = parser.parse_args()
    size: int = arguments.size
    mebibytes = FIELDS * 8 * size**3 // MIB
    with tempfile.TemporaryDirectory(dir=arguments.disk) as folder:
        scratch = Path(folder)
        (scratch / "model.ac").write_text(MODEL)
        (scratch / "run.conf").write_text(f"AC_ngrid = {{{size}, {size}, {size}}}")
        run = [arguments.alfven, "run", scratch, "--steps", "0", "--ranks", arguments.ranks]
        measure(*run)  # Fills the cache of compiled code.
        rounds = [one_round(run, scratch, mebibytes) for _ in range(arguments.rounds)]
    print(f"{mebibytes} MiB, {arguments.rounds} rounds")
    picks: dict[str, Callable[[list[float]], float]] = {"median": statistics.median, "best": min}
    for label, pick in picks.items():
        seconds = {name: pick([one[name].seconds for one in rounds]) for name in rounds[0]}
        for name in ("write", "read"):
            ours, theirs = seconds[name] - seconds["idle"], seconds[f"dd {name}"]
            memory = max(one[name].peak_mib - one["idle"].peak_mib for one in rounds)
            print(
                f"{label:6} {name:5} {mebibytes / ours:5.0f} MiB/s,"
                f" dd {mebibytes / theirs:5.0f} MiB/s:"
                f" {theirs / ours:.0%} of dd, with {memory:.0f} MiB more memory"
            )


if __name__ == "__main__":
    main()

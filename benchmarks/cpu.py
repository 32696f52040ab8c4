"""Times Alfven's CPU back end beside Devito, and over a rising number of threads.

Build the command first with `cargo build --release`. The result is two Markdown tables.
Devito needs over two minutes to set MHD up; `--models heat wave` leaves that out.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Case:
    side: int
    dt: float
    steps: int
    target: float
    """How many times Devito's speed we mean to have."""


CASES = {
    "heat": Case(side=256, dt=1e-5, steps=50, target=1.3),
    "wave": Case(side=256, dt=1e-3, steps=20, target=1.5),
    "mhd": Case(side=128, dt=1e-4, steps=3, target=5.0),
}


def output(command: Sequence[object], variables: Mapping[str, str]) -> str:
    words = [str(word) for word in command]
    print(" ".join(words), file=sys.stderr)
    try:
        done = subprocess.run(
            words, check=False, env={**os.environ, **variables}, capture_output=True, text=True
        )
    except OSError as cause:
        sys.exit(f"cannot run {words[0]}: {cause}")
    if done.returncode != 0:
        sys.exit(f"{words[0]} failed:\n{done.stderr}")
    return done.stdout


def model_options(model: str, threads: int) -> list[object]:
    case = CASES[model]
    grid = f"AC_ngrid={{{case.side},{case.side},{case.side}}}"
    settings = ["--set", grid, "--set", f"dt={case.dt}"]
    return [ROOT / "examples" / model, "--backend", "cpu", "--threads", threads, *settings]


def alfven_ms(alfven: Path, model: str, threads: int) -> float:
    command = [alfven, "bench", *model_options(model, threads), "--steps", CASES[model].steps]
    return float(json.loads(output([*command, "--json"], {}))["ms_per_step"])


def first_step_seconds(alfven: Path, model: str, threads: int) -> float:
    """From the command to the end of one step, with an empty cache."""
    with tempfile.TemporaryDirectory() as cache:
        start = time.perf_counter()
        command = [alfven, "run", *model_options(model, threads), "--steps", 1]
        output(command, {"ALFVEN_CACHE_DIR": cache})
        return time.perf_counter() - start


def devito_ms(python: Path, model: str, threads: int) -> float:
    case = CASES[model]
    command = [python, ROOT / "benchmarks" / "devito_peer.py", model, case.side, case.steps]
    return float(output(command, {"OMP_NUM_THREADS": str(threads)}).split()[-1])


def table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *rows])


def parse_options() -> argparse.Namespace:
    has_affinity = hasattr(os, "sched_getaffinity")
    cores = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--alfven", type=Path, default=ROOT / "target" / "release" / "alfven")
    parser.add_argument("--devito", type=Path, metavar="PYTHON", help="a Python that has Devito")
    parser.add_argument("--models", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--threads", type=int, default=cores, help="default: all cores")
    options = parser.parse_args()
    if options.threads < 1:
        parser.error("--threads must be at least 1")
    return options


def main() -> None:
    options = parse_options()
    threads: int = options.threads
    counts = sorted({threads, *(1 << power for power in range(threads.bit_length()))})
    comparison, scaling = [], []
    for model in options.models:
        case = CASES[model]
        name = f"{model} {case.side}³"
        times = [alfven_ms(options.alfven, model, count) for count in counts]
        scaling.append([name, *(f"{ms:.1f} ({times[0] / ms:.2f}×)" for ms in times)])
        peer = ["not run", ""]
        if options.devito:
            ms = devito_ms(options.devito, model, threads)
            peer = [f"{ms:.1f}", f"{ms / times[-1]:.2f}×"]
        start = first_step_seconds(options.alfven, model, threads)
        comparison.append([name, f"{times[-1]:.1f}", *peer, f"{case.target}×", f"{start:.1f} s"])
    print(f"Milliseconds per step, f64, {threads} threads:\n")
    head = ["model", "Alfven", "Devito", "speed", "target", "first step, empty cache"]
    print(table(head, comparison))
    print("\nAlfven's milliseconds per step, by the number of threads:\n")
    print(table(["model", *map(str, counts)], scaling))


if __name__ == "__main__":
    main()

"""Times Alfven's CPU back end beside Devito, over a rising number of threads, and on several ranks.

Build the command first with `cargo build --release`. The result is Markdown tables.
What is compared takes turns for some rounds, since a shared machine changes its speed by the minute.
Devito needs over two minutes to set MHD up; `--models heat wave` leaves that out.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
Timer = Callable[[], float]
"""Measures the milliseconds per step once more."""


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


def alfven_ms(
    alfven: Path, model: str, threads: int, *more: object, launcher: Sequence[object] = ()
) -> float:
    options = [*model_options(model, threads), "--steps", CASES[model].steps, "--json", *more]
    return float(json.loads(output([*launcher, alfven, "bench", *options], {}))["ms_per_step"])


def first_step_seconds(alfven: Path, model: str, threads: int) -> float:
    """From the command to the end of one step."""
    start = time.perf_counter()
    output([alfven, "run", *model_options(model, threads), "--steps", 1], {})
    return time.perf_counter() - start


@contextmanager
def devito(python: Path, model: str, threads: int) -> Iterator[Timer]:
    case = CASES[model]
    command = [python, ROOT / "benchmarks" / "devito_peer.py", model, case.side, case.steps]
    try:
        peer = subprocess.Popen(
            [str(word) for word in command],
            env={**os.environ, "OMP_NUM_THREADS": str(threads)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
    except OSError as cause:
        sys.exit(f"cannot run {python}: {cause}")

    def answer() -> float:
        assert peer.stdout
        return float(peer.stdout.readline() or sys.exit(f"Devito failed on {model}"))

    def measure() -> float:
        print(file=peer.stdin, flush=True)
        return answer()

    with peer:
        answer()
        yield measure


def take_turns(timers: Sequence[Timer], rounds: int) -> list[Sequence[float]]:
    """Each timer's results."""
    return list(zip(*([timer() for timer in timers] for _ in range(rounds))))


def milliseconds(times: Sequence[float]) -> str:
    return f"{statistics.median(times):.1f}"


def ratio(times: Sequence[float], others: Sequence[float]) -> str:
    """The median over the rounds, and the range."""
    ratios = [time / other for time, other in zip(times, others)]
    return f"{statistics.median(ratios):.2f}× ({min(ratios):.2f} to {max(ratios):.2f})"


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
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--mpirun", action="store_true", help="needs a build with the mpi feature")
    options = parser.parse_args()
    if min(options.threads, options.rounds) < 1:
        parser.error("--threads and --rounds must be at least 1")
    return options


def compare_models(options: argparse.Namespace) -> None:
    threads: int = options.threads
    counts = sorted({threads, *(1 << power for power in range(threads.bit_length()))})
    rows = []
    for model in options.models:
        case = CASES[model]
        timers: list[Timer] = [partial(alfven_ms, options.alfven, model, n) for n in counts]
        with ExitStack() as stack:
            if options.devito:
                timers.append(stack.enter_context(devito(options.devito, model, threads)))
            times = take_turns(timers, options.rounds)
        speed = [ratio(times[-1], times[-2])] if options.devito else ["not run", ""]
        start = f"{first_step_seconds(options.alfven, model, threads):.1f} s"
        name = f"{model} {case.side}³"
        rows.append([name, *map(milliseconds, times), *speed, f"{case.target}×", start])
    ours = [f"{count} thread{'s' * (count > 1)}" for count in counts]
    print("Milliseconds per step, f64:\n")
    print(table(["model", *ours, "Devito", "speed", "target", "first step"], rows))


def compare_ranks(options: argparse.Namespace) -> None:
    count, mhd = options.threads, partial(alfven_ms, options.alfven, "mhd")
    timers: dict[str, Timer] = {
        f"1 rank of {count} threads": partial(mhd, count),
        f"{count} ranks in one process": partial(mhd, 1, "--ranks", count),
    }
    if options.mpirun:
        timers[f"{count} processes"] = partial(mhd, 1, launcher=["mpirun", "-n", count])
    times = take_turns(list(timers.values()), options.rounds)
    rows = [[name, milliseconds(own), ratio(own, times[0])] for name, own in zip(timers, times)]
    print(f"\n{table(['MHD', 'ms per step', 'time'], rows)}")


def main() -> None:
    options = parse_options()
    compare_models(options)
    if "mhd" in options.models and options.threads > 1:
        compare_ranks(options)


if __name__ == "__main__":
    main()

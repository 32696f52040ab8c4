"""Times Alfven's CPU back end on the three benchmarks and the workloads, beside Devito and another build.

Build the command first with `cargo build --release`. The result is Markdown tables.
What is compared takes turns for some rounds, and its fastest round counts, since other work on a shared
machine only adds time. Devito needs over two minutes to set MHD up; `--models` can leave that out.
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
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
Timer = Callable[[], float]
"""Measures the milliseconds per step once more."""


@dataclass(frozen=True)
class Case:
    folder: Path
    grid: Sequence[int]
    steps: int
    settings: Sequence[str] = ()


def example(name: str, side: int, dt: float, steps: int) -> Case:
    return Case(ROOT / "examples" / name, [side] * 3, steps, ["--set", f"dt={dt}"])


WORKLOADS = {
    name: Case(ROOT / "benchmarks" / "workloads" / name, listed["cpu_grid"], 20)
    for listed in json.loads((ROOT / "benchmarks" / "workloads" / "workloads.json").read_text())
    for name in [listed["name"]]
}
WORKLOADS["weno"] = replace(WORKLOADS["weno"], steps=3)
CASES = {
    "heat": example("heat", side=256, dt=1e-5, steps=50),
    "wave": example("wave", side=256, dt=1e-3, steps=20),
    "mhd": example("mhd", side=128, dt=1e-4, steps=3),
    **WORKLOADS,
}
IN_DEVITO = ["heat", "wave", "mhd", "elastic"]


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
    grid = f"AC_ngrid={{{','.join(map(str, case.grid))}}}"
    return [case.folder, "--backend", "cpu", "--threads", threads, "--set", grid, *case.settings]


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
    command = [python, ROOT / "benchmarks" / "devito_peer.py", model, case.grid[0], case.steps]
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
    return f"{min(times):.1f}"


def ratio(times: Sequence[float], others: Sequence[float]) -> str:
    """That of the fastest rounds, and its range within a round."""
    ratios = [time / other for time, other in zip(times, others)]
    return f"{min(times) / min(others):.2f}× ({min(ratios):.2f} to {max(ratios):.2f})"


def table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *rows])


def parse_options() -> argparse.Namespace:
    has_affinity = hasattr(os, "sched_getaffinity")
    cores = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--alfven", type=Path, default=ROOT / "target" / "release" / "alfven")
    parser.add_argument("--baseline", type=Path, metavar="ALFVEN", help="another build to time")
    parser.add_argument("--devito", type=Path, metavar="PYTHON", help="a Python that has Devito")
    parser.add_argument("--models", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--threads", type=int, default=cores, help="default: all cores")
    parser.add_argument("--scaling", action="store_true", help="also time fewer threads, and ranks")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--mpirun", action="store_true", help="needs a build with the mpi feature")
    options = parser.parse_args()
    if min(options.threads, options.rounds) < 1:
        parser.error("--threads and --rounds must be at least 1")
    return options


def compare_models(options: argparse.Namespace) -> None:
    threads: int = options.threads
    powers = range(threads.bit_length() if options.scaling else 0)
    counts = sorted({threads, *(1 << power for power in powers)})
    ours = [f"{count} thread{'s' * (count > 1)}" for count in counts]
    peers = [name for name in ["baseline", "Devito"] if vars(options)[name.lower()]]
    rows, gains = [], []
    for model in options.models:
        timers: dict[str, Timer] = {
            name: partial(alfven_ms, options.alfven, model, n) for name, n in zip(ours, counts)
        }
        if options.baseline:
            timers["baseline"] = partial(alfven_ms, options.baseline, model, threads)
        with ExitStack() as stack:
            if options.devito and model in IN_DEVITO:
                timers["Devito"] = stack.enter_context(devito(options.devito, model, threads))
            times = dict(zip(timers, take_turns(list(timers.values()), options.rounds)))
        own = times[ours[-1]]
        row = [model, " × ".join(map(str, CASES[model].grid))]
        row += [milliseconds(times[name]) for name in ours]
        for peer in map(times.get, peers):
            row += [milliseconds(peer), ratio(peer, own)] if peer else ["", ""]
        rows.append([*row, f"{first_step_seconds(options.alfven, model, threads):.1f} s"])
        if options.baseline and model in WORKLOADS:
            gains.append(min(times["baseline"]) / min(own))
    head = ["model", "grid", *ours, *(cell for peer in peers for cell in [peer, "our speed"])]
    print(f"Milliseconds per step, f64:\n\n{table([*head, 'first step'], rows)}")
    if gains:
        mean = statistics.geometric_mean(gains)
        print(
            f"\nOver {len(gains)} workloads, {mean:.2f} times the baseline's speed (geometric mean)."
        )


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
    if (options.scaling or options.mpirun) and "mhd" in options.models and options.threads > 1:
        compare_ranks(options)


if __name__ == "__main__":
    main()

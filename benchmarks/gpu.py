"""Times Alfven on a GPU beside its peers, and rewrites the GPU figures of docs/performance.md.

usage: gpu.py [ALFVEN]    (default: target/release/alfven, built with --features cuda)

It needs nvcc, and PyTorch with CUDA.
"""

import json
import math
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs/performance.md"
WORKLOADS = ROOT / "benchmarks/workloads"
TIME_STEPS = {"mhd": 1e-4, "heat": 1e-5, "wave": 1e-3}


@dataclass(frozen=True)
class Job:
    """One timing. Its batches last long enough for the card to settle at its power limit."""

    model: str
    grid: tuple[int, int, int]
    steps: int
    precision: str = "f64"
    options: tuple[str, ...] = ()

    @property
    def points(self) -> int:
        return math.prod(self.grid)

    def in_f32(self) -> "Job":
        """A step takes half as long, so a batch has twice as many."""
        return replace(self, precision="f32", steps=2 * self.steps)


def cube(n: int) -> tuple[int, int, int]:
    return (n, n, n)


MHD = Job("mhd", cube(256), 100)
WAVE = Job("wave", cube(512), 100)
HEAT = Job("heat", cube(512), 100)
BESIDE_BASELINE = [
    *(each for job in (MHD, WAVE, HEAT) for each in (job, job.in_f32())),
    Job("mhd", cube(128), 800),
    Job("mhd", cube(512), 12),
]
LIKE_MHD = {
    "with walls across z": replace(MHD, model="mhd_walls"),
    "with walls across x": replace(MHD, model="mhd_walls", options=("-DACROSS_X",)),
    "written with the standard library": replace(MHD, model="mhd_library"),
}
ODD_GRID = (250, 246, 254)
FIELDS_AND_ORDERS = [(8, 6), (16, 6), (24, 6), (8, 8), (8, 10), (24, 10)]


TORCH_PEERS = ["gray_scott", "elastic", "hdiff"]
ON_TWO_RANKS = ["gray_scott", "heat_walls"]
SMALL_GRIDS = {name: cube(64) for name in ("elastic", "heat_walls", "cg", "stokes")}
SMALL_GRIDS["shallow"] = (512, 512, 1)


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


class Bench:
    def __init__(self, alfven: str, scratch: Path) -> None:
        self.alfven, self.scratch = alfven, scratch
        self.times: dict[Job, float] = {}
        self.device = ""
        self.bandwidth = 0.0
        os.environ["ALFVEN_CACHE_DIR"] = str(scratch / "cache")
        for precision, real in (("f64", "double"), ("f32", "float")):
            options = ["-O3", "-std=c++17", "-arch=native", f"-DREAL={real}"]
            output_of("nvcc", *options, ROOT / "benchmarks/baseline.cu", "-o", scratch / precision)

    def arguments(self, job: Job) -> list[str]:
        choices = ["--backend=cuda", f"--precision={job.precision}", f"--steps={job.steps}"]
        grid = "AC_ngrid={{{},{},{}}}".format(*job.grid)
        if (WORKLOADS / job.model).is_dir():
            return [str(WORKLOADS / job.model), *choices, f"--set={grid}", *job.options]
        model = ROOT / (
            f"examples/{job.model}/model.ac"
            if job.model in TIME_STEPS
            else f"benchmarks/models/{job.model}.ac"
        )
        settings = [grid, f"AC_len={{{math.tau},5,7}}"]
        settings += [f"dt={TIME_STEPS[job.model]}"] if job.model in TIME_STEPS else []
        return [str(model), *choices, *(f"--set={setting}" for setting in settings), *job.options]

    def ours(self, job: Job) -> float:
        if job not in self.times:
            figures = json.loads(output_of(self.alfven, "bench", "--json", *self.arguments(job)))
            self.times[job], self.device = figures["ms_per_step"], figures["device"]
            if figures["ranks"] == 1:
                self.bandwidth = max(self.bandwidth, figures["copy_bytes_per_second"])
            print(
                job,
                figures["batches_ms_per_step"],
                figures["kernels"][-1]["schedule"],
                file=sys.stderr,
            )
        return self.times[job]

    def baseline(self, job: Job) -> float:
        report = output_of(
            self.scratch / job.precision, job.model, str(job.grid[0]), str(job.steps)
        )
        return float(report.split(": ")[1].split()[0])

    def torch(self, job: Job) -> float:
        start = self.scratch / job.model
        output_of(self.alfven, "run", WORKLOADS / job.model, "--steps=0", "--out", start)
        peer = ROOT / "benchmarks/torch_peer.py"
        return float(
            output_of(sys.executable, peer, job.model, start / "latest", *map(str, job.grid))
        )

    def seconds(self, cache: str, *arguments: str) -> float:
        """The wall time of a command, with the caches in the named folder."""
        caches = {"ALFVEN_CACHE_DIR": str(self.scratch / cache), "CUDA_CACHE_DISABLE": "1"}
        began = time.perf_counter()
        subprocess.run(
            [self.alfven, *arguments], check=True, capture_output=True, env=os.environ | caches
        )
        return time.perf_counter() - began


def table(head: str, rows: list[str]) -> str:
    return "\n".join(
        [f"| {head} |", "|---" * (head.count("|") + 1) + "|", *(f"| {row} |" for row in rows)]
    )


def name(job: Job) -> str:
    return f"{job.model.replace('mhd', 'MHD')} {job.grid[0]}³ {job.precision}"


def chart(shares: dict[str, float]) -> str:
    left, full, row = 130, 440, 26
    height = row * len(shares) + 50
    parts = [
        f'<rect width="100%" height="100%" fill="white"/><text x="{left}" y="18">time of a step; hand-written CUDA is 1</text>'
    ]
    for number, (label, share) in enumerate(shares.items()):
        top = 32 + row * number
        parts += [
            f'<text x="{left - 8}" y="{top + 14}" text-anchor="end">{label}</text>',
            f'<rect x="{left}" y="{top}" width="{full}" height="19" fill="#e4e4e4"/>',
            f'<rect x="{left}" y="{top}" width="{full * share:.0f}" height="19" fill="#2166ac"/>',
            f'<text x="{left + full * share - 6:.0f}" y="{top + 14}" text-anchor="end" fill="white">{share:.2f}</text>',
        ]
    frame = f'xmlns="http://www.w3.org/2000/svg" width="640" height="{height}" font-family="sans-serif" font-size="13"'
    return "\n".join([f"<svg {frame}>", *parts, "</svg>\n"])


def beside_baseline(bench: Bench) -> str:
    times = {name(job): (bench.baseline(job), bench.ours(job)) for job in BESIDE_BASELINE}
    (PAGE.parent / "performance.svg").write_text(
        chart({label: ours / theirs for label, (theirs, ours) in times.items()})
    )
    rows = [
        f"{label} | {theirs:.3f} | {ours:.3f} | **{ours / theirs:.2f}**"
        for label, (theirs, ours) in times.items()
    ]
    return table("model | `baseline.cu`, ms | Alfven, ms | share", rows)


def workload_jobs() -> list[tuple[Job, int]]:
    """Each with the bytes for each point of one pass over its state."""
    listed = json.loads((WORKLOADS / "workloads.json").read_text())
    return [
        (
            Job(each["name"], tuple(each["grid"]), 20 if each["name"] == "weno" else 100),
            each["state_bytes"],
        )
        for each in listed
    ]


def spell(grid: tuple[int, int, int]) -> str:
    x, y, z = grid
    return f"{x}³" if x == y == z else f"{x}²" + (f" × {z}" if z > 1 else "")


def workloads(bench: Bench) -> str:
    times = {job: bench.ours(job) for job, _ in workload_jobs()}
    rows, ratios = [], []
    for job, state_bytes in workload_jobs():
        floor = 1e3 * state_bytes * job.points / bench.bandwidth
        ratios.append(times[job] / floor)
        peer = f"{bench.torch(job):.3f}" if job.model in TORCH_PEERS else ""
        rows.append(
            f"`{job.model}` {spell(job.grid)} | {floor:.3f} | {times[job]:.3f} | **{ratios[-1]:.2f}** "
            f"| {peer} | {bench.ours(job.in_f32()):.3f}"
        )
    rows.append(f"geometric mean | | | **{statistics.geometric_mean(ratios):.2f}** | |")
    head = "workload, f64 | floor, ms | Alfven, ms | over the floor | `torch.compile`, ms | Alfven in f32, ms"
    return table(head, rows)


def two_ranks(bench: Bench) -> str:
    rows = []
    for job in (job for job, _ in workload_jobs() if job.model in ON_TWO_RANKS):
        both = bench.ours(replace(job, options=("--ranks=2",)))
        rows.append(f"`{job.model}` {spell(job.grid)} | {both:.3f} | {bench.ours(job) / both:.0%}")
    return table("two ranks that share the card | ms | of one rank's speed", rows)


def small_grids(bench: Bench) -> str:
    rows = [
        f"`{model}` {spell(grid)} | {1e3 * bench.ours(Job(model, grid, 2000)):.1f}"
        for model, grid in SMALL_GRIDS.items()
    ]
    return table("small grid, f64 | µs a step", rows)


def starts(bench: Bench) -> str:
    """It must come first, while the cache is empty. The time of `bench` includes 80 steps after the tuning."""
    firsts, tunings = {}, {}
    for job, _ in workload_jobs():
        firsts[job.model] = bench.seconds(
            f"first-{job.model}", "run", *bench.arguments(replace(job, steps=1))
        )
        tunings[job.model] = bench.seconds(
            "cache", "bench", *bench.arguments(replace(job, steps=16))
        )
    rows = [
        f"{label} | {min(times.values()):.1f} | {max(times.values()):.1f}, for `{max(times, key=times.__getitem__)}`"
        for label, times in (("the end of the first step", firsts), ("the end of tuning", tunings))
    ]
    return table(
        "from the command, with empty caches, to | least of the workloads, s | most, s", rows
    )


def odd_grids(bench: Bench) -> str:
    def cost(job: Job) -> str:
        odd = replace(job, grid=ODD_GRID)
        return f"{bench.ours(odd) / odd.points / (bench.ours(job) / job.points):.2f}"

    jobs = {
        "MHD": MHD,
        "wave": Job("wave", cube(256), 500),
        "heat": Job("heat", cube(256), 1000),
    }
    rows = [f"{label} | {cost(job)} | {cost(job.in_f32())}" for label, job in jobs.items()]
    return table("time per point on {} × {} × {}, beside 256³ | f64 | f32".format(*ODD_GRID), rows)


def variations(bench: Bench) -> str:
    plain = bench.ours(MHD) / MHD.points
    rows = [
        f"{label} | {bench.ours(job):.3f} | {bench.ours(job) / job.points / plain:.2f}"
        for label, job in LIKE_MHD.items()
    ]
    return table("MHD 256³ f64 | ms | time per point, relative", rows)


def large_models(bench: Bench) -> str:
    rows = []
    for fields, order in FIELDS_AND_ORDERS:
        job = Job(
            "many_fields", cube(256), 4, options=(f"-DSPECIES={fields - 3}", f"-DORDER={order}")
        )
        direct = replace(job, steps=2, options=(*job.options, "--schedule=direct"))
        rows.append(f"{fields} | {order} | {bench.ours(job):.2f} | {bench.ours(direct):.2f}")
    return table("fields of `many_fields.ac`, 256³ f64 | order | tuned, ms | `direct`, ms", rows)


def others(bench: Bench) -> str:
    copy = bench.baseline(replace(HEAT, model="copy"))
    rows = []
    for label, steps in (("max", "greatest"), ("exact sum", "total")):
        taken = bench.ours(Job("reductions", cube(512), 100, options=(f"--step={steps}",)))
        rows.append(
            f"{label} of a 512³ f64 field | {taken:.3f} ms, {taken / copy:.2f} of a copy of the field"
        )
    rows.append(f"a step of heat 64³ f64 | {1e3 * bench.ours(Job('heat', cube(64), 2000)):.1f} µs")
    rows.append(
        f"MHD from text to PTX | {bench.seconds('none', 'emit', 'ptx', str(ROOT / 'examples/mhd')):.2f} s"
    )
    first = bench.seconds("first", "run", *bench.arguments(replace(MHD, steps=1)))
    rows.append(
        f"MHD 256³ from the command to the end of its first step, empty caches | {first:.1f} s"
    )
    cold, warm = (
        bench.seconds("tuned", "run", *bench.arguments(replace(MHD, steps=600))) for _ in range(2)
    )
    rows.append(f"600 steps of it with empty caches, and again | {cold:.1f} s, {warm:.1f} s")
    return table("work | time", rows)


def main() -> None:
    alfven = sys.argv[1] if len(sys.argv) > 1 else str(ROOT / "target/release/alfven")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(alfven, Path(scratch))
        parts = (
            starts,
            beside_baseline,
            workloads,
            two_ranks,
            small_grids,
            odd_grids,
            variations,
            large_models,
            others,
        )
        tables = []
        for part in parts:
            tables.append(part(bench))
            print(tables[-1], end="\n\n", flush=True)
    heading = f"On one {bench.device}, with {len(os.sched_getaffinity(0))} CPU cores:"
    figures = "\n\n".join(
        [heading, "![The shares as bars](performance.svg)", *tables[1:], tables[0]]
    )
    marked = re.compile(r"(?<=<!-- gpu\.py -->\n).*?(?=<!-- end -->)", re.DOTALL)
    PAGE.write_text(marked.sub(lambda _: figures + "\n", PAGE.read_text(), count=1))


if __name__ == "__main__":
    main()

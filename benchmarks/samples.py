"""Times what samples add to the steps of a run. The result is a Markdown table.

A run's start and its last snapshot cancel out, since each figure is the difference of a long run
and a short one. It needs NumPy.
"""

import argparse
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
POINTS = 1000


def ms_per_step(options: argparse.Namespace, model: str, steps: int, *more: str) -> float:
    def seconds(count: int) -> float:
        with tempfile.TemporaryDirectory() as out:
            grid = f"AC_ngrid={{{options.size},{options.size},{options.size}}}"
            command = [options.alfven, "run", str(EXAMPLES / model), f"--set={grid}"]
            command += ["--set=dt=1e-4", f"--backend={options.backend}", f"--steps={count}"]
            report = subprocess.check_output([*command, f"--out={out}", *more], text=True)
        return float(re.findall(r" in ([\d.]+) s", report)[0])

    # The first round also tunes.
    long, short = (min(seconds(count) for _ in range(2)) for count in (steps + 10, 10))
    return 1e3 * (long - short) / steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("alfven")
    parser.add_argument("--backend", default="cuda")
    parser.add_argument("--size", type=int, default=256)
    parser.add_argument(
        "--steps", type=int, default=400, help="of MHD; the wave takes 25 times that"
    )
    options = parser.parse_args()
    print("| run | ms a step | added | of what |\n|---|---|---|---|")

    steps = 25 * options.steps
    with tempfile.TemporaryDirectory() as inputs:
        points, shot, amounts = (f"{inputs}/{name}.npy" for name in ("points", "shot", "amounts"))
        np.save(points, np.random.default_rng(1).uniform(0.5, 6, (POINTS, 3)))
        np.save(shot, [[3.0, 3.0, 3.0]])
        np.save(amounts, np.full((2 * steps, 1), 1e-9))
        survey = (f"--probe=P:{points}", f"--source=P:{shot}:{amounts}")
        # This samples nothing, but keeps the steps from being fused.
        unfused = ms_per_step(options, "wave", steps, "--sample-every=1")
        surveyed = ms_per_step(options, "wave", steps, *survey)
    print(f"| wave, unfused | {unfused:.4f} | | |")
    added = surveyed / unfused - 1
    print(f"| with {POINTS} probes and a source | {surveyed:.4f} | {added:.1%} | a step |")

    plain = ms_per_step(options, "mhd", options.steps)
    print(f"| MHD | {plain:.2f} | | |")
    for sample in ("--slice=UX:z", "--spectrum=UX", "--project=UX:z", "--project=UX:1,0.5,0.2"):
        taken = ms_per_step(options, "mhd", options.steps, sample)
        share = (taken - plain) / (100 * plain)
        print(f"| with `{sample}` at every step | {taken:.2f} | {share:.2%} | 100 steps |")


if __name__ == "__main__":
    main()

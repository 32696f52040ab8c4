"""Compares a model of the shape that the Pencil Code generates with the same physics by hand.

    cargo run --release -p alfven-tests --example large_model -- MODELS
    python benchmarks/large_model.py MODELS --alfven target/release/alfven

The result is a Markdown table. The first step is timed from the start of the process, with empty
caches, those of the driver too.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path


def row(options: argparse.Namespace, name: str) -> str:
    grid = f"--set=AC_ngrid={{{options.size},{options.size},{options.size}}}"
    arguments = [options.models / name, grid, f"--backend={options.backend}"]
    with tempfile.TemporaryDirectory() as cache:
        env = {**os.environ, "ALFVEN_CACHE_DIR": cache, "CUDA_CACHE_PATH": cache}
        began = time.perf_counter()
        subprocess.run([options.alfven, "run", *arguments, "--steps=1"], check=True, env=env)
        first = time.perf_counter() - began
        bench = [options.alfven, "bench", "--json", *arguments]
        figures = json.loads(subprocess.check_output(bench, env=env))
    megabytes = figures["memory_bytes_per_rank"] / 1e6
    return f"| {name} | {first:.2f} | {figures['ms_per_step']:.3f} | {megabytes:.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path)
    parser.add_argument("--alfven", default="alfven")
    parser.add_argument("--size", type=int, default=256)
    parser.add_argument("--backend", default="auto")
    options = parser.parse_args()
    rows = [row(options, name) for name in ("by-hand", "generated")]
    print("| model | s to the end of the first step | ms a step | MB |\n|---|---|---|---|")
    print(*rows, sep="\n")


if __name__ == "__main__":
    main()

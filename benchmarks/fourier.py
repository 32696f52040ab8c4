"""Times a forward and a backward transform of a real field, beside `fftn` and `ifftn` of SciPy or CuPy.

python3 benchmarks/fourier.py [--backend cuda] [--threads N] [SIDE ...]

It needs a release build of the Python package. The two take turns, and the fastest round of each counts.
"""

import argparse
import importlib
import os
import time
from collections.abc import Callable

import alfven
import numpy as np

MODEL = """
Field F
ComplexField MODES
BoundConds box { periodic(BOUNDARY_XYZ) }
ComputeSteps step(box) { fft_forward(MODES, F)  fft_backward(F, MODES) }
"""
ROUNDS = 5


def milliseconds(work: Callable[[int], object], repeats: int) -> float:
    began = time.perf_counter()
    work(repeats)
    return 1e3 * (time.perf_counter() - began) / repeats


def compare(side: int, backend: str, threads: int) -> list[float]:
    on_gpu = backend == "cuda"
    field = np.random.default_rng(1).random((side,) * 3)
    params = {"AC_ngrid": field.shape}
    sim = alfven.Simulation(source=MODEL, params=params, backend=backend, threads=threads)
    sim["F"] = field
    peer = importlib.import_module("cupy" if on_gpu else "scipy")
    data, options = (peer.asarray(field), {}) if on_gpu else (field, {"workers": threads})

    def ours(repeats: int) -> None:
        sim.advance("step", repeats)
        sim.synchronize()

    def theirs(repeats: int) -> None:
        for _ in range(repeats):
            peer.fft.ifftn(peer.fft.fftn(data, **options), **options)
        if on_gpu:
            peer.cuda.Device().synchronize()

    repeats = 50 if on_gpu else 2
    rounds = [[milliseconds(work, repeats) for work in (ours, theirs)] for _ in range(ROUNDS)]
    np.testing.assert_allclose(sim["F"], field, rtol=0, atol=1e-10)
    return [min(times) for times in zip(*rounds, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sides", type=int, nargs="*", default=[256, 200, 127])
    parser.add_argument("--backend", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    print(f"| grid | Alfven | {'CuPy' if arguments.backend == 'cuda' else 'SciPy'} |")
    print("|---|---|---|")
    for side in arguments.sides:
        ours, theirs = compare(side, arguments.backend, arguments.threads)
        print(f"| {side}³ | {ours:.2f} ms | {theirs:.2f} ms |")


if __name__ == "__main__":
    main()

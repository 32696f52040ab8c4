"""Times a solve of Poisson's equation to 1e-8 in a grounded cube, beside PyAMG at second order.

It needs the Python package `alfven`, and `pyamg` for the peer. The result is a Markdown table.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import alfven
import numpy as np
from numpy.typing import NDArray

MODEL = Path(__file__).resolve().parent / "models" / "poisson.ac"
TOLERANCE = 1e-8


def least_ms(work: Callable[[], object], rounds: int) -> float:
    times = []
    for _ in range(rounds):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return 1e3 * min(times)


def ours(options: argparse.Namespace, order: int, is_periodic: bool) -> NDArray[np.float64]:
    """Prints a row, and returns the right-hand side."""
    sim = alfven.Simulation(
        MODEL,
        params={"AC_ngrid": (options.size,) * 3, "AC_len": (1.0,) * 3},
        define=[f"STENCIL_ORDER={order}", *["PERIODIC"] * is_periodic],
        backend=options.backend,
        threads=options.threads,
    )

    def solve() -> object:
        sim.advance("step", 1)
        return sim.outputs["AC_solver_iterations"]

    sim.run("init")
    first, ms = least_ms(solve, 1), least_ms(solve, options.rounds)
    faces = "periodic" if is_periodic else "walls"
    print(f"| Alfven, order {order}, {faces} | {solve()} | {ms:.0f} | {first - ms:.0f} |")
    return np.asarray(sim["RHS"], dtype=np.float64)


def pyamg_row(source: NDArray[np.float64], rounds: int) -> None:
    import pyamg

    inner = source[1:-1, 1:-1, 1:-1]
    matrix = pyamg.gallery.poisson(inner.shape, format="csr")
    began = time.perf_counter()
    levels = pyamg.ruge_stuben_solver(matrix)
    setup = 1e3 * (time.perf_counter() - began)
    residuals: list[float] = []
    ms = least_ms(
        lambda: levels.solve(inner.ravel(), tol=TOLERANCE, accel="cg", residuals=residuals), rounds
    )
    print(f"| PyAMG, order 2, walls | {len(residuals) - 1} | {ms:.0f} | {setup:.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=256)
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--pyamg", action="store_true", help="time the peer too")
    options = parser.parse_args()
    print("| solver | iterations | ms a solve | ms to set up |\n|---|---|---|---|")
    source = ours(options, 2, is_periodic=False)
    ours(options, 6, is_periodic=False)
    ours(options, 6, is_periodic=True)
    if options.pyamg:
        pyamg_row(source, options.rounds)


if __name__ == "__main__":
    main()

"""The periodic workloads as array code under torch.compile, for gpu.py.

usage: torch_peer.py MODEL START NX NY NZ    (prints the milliseconds of a step, in f64, on the GPU)

START is a snapshot of the workload after `init`. Ten steps from it must give the expected fields, and
copies of it fill the grid that is timed.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy
import torch
from torch import Tensor

Fields = dict[str, Tensor]
X, Y, Z = 2, 1, 0
# That of `elastic`, by axis. `gray_scott` has the same along x and y.
SPACING = {X: 1.0, Y: 1.1, Z: 0.9}
STEPS, BATCHES = 20, 5


def at(field: Tensor, axis: int, offset: int) -> Tensor:
    return torch.roll(field, -offset, axis)


def five_point(field: Tensor) -> Tensor:
    return at(field, X, -1) + at(field, X, 1) + at(field, Y, -1) + at(field, Y, 1) - 4 * field


def del2(field: Tensor) -> Tensor:
    along_x, along_y = (at(field, axis, -1) + at(field, axis, 1) - 2 * field for axis in (X, Y))
    return along_x + SPACING[Y] ** -2 * along_y


def gray_scott(f: Fields) -> Fields:
    u, v = f["U"], f["V"]
    reaction = u * v * v
    return {
        "U": u + (0.16 * del2(u) - reaction + 0.05 * (1 - u)),
        "V": v + (0.08 * del2(v) + reaction - 0.11 * v),
    }


def hdiff(f: Fields) -> Fields:
    theta = f["THETA"]
    laplacian = five_point(theta)

    def outflow(axis: int) -> Tensor:
        flux = at(laplacian, axis, 1) - laplacian
        flux = torch.where(flux * (at(theta, axis, 1) - theta) > 0, 0.0, flux)
        return flux - at(flux, axis, -1)

    return {"THETA": theta - f["COEFFICIENT"] * (outflow(X) + outflow(Y))}


def up(field: Tensor, axis: int) -> Tensor:
    near, far = at(field, axis, 1) - field, at(field, axis, 2) - at(field, axis, -1)
    return 9 / 8 / SPACING[axis] * near - 1 / 24 / SPACING[axis] * far


def down(field: Tensor, axis: int) -> Tensor:
    near, far = field - at(field, axis, -1), at(field, axis, 1) - at(field, axis, -2)
    return 9 / 8 / SPACING[axis] * near - 1 / 24 / SPACING[axis] * far


def mean(field: Tensor, *axes: int) -> Tensor:
    for axis in axes:
        field = 0.5 * (field + at(field, axis, 1))
    return field


def elastic(f: Fields) -> Fields:
    def advanced(name: str, rate: Tensor) -> Tensor:
        return f["SPONGE"] * (f[name] + 0.15 * rate)

    lightness, mu = f["BUOYANCY"], f["MU"]
    sxy, sxz, syz = f["SXY"], f["SXZ"], f["SYZ"]
    vx = advanced("VX", mean(lightness, X) * (up(f["SXX"], X) + down(sxy, Y) + down(sxz, Z)))
    vy = advanced("VY", mean(lightness, Y) * (down(sxy, X) + up(f["SYY"], Y) + down(syz, Z)))
    vz = advanced("VZ", mean(lightness, Z) * (down(sxz, X) + down(syz, Y) + up(f["SZZ"], Z)))
    exx, eyy, ezz = down(vx, X), down(vy, Y), down(vz, Z)
    bulk = f["LAMBDA"] * (exx + eyy + ezz)
    return {
        "VX": vx,
        "VY": vy,
        "VZ": vz,
        "SXX": advanced("SXX", bulk + 2 * mu * exx),
        "SYY": advanced("SYY", bulk + 2 * mu * eyy),
        "SZZ": advanced("SZZ", bulk + 2 * mu * ezz),
        "SXY": advanced("SXY", mean(mu, X, Y) * (up(vx, Y) + up(vy, X))),
        "SXZ": advanced("SXZ", mean(mu, X, Z) * (up(vx, Z) + up(vz, X))),
        "SYZ": advanced("SYZ", mean(mu, Y, Z) * (up(vy, Z) + up(vz, Y))),
    }


MODELS: dict[str, Callable[[Fields], Fields]] = {
    "gray_scott": gray_scott,
    "hdiff": hdiff,
    "elastic": elastic,
}


def checked_start(model: str, snapshot: Path) -> Fields:
    """The fields of a snapshot, once ten steps from them have given the expected results."""
    start = {file.stem: torch.from_numpy(numpy.load(file)) for file in snapshot.glob("*.npy")}
    fields = dict(start)
    for _ in range(10):
        fields |= MODELS[model](fields)
    for name in MODELS[model](fields):
        expected = numpy.load(Path(__file__).parent / f"workloads/{model}/expected/{name}.npy")
        numpy.testing.assert_allclose(fields[name].numpy(), expected, atol=1e-11, err_msg=name)
    return start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("start", type=Path)
    parser.add_argument("grid", type=int, nargs=3)
    arguments = parser.parse_args()
    nx, ny, nz = arguments.grid

    def tiled(small: Tensor) -> Tensor:
        counts = [-(-size // own) for size, own in zip((nz, ny, nx), small.shape)]
        return small.cuda().repeat(*counts)[:nz, :ny, :nx].contiguous()

    start = checked_start(arguments.model, arguments.start)
    fields = {name: tiled(small) for name, small in start.items()}
    step, times = torch.compile(MODELS[arguments.model]), []
    for _ in range(1 + BATCHES):
        began = time.perf_counter()
        for _ in range(STEPS):
            fields |= step(fields)
        torch.cuda.synchronize()
        times.append(1e3 * (time.perf_counter() - began) / STEPS)
    print(statistics.median(times[1:]))


if __name__ == "__main__":
    main()

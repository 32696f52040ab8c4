"""Reads Alfven's output with NumPy and with VTK's XDMF reader, and gives it files that NumPy wrote.

Usage: readers.py ALFVEN
"""

import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonExecutionModel import vtkStreamingDemandDrivenPipeline
from vtkmodules.vtkIOXdmf2 import vtkXdmfReader

# Every vertex holds a number from which its position and the step can be told.
MODEL = """
#include "stdlib/grid"
Field PLACE, LOADED
real dt = 0.25
Kernel mark() { write(PLACE, dot(grid_position(), real3(1.0, 100.0, 10000.0))) }
Kernel count() { write(PLACE, PLACE + 1.0) }
BoundConds box { periodic(BOUNDARY_XYZ) }
ComputeSteps init(box) { mark() }
ComputeSteps step(box) { count() }
"""
SPACING = (0.5, 0.25, 2.0)
ORIGIN = (-1.0, 3.0, 8.0)
STEPS = (0, 2, 4, 5)


def checksum(values: NDArray[np.floating]) -> str:
    """The formula of docs/snapshots.md."""
    bits = values.ravel().view(f"<u{values.itemsize}").astype(np.uint64)
    word = bits + np.arange(1, bits.size + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return f"{int((word ^ (word >> np.uint64(32))).sum()):016x}"


def place(size: tuple[int, int, int], step: int) -> NDArray[np.float64]:
    x, y, z = (ORIGIN[axis] + SPACING[axis] * np.arange(size[axis]) for axis in range(3))
    return np.asarray(x + 100 * y[:, None] + 10000 * z[:, None, None] + step)


def check_numpy(out: Path, size: tuple[int, int, int], loaded: NDArray[np.floating]) -> None:
    np.testing.assert_array_equal(np.load(out / "latest/PLACE.npy"), place(size, STEPS[-1]))
    np.testing.assert_array_equal(np.load(out / "latest/LOADED.npy"), loaded)
    for field in json.loads((out / "latest/manifest.json").read_text())["fields"]:
        assert checksum(np.load(out / f"latest/{field['name']}.npy")) == field["checksum"]
    with (out / "series.csv").open(newline="") as series:
        last = list(csv.DictReader(series))[-1]
    assert float(last["PLACE.max"]) == place(size, STEPS[-1]).max()


def check_vtk(file: Path, size: tuple[int, int, int], steps: tuple[int, ...]) -> None:
    reader = vtkXdmfReader()
    reader.SetFileName(str(file))
    reader.UpdateInformation()
    times = reader.GetOutputInformation(0).Get(vtkStreamingDemandDrivenPipeline.TIME_STEPS())
    assert times == tuple(0.25 * step for step in steps), times
    for step, time in zip(steps, times, strict=True):
        reader.UpdateTimeStep(time)
        image = reader.GetOutputDataObject(0)
        assert image.GetDimensions() == size, image.GetDimensions()
        assert (image.GetSpacing(), image.GetOrigin()) == (SPACING, ORIGIN)
        values = vtk_to_numpy(image.GetPointData().GetArray("PLACE"))
        np.testing.assert_array_equal(values, place(size, step).ravel())


def check_shapes(alfven: str, scratch: Path) -> None:
    """VTK finds each vertex of a curved or stretched grid where the model does."""
    model = MODEL.replace("stdlib/grid", "stdlib/general_grid").replace("_position()", "_xyz()")
    (scratch / "model.ac").write_text(model)
    (scratch / "run.conf").write_text(
        "AC_ngrid = {4, 3, 5}\nAC_len = {9, 2, 6}\nAC_nonequidistant_grid.x = true\n"
        "AC_x = [1, 2, 4, 7]"
    )
    for system in ("CARTESIAN", "SPHERICAL", "CYLINDRICAL"):
        choice = f"AC_coordinate_system=AC_{system}_COORDINATES"
        options = ["--steps", "0", "--set", choice, "--out", str(scratch / system)]
        subprocess.run([alfven, "run", str(scratch), *options], check=True)
        reader = vtkXdmfReader()
        reader.SetFileName(str(scratch / system / "run.xdmf"))
        reader.Update()
        grid = reader.GetOutputDataObject(0)
        points = np.array([grid.GetPoint(vertex) for vertex in range(4 * 3 * 5)])
        values = vtk_to_numpy(grid.GetPointData().GetArray("PLACE"))
        np.testing.assert_allclose(points @ [1, 100, 10000], values, atol=1e-2)


def main(alfven: str, scratch: Path) -> None:
    (scratch / "model.ac").write_text(MODEL)
    for size, precision, ranks, stored, order in [
        ((7, 5, 6), "f64", 4, ">f8", "F"),
        ((7, 5, 6), "f32", 1, "<f8", "C"),
        ((9, 8, 1), "f64", 2, "<f4", "F"),
    ]:
        out = scratch / f'Alfvén\'s <run> & "{precision} {ranks}"'
        loaded = np.random.default_rng(1).random(size[::-1], dtype=np.float32)
        np.save(scratch / "in.npy", loaded.astype(stored).copy("F" if order == "F" else "C"))
        conf = f"AC_ngrid = {size}\nAC_ds = {SPACING}\nAC_first_gridpoint = {ORIGIN}"
        (scratch / "run.conf").write_text(conf)
        options = f"--steps 5 --every 2 --backend reference --precision {precision} --ranks {ranks}"
        files = ["--out", str(out), "--load", f"LOADED={scratch / 'in.npy'}"]
        subprocess.run([alfven, "run", str(scratch), *options.split(), *files], check=True)
        check_numpy(out, size, loaded)
        check_vtk(out / "run.xdmf", size, STEPS)
        check_vtk(out / "latest/fields.xdmf", size, STEPS[-1:])
        # The spelling that fields of 4 GiB get.
        (out / "large.xdmf").write_text((out / "run.xdmf").read_text().replace("Binary", "BINARY"))
        check_vtk(out / "large.xdmf", size, STEPS)
    check_shapes(alfven, scratch)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1], Path(folder))

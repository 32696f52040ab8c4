import subprocess
import sys
from pathlib import Path

import alfven
import pytest

MODEL = Path(__file__).with_name("model.ac")
GRID = {"AC_ngrid": (8, 6, 4), "AC_ds": (0.5, 1, 1)}


def build(params=(), **options):
    return alfven.Simulation(MODEL, params={**GRID, **dict(params)}, **options)


@pytest.fixture(scope="session")
def gpu():
    try:
        build(backend="cuda").close()
    except alfven.UnavailableError as cause:
        pytest.skip(str(cause))


@pytest.fixture(params=["cpu", "reference", "cuda"])
def backend(request):
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    return request.param


@pytest.fixture(params=[(1, "f64"), (3, "f32")], ids=["one-f64", "three-f32"])
def sim(request, backend):
    ranks, precision = request.param
    with build(backend=backend, ranks=ranks, precision=precision) as simulation:
        yield simulation


@pytest.fixture
def script(tmp_path):
    """Runs code in an interpreter of its own, where a crash or a hang fails only this test."""

    def run(code, launcher=()):
        head = f"import sys; sys.path.insert(0, {str(MODEL.parent)!r})\n"
        head += "import os, signal, threading, time, alfven, numpy as np, pytest\n"
        (tmp_path / "script.py").write_text(f"{head}from conftest import build\nif True:{code}")
        command = [*launcher, sys.executable, "script.py"]
        done = subprocess.run(
            command, cwd=tmp_path, capture_output=True, text=True, timeout=120, check=False
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    return run

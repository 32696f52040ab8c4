"""What `pip install` gives: the command, and a notebook that runs."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import MODEL, build

COMMAND = [sys.executable, "-m", "alfven"]
RUN = ["run", MODEL, "--set", "AC_ngrid={8,6,4}", "--set", "AC_ds={1,1,1}"]


def test_the_command_needs_nothing_on_the_path(backend, tmp_path):
    script = (
        f"import sys; sys.path[:0] = {sys.path}; import alfven.__main__ as m; sys.exit(m.main())"
    )
    driver = {key: value for key, value in os.environ.items() if key == "LD_LIBRARY_PATH"}
    words = [
        sys.executable,
        "-c",
        script,
        *RUN,
        "--backend",
        backend,
        "--steps",
        "3",
        "--out",
        "out",
    ]
    subprocess.run(words, cwd=tmp_path, env={"PATH": "/nowhere", **driver}, check=True)
    sim = build(backend="reference")
    sim.simulate(steps=3)
    assert np.array_equal(np.load(tmp_path / "out/latest/T.npy"), sim["T"])


def test_the_command_has_its_exit_statuses():
    def status(*words):
        return subprocess.run([*COMMAND, *words], capture_output=True, check=False).returncode

    assert [status("info"), status("run", "nowhere.ac"), status("dance")] == [0, 1, 2]


def test_the_command_saves_on_ctrl_c(tmp_path):
    words = [*COMMAND, *RUN, "--backend", "cpu", "--until", "1e15", "--out", tmp_path]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as command:
        next(line for line in command.stderr if "steps/s" in line)
        command.send_signal(signal.SIGINT)
        assert "To resume:\n  alfven run" in command.stderr.read()
    assert command.returncode == 0 and (tmp_path / "latest/T.npy").exists()


def test_the_tutorial_runs_and_shows_progress(tmp_path):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    notebook = nbformat.read(Path(__file__).parents[1] / "tutorial.ipynb", 4)
    notebook.cells.append(nbformat.v4.new_code_cell("sim.simulate(until=1e9, wall_time=3)"))
    shown = []

    class Client(nbclient.NotebookClient):
        def process_message(self, message, *others):
            shown.append(message["content"].get("data", {}).get("text/html", ""))
            return super().process_message(message, *others)

    Client(notebook, timeout=120, resources={"metadata": {"path": tmp_path}}).execute()
    assert any("<progress" in html for html in shown)

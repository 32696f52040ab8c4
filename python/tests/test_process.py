"""Signals, threads, forks and MPI. None of them may crash or hang the interpreter."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import alfven
import pytest
from conftest import build


@pytest.mark.parametrize("ranks", [1, 2])
def test_ctrl_c_stops_between_steps_and_a_run_saves(script, backend, ranks):
    script(f"""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    press = lambda _: os.kill(os.getpid(), signal.SIGINT)
    sim = build(backend={backend!r}, ranks={ranks}, progress=press)
    with pytest.raises(KeyboardInterrupt):
        sim.advance("step", 10**15)
    assert sim.step > 0 and (sim["T"] == sim.time).all()
    with pytest.raises(KeyboardInterrupt):
        sim.simulate(steps=10**15, out="out")
    assert (np.load("out/latest/T.npy") == sim.time).all()
    """)


def test_ctrl_c_ends_a_loop_that_does_not_end(script):
    script("""
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    sim = build(backend="cpu")
    sim.run("sum")
    with pytest.raises(KeyboardInterrupt):
        signal.setitimer(signal.ITIMER_REAL, 0.5)
        sim.run("endless")
    sim.advance()
    """)


def test_a_callback_that_fails_or_calls_back_stops_the_call():
    sim = build(backend="cpu", progress=lambda _: sim["T"])
    with pytest.raises(alfven.InvalidValueError, match="middle of a call"):
        sim.advance("step", 10**15)
    assert (sim["T"] == sim.time).all()


def test_threads_take_turns(backend):
    sim = build(backend=backend, ranks=2)

    def work(_):
        sim.advance("step", 3)
        field = sim["T"]
        return field.min() == field.max()

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(40)))
    assert sim.step == 120 and sim.reduce("min", "T") == 30


def test_a_busy_thread_stops_neither_others_nor_a_fork_nor_the_exit(script):
    script("""
    is_running = threading.Event()
    sim = build(backend="cpu", ranks=2, progress=lambda _: is_running.set())
    view = sim.view("T")
    threading.Thread(target=sim.advance, args=("step", 10**15), daemon=True).start()
    is_running.wait()

    signal.signal(signal.SIGALRM, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        sim["T"]

    if child := os.fork():
        assert os.waitpid(child, 0)[1] == 0
    else:
        with pytest.raises(alfven.BrokenError, match="forked"):
            sim.advance()
        own = build(backend="cpu", ranks=2)
        own.advance("step", 4)
        assert own.reduce("max", "T") == 1
    """)


def test_a_child_can_drop_what_it_has_inherited(script, backend):
    script(f"""
    sim = build(backend={backend!r}, ranks=2)
    sim.advance()
    view = sim.view("T")
    if child := os.fork():
        assert os.waitpid(child, 0)[1] == 0
        sim.advance()
        assert (sim["T"] == 0.5).all()
    else:
        assert view.is_stale
        del sim, view
        own = build()
        own.advance()
        assert (own["T"] == 0.25).all()
    """)


def test_progress_goes_to_a_terminal_and_is_erased(script):
    script("""
    class Terminal:
        text = ""
        def isatty(self): return True
        def flush(self): pass
        def write(self, text):
            self.text += text
            if "steps/s" in text:
                raise KeyboardInterrupt
    sim = build(backend="cpu")
    sys.stderr = terminal = Terminal()
    with pytest.raises(KeyboardInterrupt):
        sim.advance("step", 10**15)
    sys.stderr = sys.__stderr__
    assert "[---" in terminal.text and terminal.text.endswith("\\r\\x1b[K")
    """)


def test_processes_share_a_communicator_of_mpi4py(script):
    has_mpi = "in this build: start" in alfven.info() and shutil.which("mpirun")
    if not has_mpi and "ALFVEN_TEST_MPI" not in os.environ:
        pytest.skip("it needs a build with the mpi feature, and mpirun")
    code = """
    from mpi4py import MPI
    comm = MPI.COMM_WORLD.Split(MPI.COMM_WORLD.rank // 2)
    sim = build(backend="cpu", comm=comm)
    assert sim.ranks == comm.size
    whole = np.arange(192.0).reshape(sim.shape) + comm.size
    with pytest.raises(alfven.Error):
        sim.write("T", whole[sim.local_index] if comm.rank else [0, 0], local=True)
    sim.write("T", whole[sim.local_index], local=True)
    sim.advance("step", 2)
    whole = np.roll(whole, -2, axis=2) + 0.5
    assert np.array_equal(sim["T"], whole) and sim.outputs["total"] == whole.sum()
    assert np.array_equal(np.array(sim.view("T")), whole[sim.local_index])
    sim.save(f"out{comm.size}")
    assert build(backend="cpu").ranks == 3
    with pytest.raises(alfven.InvalidValueError, match="null"):
        build(comm=MPI.COMM_NULL)
    MPI.Finalize()
    if sim.ranks > 1:
        with pytest.raises(alfven.Error, match="finalized"):
            sim.reduce("max", "T")
    """
    script(code, launcher=["mpirun", "-n", "3"])

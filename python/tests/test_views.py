import gc

import alfven
import numpy as np
import pytest
from conftest import build


@pytest.fixture(params=["numpy", "torch", "cupy"])
def consumer(request):
    """A library, with the back end whose memory it takes."""
    if request.param == "numpy":
        return np, "cpu"
    request.getfixturevalue("gpu")
    return pytest.importorskip(request.param), "cuda"


def on_host(array):
    return np.array(array.tolist())


def address(array):
    if hasattr(array, "__cuda_array_interface__"):
        return array.__cuda_array_interface__["data"][0]
    return array.ctypes.data


@pytest.mark.parametrize("ranks, precision", [(1, "f64"), (2, "f32")])
def test_a_view_is_the_field_itself(consumer, ranks, precision):
    library, backend = consumer
    sim = build(backend=backend, ranks=ranks, precision=precision)
    sim.run("init, step")
    expected = sim["T"]
    for rank in range(ranks):
        view = sim.view("T", rank)
        array = library.from_dlpack(view)
        assert np.array_equal(on_host(array), expected[view.index])
        assert address(array) == address(library.asarray(view))
        array *= 2
    assert sim.reduce("sum", "T") == 2 * expected.sum()
    sim["T"] = 3 * expected
    assert np.array_equal(on_host(array), 3 * expected[view.index])
    array += 1
    expected *= 3
    expected[view.index] += 1
    sim.advance()
    assert np.array_equal(sim["T"], np.roll(expected, -1, axis=2) + 0.25)


def test_a_stale_view_is_refused_and_its_arrays_never_dangle(consumer):
    library, backend = consumer
    sim = build({"AC_ngrid": (64, 64, 64)}, backend=backend)
    view = sim.view("T")
    array = library.from_dlpack(view)
    sim.advance()
    assert view.is_stale and "stale" in repr(view)
    with pytest.raises(alfven.ViewError, match="stale"):
        library.from_dlpack(view)
    sim.close()
    del sim, view
    gc.collect()
    others = [build({"AC_ngrid": (64, 64, 64)}, backend=backend) for _ in range(3)]
    array[...] = 5
    assert float(array.min()) == 5 and all(other.reduce("max", "T") == 0 for other in others)


class Older:
    """What a consumer that knows only the first form of DLPack sees."""

    def __init__(self, view, copy=None):
        self.__dlpack_device__ = view.__dlpack_device__
        self.__dlpack__ = lambda **_: view.__dlpack__(copy=copy)


def test_older_consumers_and_compact_copies(consumer):
    library, backend = consumer
    sim = build(backend=backend)
    sim.run("init")
    view, expected = sim.view("T"), sim["T"]
    view.__dlpack__(), view.__dlpack__(max_version=(1, 0))  # Nobody takes these.
    assert np.array_equal(on_host(library.from_dlpack(Older(view))), expected)
    compact, own = library.from_dlpack(Older(view, copy=True)), np.array(view)
    assert np.array_equal(np.from_dlpack(view, device="cpu"), expected)
    sim.advance("step", 2)
    assert np.array_equal(on_host(compact), expected) and np.array_equal(own, expected)
    assert address(compact[3, 5, 7:]) - address(compact) == 8 * (expected.size - 1)


def test_a_field_can_be_written_from_its_own_view():
    sim = build(backend="cpu")
    sim["T"] = np.indices(sim.shape)[2]
    sim.write("T", np.from_dlpack(sim.view("T"))[0, 0, :-1], z=0, y=0, x=slice(1, None))
    assert sim["T"][0, 0].tolist() == [0, 0, 1, 2, 3, 4, 5, 6]


def test_a_gpu_step_waits_for_a_borrowers_own_stream(gpu):
    torch = pytest.importorskip("torch")
    sim = build(backend="cuda")
    array = torch.from_dlpack(sim.view("T"))
    assert array.is_cuda
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        array.fill_(1)
    sim.advance()
    assert (sim["T"] == 1.25).all()
    with pytest.raises(alfven.WrongTypeError, match="host"):
        sim["T"] = array


@pytest.mark.parametrize("qualifier, dtype", [("single", np.float32), ("half", np.float16)])
def test_a_narrow_field_is_copied_and_lent_in_its_own_type(consumer, qualifier, dtype):
    library, backend = consumer
    source = f"Field WIDE\n{qualifier}_precision Field T"
    sim = alfven.Simulation(source=source, params={"AC_ngrid": (5, 4, 3)}, backend=backend)
    values = np.sin(np.arange(60.0)).reshape(3, 4, 5)
    sim["T"] = values
    assert (sim["T"].dtype, sim.view("T").dtype, sim["WIDE"].dtype) == (dtype, dtype, np.float64)
    assert np.array_equal(sim["T"], values.astype(dtype))
    array = library.from_dlpack(sim.view("T"))
    assert np.array_equal(on_host(array), values.astype(dtype))
    array *= 2
    assert np.array_equal(sim["T"], 2 * values.astype(dtype))

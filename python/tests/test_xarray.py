import itertools
import pickle

import alfven
import numpy as np
import pytest
import xarray
from conftest import GRID, build


@pytest.fixture
def out(tmp_path):
    sim = build(backend="cpu", precision="f32")
    sim.simulate(steps=6, out=tmp_path, every=2, series_every=1)
    return tmp_path


def test_a_run_has_coordinates_times_and_the_series(out):
    run = xarray.open_dataset(out, engine="alfven")
    assert run["T"].dims == ("time", "z", "y", "x") and run["T"].dtype == "f4"
    assert run.step.values.tolist() == [0, 2, 4, 6] and np.array_equal(run.time, run.step / 4)
    assert np.array_equal(run.x, 0.25 + 0.5 * np.arange(8))
    assert run.series_step.values.tolist() == list(range(7))
    assert run["T.max"].sel(series_time=1) == run["T"].sel(time=1).max() == 469
    assert run["total"][-1] == run["T"][-1].sum()
    assert pickle.loads(pickle.dumps(xarray.open_dataset(out))).identical(run)


def test_a_curved_and_stretched_grid_has_its_true_coordinates(tmp_path):
    radii = [1.0, 1.5, 2.25, 3.375]
    params = {
        "AC_ngrid": (4, 3, 1),
        "AC_coordinate_system": "AC_SPHERICAL_COORDINATES",
        "AC_periodic_grid": (False, True, True),
        "AC_nonequidistant_grid": (True, False, False),
    }
    source = '#include "general_grid"\nField T'
    sim = alfven.Simulation(source=source, params=params, backend="cpu")
    sim.arrays["AC_x"] = radii
    sim.save(tmp_path)
    run = xarray.open_dataset(tmp_path, engine="alfven")
    assert run.attrs["coordinate_system"] == "spherical"
    assert run["T"].r.values.tolist() == run.x.values.tolist() == radii
    assert np.array_equal(run.theta, run.y)


def test_any_index_picks_what_numpy_would(out):
    whole = np.stack([np.load(path) for path in sorted(out.glob("step-*/T.npy"))])
    whole, random = xarray.DataArray(whole, dims=("time", *"zyx")), np.random.default_rng(1)
    field = xarray.open_dataset(out, engine="alfven", cache=False)["T"]
    choices = [0, -1, slice(None), slice(1, None, 2), slice(None, None, -1), slice(2, 1), [2, 0, 2]]
    for _ in range(200):
        key = tuple(choices[number] for number in random.integers(len(choices), size=4))
        assert np.array_equal(field[key], whole[key]), key


def test_only_what_is_used_is_read(out):
    (out / "step-000000002/T.npy").write_bytes(b"")
    with open(out / "series.csv", "a") as series:
        series.write("7,1.7")
    run = xarray.open_dataset(out, engine="alfven", drop_variables="U_X")
    assert "U_X" not in run and run.sizes["series_time"] == 7
    assert run["T"][2].max() == 469
    with pytest.raises(alfven.Error, match="T.npy"):
        run["T"][1].max()


def test_one_snapshot_has_no_axis_of_time(out):
    snapshot = xarray.open_dataset(out / "latest", engine="alfven")
    assert snapshot.time == 1.5 and np.array_equal(snapshot["T"], np.load(out / "latest/T.npy"))
    with pytest.raises(alfven.InvalidValueError, match="neither"):
        xarray.open_dataset(out.parent, engine="alfven")


def test_a_field_may_have_the_name_of_a_coordinate(tmp_path):
    sim = alfven.Simulation(source="Field time", params=GRID, backend="cpu")
    sim["time"] = 3
    sim.save(tmp_path)
    run = xarray.open_dataset(tmp_path, engine="alfven")
    assert run.time.values.tolist() == [0] and run["time.field"].min() == 3


@pytest.fixture
def sampled(tmp_path):
    np.save(tmp_path / "line.npy", [[0.25, 1.5, 0.5], [0.5, 1.5, 0.5], [0.75, 1.5, 0.5]])
    np.save(tmp_path / "other.npy", [[0.25, 0.5, 0.5]] * 3)
    probes = {"T": tmp_path / "line.npy", "U": tmp_path / "other.npy"}
    samples = {"slice": ["T:y=1"], "probe": probes, "profile": "MEAN", "project": "T:1,0,1"}
    out = tmp_path / "out"
    build(backend="cpu").simulate(steps=4, out=out, every=2, sample_every="0.25t", **samples)
    return out


def test_samples_have_their_times_and_coordinates(sampled):
    run = xarray.open_dataset(sampled, engine="alfven")
    planes, line = run["slices.T.y1"], run["probes.T"]
    assert planes.dims == ("sample_time", "z", "x") and run.sample_step.values.tolist() == [
        *range(5)
    ]
    assert np.array_equal(planes.sel(sample_time=0.5), run["T"].sel(time=0.5).isel(y=1))
    assert line.point_x.values.tolist() == [0.25, 0.5, 0.75]
    assert np.array_equal(line[:, 1], planes[:, 0, :2].mean("x"))
    assert run["probes.U_X"].dims == ("sample_time", "probes.U_X.point")
    assert run["profiles.MEAN"].dims == ("sample_time", "z")
    assert pickle.loads(pickle.dumps(xarray.open_dataset(sampled))).identical(run)


def test_any_index_picks_what_numpy_would_of_the_listed_samples(sampled):
    listed = sampled / "samples.csv"
    listed.write_text(listed.read_text()[:-3])
    planes = xarray.open_dataset(sampled, engine="alfven", cache=False)["slices.T.y1"]
    whole = xarray.DataArray(np.load(sampled / "slices/T.y1.npy")[:4], dims=planes.dims)
    choices = [0, -1, slice(None), slice(None, None, -2), slice(2, 1), [2, 0, 2]]
    for key in itertools.product(choices, repeat=3):
        assert np.array_equal(planes[key], whole[key]), key

import copy
import logging

import alfven
import numpy as np
import pytest
from conftest import GRID, MODEL, build

Z, Y, X = np.indices((4, 6, 8)) + 1
MARKS = X + 10 * Y + 100 * Z


def test_steps_move_the_fields_the_outputs_and_the_clock(sim):
    sim.run("init")
    sim.advance("step", 2)
    sim.params["dt"] = 1
    sim.advance()
    expected = np.roll(MARKS, -3, axis=2) + 1.5
    assert sim["T"].dtype == sim.dtype and np.array_equal(sim["T"], expected)
    assert sim.outputs["total"] == sim.reduce("sum", "T") == expected.sum()
    assert (sim.step, sim.time) == (3, 1.5)


@pytest.mark.parametrize(
    "values",
    [
        np.asfortranarray(MARKS, "f4"),
        MARKS.astype(">f8"),
        MARKS.astype("u2")[::-1, :, ::-1],
        np.frombuffer(b"." + MARKS.astype("f8").tobytes(), offset=1).reshape(MARKS.shape),
        np.broadcast_to(np.arange(8), MARKS.shape),
        MARKS.tolist(),
        MARKS > 300,
        7,
    ],
)
def test_a_field_takes_any_real_array(values):
    sim = build(backend="cpu")
    sim["T"] = values
    assert (sim["T"] == values).all()


def test_boxes_ghosts_and_groups(sim):
    sim["U"] = [MARKS, -MARKS, 0 * MARKS]
    assert sim["U"].shape == (3, 4, 6, 8) and np.array_equal(sim["U_Y"], -MARKS)
    assert np.array_equal(sim.read("U_X", z=-1, x=slice(2, 5)), MARKS[-1, :, 2:5])
    assert sim.read("U_X", z=1, y=2, x=3) == 234
    assert sim.read("U", y=slice(3, 1)).shape == (3, 4, 0, 8)
    sim.write("U_X", [1, 2, 3, 4], y=0, x=7)
    sim.run("box")
    assert np.array_equal(sim.read("U_X", ghosts=True), np.pad(sim["U_X"], 1, "wrap"))
    assert sim["U_X"][:, 0, 7].tolist() == [1, 2, 3, 4]
    assert np.array_equal(sim.read("U_X", local=True), sim["U_X"][sim.local_index])


def test_kernels_by_list_and_by_hand(sim):
    sim.run("mark, add(0.5)")
    sim.launch("add", 1000)
    assert np.array_equal(sim["T"], MARKS + 0.5)
    sim.launch("add", 2000, z=1)
    sim.swap("T")
    assert np.array_equal(sim["T"], MARKS + 0.5 + np.where(Z == 2, 2000, 1000))


def test_values_of_every_type(sim):
    sim.params.update({"wind": np.array([4, 5, 6]), "wind.y": np.float32(0.5)}, law="QUADRATIC")
    sim.params.update(is_calm=np.True_, count=np.int8(3), gain=2)
    found = [sim.params[name] for name in ("wind", "wind.z", "law", "is_calm", "count", "gain")]
    assert repr(found) == "[(4.0, 0.5, 6.0), 6.0, 'QUADRATIC', True, 3, 2.0]"
    assert dict(sim.params)["AC_ngrid"] == (8, 6, 4) and "unset" not in sim.params

    sim.arrays["table"] = table = np.arange(6).reshape(3, 2)
    assert sim.arrays["table"].dtype == sim.dtype and np.array_equal(sim.arrays["table"], table)
    sim.run("look_up")
    assert sim.reduce("mean", "T") == table[0, 1]
    sim.run("mark, average")
    assert np.array_equal(sim.profiles["MEAN"][1:-1], MARKS.mean(axis=(1, 2)))


def test_probes_deposits_and_projections(sim):
    sim.run("init")
    x, y, z = (sim.coords[axis] for axis in "xyz")
    point = (x[2] + 0.25, y[1], z[3])
    assert sim.probe("T", point) == 423.5
    sim.deposit("U", [point], [[2, 4, 6]])
    assert sim["U_Z"][3, 1, 2:4].tolist() == [3, 3]
    assert sim.probe(["T", "U"], [point] * 2).tolist() == [[423.5, 1, 2, 3]] * 2
    assert sim.project("U_Z", (0, 0, 1)).sum() == 6


MISTAKES = [
    ("sim['TT']", KeyError, "`T`"),
    ("sim['dt'] = 'x'", KeyError, "parameter"),
    ("sim[0]", TypeError, "str"),
    ("sim[['T']] = 1", TypeError, "str"),
    ("sim['T'] = np.zeros((8, 6, 4))", ValueError, "z, y, x"),
    ("sim['T'] = np.zeros(192)", ValueError, "(4, 6, 8)"),
    ("sim['T'] = MARKS + 1j", TypeError, "complex"),
    ("sim['T'] = None", TypeError, "object"),
    ("sim['T'] = [[1], [1, 2]]", ValueError, "array"),
    ("sim['T'] = np.ma.masked_less(MARKS, 200)", ValueError, "masked"),
    ("sim.read('T', z=4)", ValueError, "z=4"),
    ("sim.read('T', z=0.5)", TypeError, "slice"),
    ("sim.read('T', z=slice(0, 4, 2))", ValueError, "step"),
    ("sim.params['dtt'] = 1", KeyError, "`dt`"),
    ("sim.params['total']", KeyError, "output"),
    ("sim.params['unset']", KeyError, "unset"),
    ("sim.params['dt'] = 'soon'", TypeError, "number"),
    ("sim.params['dt'] = None", TypeError, "NoneType"),
    ("sim.params['dt'] = 10**400", ValueError, "too large"),
    ("sim.params['count'] = 2**40", ValueError, "2147483647"),
    ("sim.params['count'] = 0.5", TypeError, "whole"),
    ("sim.params['wind'] = (1, 2)", ValueError, "3 values"),
    ("sim.params['law'] = 'CUBIC'", ValueError, "QUADRATIC"),
    ("sim.params['AC_ngrid'] = (4, 4, 4)", ValueError, "AC_ngrid"),
    ("loop = []; loop.append(loop); sim.params['dt'] = loop", ValueError, "nested"),
    ("sim.arrays['table'] = np.zeros((2, 3))", ValueError, "(3, 2)"),
    ("sim.run('inti')", KeyError, "init"),
    ("sim.run('\\udc80')", KeyError, "no "),
    ("sim.run('look_up')", ValueError, "table"),
    ("sim.advance('step', -1)", ValueError, "-1"),
    ("sim.advance('step', 1.5)", TypeError, "float"),
    ("sim.advance(100)", TypeError, "str"),
    ("sim.launch('add')", TypeError, "argument"),
    ("sim.reduce('median', 'T')", ValueError, "rms"),
    ("sim.probe('T', [1, 2])", ValueError, "x, y, z"),
    ("sim.probe('T', [np.nan, 0, 0])", ValueError, "NaN"),
    ("sim.deposit('U', [1, 1, 1], [1, 2])", ValueError, "(3,)"),
    ("sim.view('T', 2)", ValueError, "rank 2"),
    ("sim.simulate(untl=1)", KeyError, "until"),
    ("sim.simulate(every=1)", ValueError, "out"),
    ("sim.simulate(out=object())", TypeError, "`out`"),
    ("sim.restore('nowhere')", FileNotFoundError, "nowhere"),
    ("copy.copy(sim)", TypeError, "save"),
    ("build(backend='abacus')", ValueError, "cuda"),
    ("build(ranks=0)", ValueError, "ranks"),
    ("build(comm=3)", TypeError, "mpi4py"),
    ("build({'dtt': 1})", KeyError, "`dt`"),
    ("alfven.Simulation()", TypeError, "source"),
    ("alfven.Simulation('nowhere.ac')", FileNotFoundError, "nowhere.ac"),
]


@pytest.mark.parametrize("code, kind, text", MISTAKES, ids=[code for code, *_ in MISTAKES])
def test_a_mistake_is_named_and_changes_nothing(code, kind, text):
    sim = build(backend="cpu", ranks=2)
    sim.run("init")
    with pytest.raises(kind) as raised:
        exec(code, {**globals(), "sim": sim, "copy": copy})
    assert isinstance(raised.value, alfven.Error) and text in str(raised.value)
    sim.advance()
    assert np.array_equal(sim["T"], np.roll(MARKS, -1, axis=2) + 0.25)


def test_a_fault_in_a_model_has_its_place():
    with pytest.raises(alfven.ModelError, match=r"(?s)model\.ac:2:.*nothing.*\^"):
        alfven.Simulation(source="Field T\nKernel k() { write(T, nothing) }", params=GRID)


def test_warnings_point_at_the_caller(capfd):
    sim = build(backend="cpu", precision="f32", ranks=2)
    with pytest.warns(alfven.AlfvenWarning, match="dt") as caught:
        sim.params["dt"] = 1e300
    assert [warning.filename for warning in caught] == [__file__]
    assert capfd.readouterr().err == ""


def test_a_restart_gives_the_bits_of_an_unbroken_run(backend, tmp_path, caplog):
    unbroken, first = build(backend="reference"), build(backend=backend, ranks=2)
    unbroken.simulate(steps=7)
    outcome = first.simulate(until=1, out=tmp_path, every=2)
    assert outcome == (4, 1.0, 4, "until", tmp_path / "step-000000004")
    first.advance()
    assert first.save(tmp_path).name == "step-000000005"
    second = build(backend=backend, restart=tmp_path)
    second.advance("step", 2)
    first.restore(tmp_path / "step-000000002")
    first.simulate(steps=5, step=["shift", "sum"])
    for other in first, second:
        assert other.time == unbroken.time and np.array_equal(other["T"], unbroken["T"])
    with caplog.at_level(logging.WARNING, "alfven"):
        build({"dt": 3}, backend=backend, restart=tmp_path)
    assert "dt" in caplog.text


def test_regrid_carries_a_snapshot_onto_a_finer_grid(tmp_path):
    def ring(points, **options):
        params = {"AC_ngrid": (points, 1, 1), "AC_len": (2 * np.pi, 1, 1)}
        source = "Field T\nKernel step() {}"
        return alfven.Simulation(source=source, params=params, backend="reference", **options)

    coarse = ring(16)
    coarse["T"] = np.sin(coarse.coords["x"]).reshape(coarse.shape)
    coarse.save(tmp_path)
    with pytest.raises(alfven.Error, match="regrid"):
        ring(40, restart=tmp_path)
    built, restored, run = ring(40, restart=tmp_path, regrid=True), ring(40, regrid=True), ring(40)
    restored.restore(tmp_path)
    run.simulate(steps=0, restart=tmp_path, regrid=True)
    for fine in built, restored, run:
        assert np.abs(fine["T"] - np.sin(fine.coords["x"])).max() < 1e-7


def test_options_take_python_values():
    source = "Field T\nKernel k() { write(T, HEIGHT / 4) }"
    sim = alfven.Simulation(
        source=source, params=GRID, define={"HEIGHT": 2.0}, ranks=2, decompose=(2, 1, 1)
    )
    assert sim.simulate(init=[], step="k", steps=1e1).step == 10
    assert sim.reduce("max", "T") == 0.5 and sim.view("T", 1).shape == (4, 6, 4)


def test_switches_number_the_fields_and_a_run_saves_those_that_it_is_given(tmp_path):
    source = """run_const int n
        Field IDLE
        field_order(n) Field T
        Kernel warm() { write(Field(n), T + IDLE + 1.0) }"""
    sim = alfven.Simulation(source=source, params={**GRID, "n": 0})
    assert sim.fields == ["T", "IDLE"]
    sim.simulate(step="warm", steps=2, out=tmp_path, fields=["T"])
    assert [file.name for file in (tmp_path / "latest").glob("*.npy")] == ["T.npy"]
    again = alfven.Simulation(source=source, restart=tmp_path)
    assert again.fields == sim.fields and (again["T"] == 2).all() and not again["IDLE"].any()


def test_it_describes_itself():
    sim = build(backend="cpu")
    assert sim.fields == ["T", "U_X", "U_Y", "U_Z"] and sim.steps == ["init", "step", "endless"]
    assert all(text in repr(sim) for text in (MODEL.name, "8 x 6 x 4 on cpu", "step 0", "dt, "))
    assert repr(sim.outputs) == "{'total': 0.0}"
    assert ("dt", "parameter", "real", "the time step", False, []) in sim.declarations
    assert "wall_time:" in sim.simulate.__doc__ and "threads:" in alfven.Simulation.__doc__
    sim.close()
    assert "closed" in repr(sim)
    with pytest.raises(alfven.BrokenError, match="closed"):
        sim.advance()

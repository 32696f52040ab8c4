"""Astaroth's stock program, through the keywords."""

import alfven
import numpy as np

SOURCE = """
#include "standalone_params.h"
Field F, G
Kernel grow(real dt) { write(F, F + dt) }
Kernel limit() { reduce_min(0.5, AC_dt_min) }
BoundConds box { periodic(BOUNDARY_XYZ) }
ComputeSteps AC_rhs(box) { grow(AC_dt) }
ComputeSteps AC_calc_timestep(box) { limit() }
"""
PARAMS = {"AC_ngrid": (6, 4, 5), "AC_max_steps": 4, "AC_save_steps": 2}


def test_a_varfile_starts_a_run_that_writes_astaroths_series(backend, tmp_path):
    fields, varfile = np.random.default_rng(0).random((2, 11, 10, 12)), tmp_path / "var.dat"
    fields.tofile(varfile)
    first = fields[:, 3:-3, 3:-3, 3:-3]
    with alfven.Simulation(source=SOURCE, params=PARAMS, backend=backend, restart=varfile) as sim:
        assert np.array_equal(sim["G"], first[1])
        assert sim.simulate(out=tmp_path / "out", format="astaroth").stopped_by == "steps"
        series = np.genfromtxt(tmp_path / "out" / "timeseries.ts", names=True)
        assert series["step"].tolist() == [0, 2, 4]
        assert np.allclose(series["F_max"], first[0].max() + series["t_step"])
        sim.restore(varfile)
        assert sim.time == 0 and np.array_equal(sim["F"], first[0])

"""Prints what calls from Python cost, on a grid so small that their work is next to nothing.

python3 benchmarks/python_calls.py [BACKEND]
"""

import sys
import timeit

import alfven

MODEL = """
Field T
real dt = 0.1
global output real total
Kernel warm() { write(T, T + dt) }
BoundConds box { periodic(BOUNDARY_XYZ) }
ComputeSteps step(box) { warm() }
"""
CALLS = [
    'sim.advance("step", 1)',
    'sim.run("warm")',
    'sim.params["dt"]',
    'sim.params["dt"] = 0.1',
    'sim.outputs["total"]',
    'sim.reduce("max", "T")',
    'sim["T"]',
    'sim["T"] = field',
    'sim.view("T")',
    "sim.time",
]
REPEATS = 2000

backend = sys.argv[1] if sys.argv[1:] else "cpu"
sim = alfven.Simulation(source=MODEL, params={"AC_ngrid": (4, 4, 4)}, backend=backend)
field = sim["T"]
for call in CALLS:
    seconds = min(timeit.repeat(call, number=REPEATS, repeat=9, globals=globals()))
    print(f"| `{call}` | {1e6 * seconds / REPEATS:.1f} µs |")

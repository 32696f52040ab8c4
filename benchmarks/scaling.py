#!/usr/bin/env python3
"""Prints a model of weak and strong scaling of the MHD step, as a Markdown table.

It takes the compute and pack times that `alfven bench` measures on one GPU at 256^3 in f64, with
ALFVEN_FORCE_AXES=xyz. All else is assumed; docs/scaling.md explains the model.
"""

import argparse
import itertools
import math

FIELDS, LAYERS, BYTES, EXCHANGES = 8, 3, 8, 3
MEASURED_SIZE = (256, 256, 256)
STRONG_SIZE = 1024
GPUS_PER_NODE = 8
# Bytes per second that one GPU can send, within its node and out of it.
NODE_RATE, NETWORK_RATE = 200e9, 25e9
# Seconds for each exchange: launches, signals and the latency of a message.
OVERHEAD = 50e-6


def halo_bytes(size: tuple[int, ...], direction: tuple[int, ...]) -> int:
    """The bytes of one segment in one exchange."""
    points = math.prod(LAYERS if step else side for side, step in zip(size, direction, strict=True))
    return points * FIELDS * BYTES


def segments() -> list[tuple[int, ...]]:
    """Faces and edges: the MHD stencils read no corner."""
    directions = itertools.product((-1, 0, 1), repeat=3)
    return [direction for direction in directions if 1 <= sum(map(abs, direction)) <= 2]


def step_seconds(gpus: int, side: int, compute: float, pack: float) -> tuple[float, float]:
    """A step on cubic subdomains, without and with overlap."""
    size = (side, side, side)
    sent = sum(halo_bytes(size, direction) for direction in segments())
    compute *= math.prod(size) / math.prod(MEASURED_SIZE)
    pack *= sent / sum(halo_bytes(MEASURED_SIZE, direction) for direction in segments())
    # A node holds 2 x 2 x 2 subdomains, so a half of the faces and a quarter of the edges stay on it.
    staying = sum(halo_bytes(size, way) / 2 ** sum(map(abs, way)) for way in segments())
    leaving = sent - staying if gpus > GPUS_PER_NODE else 0
    transfer = EXCHANGES * ((sent - leaving) / NODE_RATE + leaving / NETWORK_RATE)
    fixed = pack + EXCHANGES * OVERHEAD
    inner = compute * (1 - 2 * LAYERS / side) ** 3
    return compute + fixed + transfer, compute + fixed + max(0, transfer - inner)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("compute_ms", type=float)
    parser.add_argument("pack_ms", type=float)
    arguments = parser.parse_args()
    compute, pack = arguments.compute_ms / 1e3, arguments.pack_ms / 1e3
    print("| scaling | GPUs | subdomain | ms per step | efficiency | with overlap | efficiency |")
    print("|---|---|---|---|---|---|---|")
    for kind, across in itertools.product(("weak", "strong"), (2, 4, 8, 16)):
        side = MEASURED_SIZE[0] if kind == "weak" else STRONG_SIZE // across
        ideal = compute * side**3 / math.prod(MEASURED_SIZE)
        times = step_seconds(across**3, side, compute, pack)
        cells = " | ".join(f"{1e3 * time:.2f} | {ideal / time:.0%}" for time in times)
        print(f"| {kind} | {across**3:,} | {side}³ | {cells} |")


if __name__ == "__main__":
    main()

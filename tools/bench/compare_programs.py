#!/usr/bin/env python3
"""Checks and times the graphs in programs/ beside XLA and Inductor, and prints the worst ratios first.

A case is named PROGRAM-SIZE. A ratio is the best peer's time over Sinter's. Results are judged by the same
formula in NumPy with float64.
"""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE / "peers"))
from graph_cases import Case, add_options, compare_cases  # noqa: E402
from peers import PEERS, JaxOps, Prepared, TorchOps  # noqa: E402
from workloads import Array, Ops, Random, Workload  # noqa: E402

BINOMIAL = (0.0625, 0.25, 0.375, 0.25, 0.0625)
BT601 = ((66, 129, 25, 16), (-38, -74, 112, 128), (112, -94, -18, 128))


def fir_filter(xp: Ops, signal: Array, taps: Array) -> Array:
    outputs = len(signal) - len(taps) + 1
    return sum(signal[i : i + outputs] * taps[i] for i in range(len(taps)))


def iir_filter(xp: Ops, signal: Array) -> Array:
    def step(state: tuple[Array, Array], sample: Array) -> tuple[tuple[Array, Array], Array]:
        y = sample + 1.2 * state[0] - 0.72 * state[1]
        return (y, state[0]), y

    if isinstance(xp, TorchOps):
        raise NotImplementedError("PyTorch has no public scan")
    state = (0 * signal[0], 0 * signal[0])
    if isinstance(xp, JaxOps):
        return xp.jax.lax.scan(step, state, signal)[1]
    out = np.empty_like(signal)
    for t, sample in enumerate(signal):
        state, out[t] = step(state, sample)
    return out


def blur(xp: Ops, image: Array) -> Array:
    h, w = image.shape
    smeared: Array = sum(tap * image[:, i : i + w - 4] for i, tap in enumerate(BINOMIAL))
    return sum(tap * smeared[i : i + h - 4] for i, tap in enumerate(BINOMIAL))


def cast(xp: Ops, x: Array, name: str) -> Array:
    return x.to(getattr(xp.torch, name)) if isinstance(xp, TorchOps) else x.astype(name)


def rgb_to_yuv(xp: Ops, rgb: Array) -> Array:
    r, g, b = (cast(xp, rgb[:, i : i + 1], "int32") for i in range(3))
    planes = [((x * r + y * g + z * b + 128) >> 8) + offset for x, y, z, offset in BT601]
    return xp.concat([cast(xp, plane, "uint8") for plane in planes], 1)


def histogram(xp: Ops, samples: Array) -> Array:
    bins = cast(xp, ((samples + 4) * 32).clip(0, 255), "int64")
    if isinstance(xp, TorchOps):
        ones = xp.torch.ones_like(bins, dtype=xp.torch.int32)
        return ones.new_zeros(256).scatter_add(0, bins, ones)
    if isinstance(xp, JaxOps):
        return xp.scatter_add(xp.jax.numpy.zeros(256, "int32"), bins, 1)
    return np.bincount(bins, minlength=256).astype(np.int32)


def covariance(xp: Ops, x: Array) -> Array:
    centred = x - x.mean(0)
    return centred.T @ centred / len(x)


def weighted_moments(xp: Ops, x: Array, weights: Array) -> tuple[Array, ...]:
    mass = weights.sum()
    mean = (weights * x).sum() / mass
    return mean, *((weights * (x - mean) ** power).sum() / mass for power in (2, 3, 4))


def heat_step(xp: Ops, u: Array) -> Array:
    i = slice(1, -1)
    six = u[:-2, i, i] + u[2:, i, i] + u[i, :-2, i] + u[i, 2:, i] + u[i, i, :-2] + u[i, i, 2:]
    interior = 0.4 * u[i, i, i] + 0.1 * six
    if isinstance(xp, JaxOps):
        return u.at[i, i, i].set(interior)
    out = u.clone() if isinstance(xp, TorchOps) else u.copy()
    out[i, i, i] = interior
    return out


def lennard_jones(xp: Ops, position: Array) -> Array:
    apart = [position[:, i, None] - position[:, i] for i in range(3)]
    r2 = apart[0] * apart[0] + apart[1] * apart[1] + apart[2] * apart[2]
    s2 = xp.where((0 < r2) & (r2 < 6.25), 1 / r2, 0)
    s6 = s2 * s2 * s2
    strength = (48 * s6 - 24) * s6 * s2
    return xp.concat([(strength * d).sum(1)[:, None] for d in apart], 1)


def pagerank_step(xp: Ops, rank: Array, degree: Array, source: Array, target: Array) -> Array:
    sent = (rank / degree)[source]
    if isinstance(xp, TorchOps):
        received = xp.torch.zeros_like(rank).scatter_add(0, target, sent)
    elif isinstance(xp, JaxOps):
        received = xp.scatter_add(xp.jax.numpy.zeros_like(rank), target, sent)
    else:
        received = np.bincount(target, sent, len(rank))
    return 0.85 * received + 0.15


def min_plus(xp: Ops, distance: Array) -> Array:
    routes = distance[:, :, None] + distance
    return routes.amin(1) if isinstance(xp, TorchOps) else routes.min(1)


def lattice(r: Random, side: int) -> list[Array]:
    """Particles on a shaken grid, on multiples of 1/64 so that every side agrees on who is within reach."""
    sites = np.indices((side,) * 3).reshape(3, -1).T
    return [np.ascontiguousarray((72 * sites + r.index(8, side**3, 3)) / 64, np.float32)]


def web(r: Random, n: int) -> list[Array]:
    source = np.sort(r.index(n, 10 * n))
    degree = np.maximum(np.bincount(source, minlength=n), 1).astype(np.float32)
    return [r.uniform(0.5, 1.5, n), degree, source, r.index(n, 10 * n)]


# The inputs for a size, then the medium and the large size.
PROGRAMS: dict[Callable[..., Array], tuple[Callable[[Random, int], list[Array]], int, int]] = {
    fir_filter: (lambda r, n: [r.normal(n), r.normal(31)], 48000, 2000003),
    iir_filter: (lambda r, n: [r.normal(n, 8)], 4800, 96000),
    blur: (lambda r, h: [r.normal(h, h * 16 // 9)], 270, 2160),
    rgb_to_yuv: (lambda r, n: [r.index(256, n, 3).astype(np.uint8)], 320 * 240, 1920 * 1080),
    histogram: (lambda r, n: [r.grid(n) + r.grid(n)], 50000, 4000037),
    covariance: (lambda r, n: [r.uniform(0, 1, n, 37, dtype=float)], 1000, 100003),
    weighted_moments: (lambda r, n: [*r.uniform(0, 1, 2, n, dtype=float) ** 2], 30000, 3000017),
    heat_step: (lambda r, n: [r.uniform(0, 1, n, n, n)], 42, 190),
    lennard_jones: (lattice, 7, 13),
    pagerank_step: (web, 5000, 200003),
    min_plus: (lambda r, n: [r.uniform(1, 9, n, n)], 67, 301),
}
FORMULAS = {formula.__name__: formula for formula in PROGRAMS}
SIZES = ["medium", "large"]


def case_named(name: str) -> Case:
    program, size = name.split("-")
    make_inputs, *extents = PROGRAMS[FORMULAS[program]]
    workload = Workload("program", FORMULAS[program], make_inputs, constants=0, flops=None)

    def reference(inputs: list[Array]) -> list[Array]:
        with np.errstate(divide="ignore"):
            results = workload(Ops(), *(x.astype(float) if x.dtype.kind == "f" else x for x in inputs))
        return [y.astype(inputs[0].dtype) if y.dtype.kind == "f" else y for y in results]

    def prepare(peer: str, inputs: list[Array], threads: int) -> Prepared:
        return PEERS[peer](workload, inputs, threads)

    graph = (HERE / "programs" / f"{program}.sir").read_text()
    return Case(graph, lambda: make_inputs(Random(), extents[SIZES.index(size)]), reference, prepare)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=FORMULAS, default=list(FORMULAS))
    parser.add_argument("--size", nargs="+", choices=SIZES, default=SIZES)
    add_options(parser, ["xla", "inductor"])
    options = parser.parse_args()
    names = [f"{program}-{size}" for program in options.only for size in options.size]
    return compare_cases(names, case_named, options)


if __name__ == "__main__":
    sys.exit(main())

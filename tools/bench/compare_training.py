#!/usr/bin/env python3
"""Times one training step of the Fashion-MNIST example beside torch.compile and jax.jit.

A step is the forward pass, the backward pass and Adam's update, on the first images of the training set.
Each program runs in its own process, pinned to as many CPUs as it has threads, and counts at its better
thread count. A ratio is the best peer's time over Sinter's.
"""

import argparse
import functools
import gzip
import json
import math
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

# As in examples/fashion_mnist/models.h. Convolution weights are OHWI.
WEIGHTS: dict[str, list[tuple[int, ...]]] = {
    "mlp": [(256, 784), (128, 256), (10, 128)],
    "cnn": [(16, 3, 3, 1), (32, 3, 3, 16), (10, 7 * 7 * 32)],
}
WANTED = {"mlp": 2.0, "cnn": 1.3}
RATE = 1e-3

Step = Callable[[], float]


def initial_parameters(model: str) -> list[Any]:
    random = np.random.default_rng(1)
    parameters = []
    for shape in WEIGHTS[model]:
        parameters += [random.normal(0, math.sqrt(2 / math.prod(shape[1:])), shape), np.zeros(shape[0])]
    return [p.astype(np.float32) for p in parameters]


def first_batch(data: Path, batch: int) -> tuple[Any, Any]:
    with gzip.open(data / "train-images-idx3-ubyte.gz") as file:
        pixels = np.frombuffer(file.read(16 + batch * 784), np.uint8, offset=16)
    with gzip.open(data / "train-labels-idx1-ubyte.gz") as file:
        labels = np.frombuffer(file.read(8 + batch), np.uint8, offset=8)
    return (pixels.reshape(batch, 784) / 255).astype(np.float32), labels.astype(np.int64)


def torch_step(model: str, images: Any, labels: Any, whole: bool) -> Step:
    """Compiles the whole step, or else the loss, which PyTorch's fused Adam then follows."""
    import torch
    from torch.nn import functional

    torch.compiler.reset()
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    x, y = torch.from_numpy(images), torch.from_numpy(labels)
    tensors = [torch.from_numpy(p) for p in initial_parameters(model)]
    parameters = [p.permute(0, 3, 1, 2) if p.dim() == 4 else p for p in tensors]

    def loss(p: list[Any]) -> Any:
        h = x if model == "mlp" else x.reshape(-1, 28, 28, 1).permute(0, 3, 1, 2)
        for w, b in (p[0:2], p[2:4]):
            if model == "mlp":
                h = functional.linear(h, w, b).relu()
            else:
                h = functional.max_pool2d(functional.conv2d(h, w, b, padding=1).relu(), 2)
        if model == "cnn":
            h = h.permute(0, 2, 3, 1).flatten(1)
        return functional.cross_entropy(functional.linear(h, p[4], p[5]), y)

    if whole:
        moments = [(torch.zeros_like(p), torch.zeros_like(p)) for p in parameters]
        count = torch.zeros(())

        def update() -> Any:
            gradients, value = torch.func.grad_and_value(loss)(parameters)
            count.add_(1)
            size, correction = RATE / (1 - 0.9**count), (1 - 0.999**count).rsqrt()
            for p, (m, v), g in zip(parameters, moments, gradients, strict=True):
                m.copy_(0.9 * m + 0.1 * g)
                v.copy_(0.999 * v + 0.001 * g * g)
                p.sub_(size * m / (v.sqrt() * correction + 1e-8))
            return value

        compiled_update = torch.compile(update, fullgraph=True, dynamic=False)
        return lambda: float(compiled_update())

    optimiser = torch.optim.Adam([p.requires_grad_() for p in parameters], RATE, fused=True)
    compiled_loss = torch.compile(loss, fullgraph=True, dynamic=False)

    def step() -> float:
        optimiser.zero_grad()
        value = compiled_loss(parameters)
        value.backward()
        optimiser.step()
        return float(value.detach())

    return step


def jax_step(model: str, images: Any, labels: Any) -> Step:
    import jax
    import jax.numpy as jnp

    def loss(p: list[Any], x: Any, y: Any) -> Any:
        h = x if model == "mlp" else x.reshape(-1, 28, 28, 1)
        for w, b in (p[0:2], p[2:4]):
            if model == "mlp":
                h = jax.nn.relu(h @ w + b)
            else:
                h = jax.lax.conv_general_dilated(h, w, (1, 1), "SAME", None, None, ("NHWC", "HWIO", "NHWC"))
                h = jax.lax.reduce_window(jax.nn.relu(h + b), -jnp.inf, jax.lax.max, pool, pool, "VALID")
        scores = jax.nn.log_softmax(h.reshape(len(x), -1) @ p[4] + p[5])
        return -jnp.take_along_axis(scores, y[:, None], 1).mean()

    def update(state: Any, x: Any, y: Any) -> Any:
        p, m, v, count = state
        value, g = jax.value_and_grad(loss)(p, x, y)
        count += 1
        size, correction = RATE / (1 - 0.9**count), jax.lax.rsqrt(1 - 0.999**count)
        m = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, m, g)
        v = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, v, g)
        p = jax.tree.map(lambda p, m, v: p - size * m / (jnp.sqrt(v) * correction + 1e-8), p, m, v)
        return (p, m, v, count), value

    pool = (1, 2, 2, 1)
    # JAX's own layouts have the outputs last.
    p = [jnp.asarray(np.moveaxis(w, 0, -1)) for w in initial_parameters(model)]
    state = (p, [jnp.zeros_like(w) for w in p], [jnp.zeros_like(w) for w in p], jnp.zeros(()))
    batch = jnp.asarray(images), jnp.asarray(labels)
    compiled = jax.jit(update, donate_argnums=0)

    def step() -> float:
        nonlocal state
        state, value = compiled(state, *batch)
        return float(value)

    return step


PEERS: dict[str, Callable[[str, Any, Any], Step]] = {
    "torch-step": functools.partial(torch_step, whole=True),
    "torch-loss": functools.partial(torch_step, whole=False),
    "jax": jax_step,
}


def time_step(step: Step) -> float:
    """The median, in nanoseconds, as the example's --time-step takes it."""
    first_loss = step()
    samples: list[float] = []
    end = time.perf_counter() + 0.5
    while len(samples) < 5 or time.perf_counter() < end:
        start = time.perf_counter_ns()
        losses = [step() for _ in range(5)]
        samples.append((time.perf_counter_ns() - start) / len(losses))
    if not losses[-1] < first_loss:
        sys.exit("the loss did not fall")
    return statistics.median(samples)


def measure(options: argparse.Namespace, program: str, threads: int) -> list[float]:
    """One time for each model and batch."""
    cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))[:threads]))
    commands: list[list[Any]] = [[sys.executable, __file__, *sys.argv[1:], "--as", program]]
    if program == "sinter":
        common = [options.sinter, "--time-step", "--data", options.data, "--threads", threads]
        commands = [[*common, "--model", model, "--batch", batch] for model, batch in rows(options)]
    output = b"".join(subprocess.check_output(["taskset", "-c", cpus, *map(str, c)]) for c in commands)
    return [json.loads(line)["ns"] for line in output.splitlines()]


def rows(options: argparse.Namespace) -> list[tuple[str, int]]:
    return [(model, batch) for model in options.model for batch in options.batch]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--sinter", type=Path, default=Path(__file__).parents[2] / "build/bin/fashion_mnist")
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--model", nargs="+", choices=WEIGHTS, default=list(WEIGHTS))
    parser.add_argument("--batch", nargs="+", type=int, default=[64, 512])
    parser.add_argument("--threads", nargs="+", type=int, default=sorted({1, len(os.sched_getaffinity(0))}))
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--as", dest="peer", choices=PEERS, help=argparse.SUPPRESS)
    options = parser.parse_args()

    if options.peer:
        for model, batch in rows(options):
            print(
                json.dumps({"ns": time_step(PEERS[options.peer](model, *first_batch(options.data, batch)))})
            )
        return 0

    programs = ["sinter", *options.peers]
    best = [np.min([measure(options, name, n) for n in options.threads], axis=0) for name in programs]
    print("model batch", *(f"{name + ' us':>14}" for name in programs), " ratio wanted")
    short = False
    for (model, batch), times in zip(rows(options), np.transpose(best), strict=True):
        ratio = min(times[1:]) / times[0]
        short |= ratio < WANTED[model]
        print(
            f"{model:5} {batch:5}",
            *(f"{ns / 1e3:14.0f}" for ns in times),
            f"{ratio:6.2f} {WANTED[model]:6.1f}",
        )
    return int(short)


if __name__ == "__main__":
    sys.exit(main())

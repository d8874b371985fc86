#!/usr/bin/env python3
"""Times the stencil and pointwise workloads beside Halide, scheduled by each of its CPU autoschedulers.

Needs `pip install halide` and a C compiler to link with. Halide is given the exact shapes, as `specialise`
is, and compiles ahead of time. Each side counts at its better thread count, and a ratio is
the best autoscheduler's time over Sinter's. Halide's times include a call through ctypes.
"""

import argparse
import ctypes
import json
import math
import shlex
import statistics
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import halide as hl
import numpy as np

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE / "peers"))
from compare import Row, cell, fastest, launch, make_row, print_table, run_program  # noqa: E402
from peers import median_ns  # noqa: E402
from workloads import WORKLOADS, Array, Ops, check, load  # noqa: E402

NAMES = ["harris", "poly_chain", "bias_gelu", "swiglu", "adam_step"]
AUTOSCHEDULERS = ["Mullapudi2016", "Li2018", "Adams2019"]


def harris(image: Any) -> Any:
    """The workload's formula, with each of its arrays as a stage for the autoscheduler to place."""
    x, y = hl.Var("x"), hl.Var("y")

    def stage(value: Any) -> Any:
        func = hl.Func()
        func[x, y] = value
        return func

    def box(value: Any) -> Any:
        term = stage(value)
        column = stage(term[x, y] + term[x, y + 1] + term[x, y + 2])
        return stage(column[x, y] + column[x + 1, y] + column[x + 2, y])[x, y]

    dx, dy = stage(image[x + 2, y] - image[x, y]), stage(image[x, y + 2] - image[x, y])
    gx = stage(dx[x, y] + 2 * dx[x, y + 1] + dx[x, y + 2])[x, y]
    gy = stage(dy[x, y] + 2 * dy[x + 1, y] + dy[x + 2, y])[x, y]
    xx, yy, xy = box(gx * gx), box(gy * gy), box(gx * gy)
    return stage(xx * yy - xy * xy - hl.f32(0.04) * (xx + yy) * (xx + yy))


def pointwise(name: str, inputs: list[Any]) -> Any:
    """The workload's own formula, applied to Halide's expressions."""
    xp = Ops(erf=hl.erf)
    xp.exp, xp.sqrt = hl.exp, hl.sqrt
    position = [hl.Var() for _ in range(inputs[0].dimensions())]
    with warnings.catch_warnings(action="ignore"):  # that Python's numbers become float32
        values = WORKLOADS[name](xp, *(x[position[: x.dimensions()]] for x in inputs))
    assert all(value.type() == hl.Float(32) for value in values)
    func = hl.Func()
    func[position] = values if len(values) > 1 else values[0]
    return func


def fix_shape(buffer: Any, shape: tuple[int, ...]) -> None:
    """Halide lists the innermost axis first."""
    for axis, extent in enumerate(reversed(shape)):
        stride = math.prod(shape[len(shape) - axis :])
        buffer.dim(axis).set_bounds(0, extent).set_stride(stride).set_estimate(0, extent)


def build(folder: Path, autoscheduler: str, threads: int) -> None:
    """Writes AUTOSCHEDULER.so, with the function `kernel`."""
    name, arrays, shape = folder.parent.name, load(folder, "in"), load(folder, "ref")[0].shape
    inputs = [hl.ImageParam(hl.Float(32), x.ndim) for x in arrays]
    if name != "harris":
        func = pointwise(name, inputs)
    elif autoscheduler == "Adams2019":  # Its schedules compute past the edges, and would read past them.
        func = harris(hl.BoundaryConditions.repeat_edge(inputs[0]))
    else:
        func = harris(inputs[0])
    func.set_estimates([(0, extent) for extent in reversed(shape)])
    for buffer, x in zip(inputs, arrays, strict=True):
        fix_shape(buffer, x.shape)
    fix_shape(func.output_buffers()[0], shape)  # The others follow the first.
    target = hl.get_host_target().with_feature(hl.TargetFeature.NoBoundsQuery)
    pipeline, stem = hl.Pipeline(func), folder / autoscheduler
    pipeline.apply_autoscheduler(target, hl.AutoschedulerParams(autoscheduler, {"parallelism": str(threads)}))
    pipeline.compile_to_object(f"{stem}.o", inputs, "kernel", target)
    subprocess.run(["cc", "-shared", f"{stem}.o", "-o", f"{stem}.so"], check=True)


class HalideBuffer(ctypes.Structure):
    """halide_buffer_t, of float32."""

    _fields_ = (
        ("device", ctypes.c_uint64),
        ("device_interface", ctypes.c_void_p),
        ("host", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("type_code", ctypes.c_uint8),
        ("type_bits", ctypes.c_uint8),
        ("type_lanes", ctypes.c_uint16),
        ("dimensions", ctypes.c_int32),
        ("dim", ctypes.c_void_p),
        ("padding", ctypes.c_void_p),
    )

    def __init__(self, x: Array) -> None:
        self.axes = np.array([(0, n, s // 4, 0) for n, s in zip(x.shape, x.strides, strict=True)][::-1], "i4")
        super().__init__(0, None, x.ctypes.data, 0, 2, 32, 1, x.ndim, self.axes.ctypes.data)


def aligned_zeros(shape: tuple[int, ...]) -> Array:
    """On a cache line, as Sinter's tensors are."""
    store = np.zeros(math.prod(shape) + 16, np.float32)
    return store[-store.ctypes.data % 64 // 4 :][: math.prod(shape)].reshape(shape)


def time_library(library: Path, threads: int) -> dict[str, Any]:
    folder, code = library.parent, ctypes.CDLL(str(library))
    inputs = load(folder, "in")
    arrays = [aligned_zeros(x.shape) for x in inputs + load(folder, "ref")]
    for copy, x in zip(arrays, inputs, strict=False):
        copy[...] = x
    buffers = [ctypes.byref(HalideBuffer(x)) for x in arrays]
    code.halide_set_num_threads(threads)
    code.kernel(*buffers)
    ns = median_ns(partial(code.kernel, *buffers))
    code.halide_shutdown_thread_pool()
    return {"threads": threads, "ns": ns} | check(folder, arrays[len(inputs) :])


def measure(name: str, size: str, dims: dict[str, int], options: argparse.Namespace) -> Row:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, name, size)
        row = make_row(name, size, dims, folder)
        results = row["results"] = {side: [] for side in [*AUTOSCHEDULERS, "sinter"]}
        for autoscheduler in AUTOSCHEDULERS:
            build(folder, autoscheduler, max(options.threads))
        for threads in options.threads:
            process = launch([*options.wrap, sys.executable, __file__, "--worker", str(folder)], threads)
            if process.returncode != 0:
                sys.exit(f"Halide failed on {name} {size}: {process.stderr}")
            for autoscheduler, result in json.loads(process.stdout).items():
                results[autoscheduler].append(result)
            ours = run_program([*options.wrap, str(options.sinter), name], folder, threads)
            results["sinter"].append({"threads": threads} | (ours or {"failure": "no such workload"}))
    return row


def ratio(row: Row) -> float:
    times = [result["ns"] for name in AUTOSCHEDULERS if (result := fastest(row, name))]
    ours = fastest(row, "sinter")
    return min(times) / ours["ns"] if times and ours else 0.0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--sinter", type=Path, default=HERE.parents[1] / "build/bin/sinter-bench")
    add("--sizes", metavar="FILE", type=Path, default=HERE / "peers/sizes.json")
    add("--only", nargs="+", choices=NAMES, default=NAMES)
    add("--size", nargs="+", default=["medium", "large"])
    add("--threads", nargs="+", type=int, default=[1, 2])
    add("--wrap", type=shlex.split, default=[], help="a prefix for timed processes, such as 'nice -n -9'")
    add("--worker", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        threads = options.threads[0]
        print(json.dumps({x: time_library(options.worker / f"{x}.so", threads) for x in AUTOSCHEDULERS}))
        return 0

    for autoscheduler in AUTOSCHEDULERS:
        hl.load_plugin(str(next(Path(hl.install_dir()).glob(f"lib*/*_{autoscheduler.lower()}.so"))))
    sizes, sides = json.loads(options.sizes.read_text()), [*AUTOSCHEDULERS, "sinter"]
    rows = [measure(name, size, sizes[name][size], options) for name in options.only for size in options.size]
    print_table(
        ["workload", "size", *sides, "ratio"],
        [[r["workload"], r["size"], *(cell(r, side) for side in sides), f"{ratio(r):.2f}"] for r in rows],
    )
    if not all(ratios := [ratio(row) for row in rows]):
        return 1
    print(f"Geometric mean {statistics.geometric_mean(ratios):.2f}")
    return 0


if __name__ == "__main__":
    sys.exit(main())

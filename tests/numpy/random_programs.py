"""Runs seeded random programs through `sinter run`, and checks every node against NumPy.

Each node is an output, and NumPy computes it from the values that Sinter gave its operands, so errors do not
add up and most nodes must match exactly. NumPy has no bf16, so that type is left out.
"""

import argparse
import math
import operator
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

TYPES = {"bool": np.dtype(bool)} | {
    f"{kind}{bits}": np.dtype(f"{kind}{bits // 8}")
    for kind in "iuf"
    for bits in (8, 16, 32, 64)
    if (kind, bits) != ("f", 8)
}
NAMES = {dtype: name for name, dtype in TYPES.items()}


def truncated_quotient(a: Any, b: Any) -> Any:
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


def saturating_cast(x: Any, dtype: Any) -> Any:
    if x.dtype.kind != "f" or dtype.kind not in "iu":
        return x.astype(dtype)
    limits = np.iinfo(dtype)
    return np.clip(np.trunc(np.nan_to_num(x.astype(np.longdouble))), limits.min, limits.max).astype(dtype)


# By the kinds of element that they take.
EXACT: dict[str, dict[str, Any]] = {
    "biuf": {name: getattr(np, name) for name in "equal not_equal less less_equal minimum maximum".split()},
    "iuf": {name: getattr(np, name) for name in "add subtract multiply remainder negative abs sign".split()}
    | {"modulo": np.fmod, "divide": truncated_quotient},
    "biu": {name: getattr(np, name) for name in "bitwise_and bitwise_or bitwise_xor".split()}
    | {"bitwise_invert": np.invert},
    "iu": {"shift_left": np.left_shift, "shift_right": np.right_shift, "floor_divide": np.floor_divide},
    "f": {name: getattr(np, name) for name in "floor ceil trunc sqrt copysign nextafter".split()}
    | {"round": np.rint},
}
ROUNDED: dict[str, Any] = (
    {name: getattr(np, name) for name in "exp exp2 expm1 log log2 log10 log1p hypot floor_divide".split()}
    | {name: getattr(np, name) for name in "sin cos tan sinh cosh tanh".split()}
    | {"a" + name: getattr(np, "arc" + name) for name in "sin cos tan tan2 sinh cosh tanh".split()}
    | {
        "pow": np.power,
        "erf": np.vectorize(math.erf, [float]),
        "rsqrt": lambda x: 1 / np.sqrt(x),
        "sigmoid": lambda x: 1 / (1 + np.exp(-x.astype(np.longdouble))),
    }
)


@dataclass
class Node:
    name: str
    value: Any
    operands: tuple["Node", ...] = ()
    compute: Callable[..., Any] | None = None
    # The size that an error is measured against, given the operands. None demands equality.
    scale: Callable[..., Any] | None = None


class Program:
    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.lines = ["sir 1"]
        self.nodes: list[Node] = []
        x = self.fresh()
        for _ in range(14):
            step = self.pick(
                [self.elementwise] * 4 + [self.cast, self.view, self.piece, self.reduce, self.index]
            )
            x = step(x if 0 < x.value.ndim < 5 and 0 < x.value.size < 3000 else self.fresh())

    def pick(self, choices: Any) -> Any:
        return list(choices)[self.random.integers(len(choices))]

    def between(self, low: int, high: int) -> int:
        return int(self.random.integers(low, high + 1))

    def fresh(self) -> Node:
        return self.like(self.pick(TYPES.values()), [self.between(1, 9) for _ in range(self.between(1, 3))])

    def like(self, dtype: Any, shape: Any) -> Node:
        values = self.random.normal(size=shape) * self.pick(
            [1, 5, 300] if dtype.kind == "f" else [4, 60, 1e15]
        )
        if dtype.kind != "f":
            return self.input(
                values > 0 if dtype.kind == "b" else np.asarray(values).astype(np.int64).astype(dtype)
            )
        special = self.random.choice([0.0, -0.0, np.inf, -np.inf, np.nan, 1.0, 2.5], shape)
        return self.input(
            np.where(self.random.random(shape) < self.pick([0, 0.1]), special, values).astype(dtype)
        )

    def input(self, value: Any) -> Node:
        self.nodes.append(Node(f"x{len(self.nodes)}", np.asarray(value)))
        self.lines.append(f"input {self.heading(self.nodes[-1])}")
        return self.nodes[-1]

    @staticmethod
    def heading(node: Node) -> str:
        return f"{node.name}: {NAMES[node.value.dtype]}{list(node.value.shape)}"

    def add(self, op: str, operands: list[Node], compute: Any, scale: Any = None, **fields: Any) -> Node:
        value = np.asarray(compute(*(x.value for x in operands)))
        self.nodes.append(Node(f"v{len(self.nodes)}", value, tuple(operands), compute, scale))
        arguments = [x.name for x in operands] + [f"{key}={given}" for key, given in fields.items()]
        self.lines.append(f"{self.heading(self.nodes[-1])} = {op}({', '.join(arguments)})")
        return self.nodes[-1]

    def elementwise(self, x: Node) -> Node:
        dtype = x.value.dtype
        other = self.like(dtype, [self.pick([1, n, n]) for n in x.value.shape[self.between(0, 1) :]])
        if self.between(0, 9) == 0:
            return self.add("where", [self.like(TYPES["bool"], x.value.shape), x, other], np.where)
        exact = [row for kinds, rows in EXACT.items() if dtype.kind in kinds for row in rows.items()]
        rounded = dtype.kind == "f" and self.between(0, 1) == 0
        name, function = self.pick(ROUNDED.items() if rounded else exact)
        if dtype.kind != "f" and name in ("divide", "modulo", "floor_divide", "remainder"):
            other = self.input(np.where(other.value == 0, dtype.type(3), other.value))
        operands = [x, other][: 2 if name == "divide" else getattr(function, "nin", 1)]
        if not rounded:
            return self.add(name, operands, function)

        def wide(*values: Any) -> Any:
            return function(*(value.astype(float) for value in values))

        return self.add(name, operands, lambda *v: wide(*v).astype(dtype), lambda *v: abs(wide(*v)))

    def cast(self, x: Node) -> Node:
        dtype = self.pick(TYPES.values())
        if dtype.itemsize == x.value.itemsize and "b" not in (dtype.kind, x.value.dtype.kind):
            return self.add("bit_cast", [x], lambda v: v.view(dtype))
        return self.add("cast", [x], lambda v: saturating_cast(v, dtype))

    def region(self, shape: Any) -> tuple[tuple[slice, ...], dict[str, Any]]:
        starts = [self.between(0, n - 1) for n in shape]
        steps = [self.pick([1, 1, 2, -1, -3]) for _ in shape]
        return tuple(slice(a, None, s) for a, s in zip(starts, steps, strict=True)), {
            "starts": starts,
            "steps": steps,
        }

    def view(self, x: Node) -> Node:
        shape = x.value.shape
        order = [int(k) for k in self.random.permutation(len(shape))]
        match self.between(0, 4):
            case 0:
                return self.add("permute", [x], lambda v: v.transpose(order), axes=order)
            case 1:
                return self.add("reshape", [x], lambda v: v.reshape(shape[order[0]], -1))
            case 2:
                return self.add("broadcast", [x], lambda v: np.broadcast_to(v, (3, *shape)))
            case 3:
                region, fields = self.region(shape)
                return self.add("slice", [x], lambda v: v[region], **fields)
        axis, steps = order[0], [self.between(1, 3), self.between(1, 2)]
        span = self.between(1, shape[axis])

        def windows(v: Any) -> Any:
            every = np.lib.stride_tricks.sliding_window_view(v, span, axis)
            return every.take(range(0, every.shape[axis], steps[0]), axis)[..., :: steps[1]]

        return self.add("window", [x], windows, axes=[axis], steps=steps)

    def piece(self, x: Node) -> Node:
        dtype, shape = x.value.dtype, x.value.shape
        match self.between(0, 2):
            case 0:
                pads = [(self.between(0, 2), self.between(0, 2)) for _ in shape]

                def pad(v: Any, fill: Any) -> Any:
                    return np.where(np.pad(np.ones(shape, bool), pads), np.pad(v, pads), fill)

                return self.add("pad", [x, self.like(dtype, [])], pad, starts=[p[0] for p in pads])
            case 1:
                axis = self.between(0, len(shape) - 1)
                other = self.like(dtype, [*shape[:axis], self.between(0, 5), *shape[axis + 1 :]])
                return self.add("concatenate", [other, x], lambda *v: np.concatenate(v, axis), axes=[axis])
        region, fields = self.region(shape)

        def update(v: Any, values: Any) -> Any:
            v = v.copy()
            v[region] = values
            return v

        return self.add("update", [x, self.like(dtype, x.value[region].shape)], update, **fields)

    def reduce(self, x: Node) -> Node:
        if x.value.dtype in (TYPES["bool"], TYPES["f16"]):
            return self.cast(x)
        dtype, axis = x.value.dtype, self.between(0, x.value.ndim - 1)
        name = self.pick("sum sum prod min max argmin argmax scan argsort".split())
        if name == "argsort":
            keys = self.add("cast", [x], lambda v: saturating_cast(v, TYPES["u32"]))
            return self.add(name, [keys], lambda v: np.argsort(v, kind="stable"))
        if name == "scan":
            body, scalar = f"step{len(self.nodes)}", f"{NAMES[dtype]}[]"
            self.lines.append(
                f"body {body} {{\ninput s: {scalar}\ninput e: {scalar}\nt = add(s, e)\noutput t\n}}"
            )
            start = self.input(np.zeros(np.delete(x.value.shape, axis), dtype))
            return self.add(
                name,
                [start, x],
                lambda _, v: np.cumsum(v + dtype.type(0), axis, dtype),
                axes=[axis],
                body=body,
            )
        if name.startswith("arg"):
            return self.add(name, [x], operator.methodcaller(name, axis), axes=[axis])
        axes = (axis,) if name == "prod" else tuple({axis, self.between(0, x.value.ndim - 1)})
        if name in ("min", "max"):
            return self.add(name, [x], operator.methodcaller(name, axes), axes=list(axes))
        wide = operator.methodcaller(name, axes, np.longdouble if dtype.kind == "f" else dtype)
        scale = (lambda v: 4 * wide(abs(v))) if dtype.kind == "f" else None
        return self.add(name, [x], lambda v: wide(v).astype(dtype), scale, axes=list(axes))

    def index(self, x: Node) -> Node:
        shape, axis = list(x.value.shape), self.between(0, x.value.ndim - 1)
        length, shape[axis] = min(shape[axis], 100), self.between(1, 12)
        dtype = self.pick([t for t in TYPES.values() if t.kind in "iu"])
        indices = self.input(self.random.integers(-length * (dtype.kind == "i"), length, shape).astype(dtype))
        places = list(np.indices(shape))
        places[axis] = indices.value.astype(np.int64)
        name = self.pick(["gather", "scatter"] + ["scatter_add"] * (x.value.dtype.kind != "b"))
        if name == "gather":
            return self.add(name, [x, indices], lambda v, _: v[tuple(places)], axes=[axis])

        def scatter(v: Any, _: Any, values: Any) -> Any:
            v = v.copy()
            if name == "scatter":
                v[tuple(places)] = values
            else:
                np.add.at(v, tuple(places), values)
            return v

        return self.add(name, [x, indices, self.like(x.value.dtype, shape)], scatter, axes=[axis])


def check(sinter: str, backend: str, seed: int, folder: Path) -> int:
    """Returns how many nodes it checked."""
    program = Program(seed)
    computed = [node for node in program.nodes if node.compute]
    text = "\n".join(program.lines + [f"output {node.name}" for node in computed])
    (folder / "program.sir").write_text(text)
    command = [sinter, "run", str(folder / "program.sir"), "--backend", backend, "--output-dir", str(folder)]
    for node in program.nodes:
        if not node.compute:
            np.save(folder / node.name, node.value)
            command += ["--input", f"{node.name}={folder / node.name}.npy"]
    if subprocess.run(command, stdout=subprocess.DEVNULL, check=False).returncode != 0:
        sys.exit(f"{text}\nseed {seed} fails on {backend}")

    for k, node in enumerate(computed):
        assert node.compute
        operands = [x.value for x in node.operands]
        got, wanted = np.load(folder / f"out{k}.npy"), np.asarray(node.compute(*operands))
        right = (got == wanted) | ((got != got) & (wanted != wanted))
        if node.scale:
            limits = np.finfo(wanted.dtype)
            right |= abs(got - wanted) <= 5 * (limits.eps * node.scale(*operands) + limits.smallest_subnormal)
        if (got.dtype, got.shape) != (wanted.dtype, wanted.shape) or not right.all():
            sys.exit(f"{text}\nseed {seed} on {backend}: {node.name} has {got[~right]}, not {wanted[~right]}")
        node.value = got
    return len(computed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sinter")
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--count", type=int, default=150)
    parser.add_argument(
        "--backends", nargs="+", default=["reference", "reference", "cpu"], help="taken in turn"
    )
    options = parser.parse_args()
    np.seterr(all="ignore")
    with tempfile.TemporaryDirectory() as folder:
        nodes = sum(
            check(options.sinter, options.backends[seed % len(options.backends)], seed, Path(folder))
            for seed in range(options.first, options.first + options.count)
        )
    print(f"{nodes} nodes of {options.count} programs agree with NumPy")


if __name__ == "__main__":
    main()

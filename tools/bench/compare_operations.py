#!/usr/bin/env python3
"""Times single operations beside NumPy and PyTorch, and prints the worst ratios first.

A case is named OPERATION-TYPE-LAYOUT-SIZE. The layout is that of the first operand, and every side gives a
row-major result. A ratio is the best peer's time over Sinter's; the peers' times include Python's call.
"""

import argparse
import itertools
import random
import re
import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parent / "peers"))
from graph_cases import Case, add_options, compare_cases
from peers import Prepared, from_torch, to_torch
from workloads import BF16, Array

FLOATS = ["f16", "bf16", "f32", "f64"]
INTEGERS = ["i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64"]
NUMBERS = INTEGERS + FLOATS
ALL = ["bool", *NUMBERS]
DTYPES = {name: np.dtype(f"{name[0]}{int(name[1:]) // 8}") for name in NUMBERS if name != "bf16"}
DTYPES |= {"bool": np.dtype(bool), "bf16": BF16}
SIZES = {"small": (16, 48), "large": (1021, 1543), "narrow": (100003, 7)}
MATMUL_COLUMNS = 64


@dataclass(frozen=True)
class Layout:
    stored: Callable[[int, int], tuple[int, ...]]
    node: str  # makes x from the input `stored`
    view: Callable[[Any, Array, tuple[int, int]], Array]  # (numpy or torch, stored, shape)


LAYOUTS = {
    "contiguous": Layout(lambda r, c: (r, c), "reshape(stored)", lambda m, x, shape: x),
    "transposed": Layout(lambda r, c: (c, r), "permute(stored, axes=[1, 0])", lambda m, x, shape: x.T),
    "strided": Layout(
        lambda r, c: (r, 2 * c), "slice(stored, starts=[0, 0], steps=[1, 2])", lambda m, x, shape: x[:, ::2]
    ),
    "broadcast": Layout(lambda r, c: (c,), "broadcast(stored)", lambda m, x, shape: m.broadcast_to(x, shape)),
}


@dataclass(frozen=True)
class Operation:
    """`nodes` make `out` from x and the operands, with the fields that `graph` lists."""

    family: str
    types: list[str]
    nodes: str
    numpy: Callable[..., Array]  # (x, *operands)
    torch: Callable[..., Array]  # (torch, x, *operands)
    operands: tuple[str, ...] = ()  # of: y (like x), mask, weights, index0 and index1 (along that axis)


OPERATIONS: dict[str, Operation] = {}
# Reductions widen first, as the library's do.
WIDEN = "wide: {wide}[{r}, {c}] = cast(x); "


def add_elementwise(name: str, types: list[str], arity: int, numpy: Any = None, torch: str = "") -> None:
    OPERATIONS[name] = Operation(
        "math" if types is FLOATS else "arithmetic",
        types,
        f"out = {name}({'x, y' if arity == 2 else 'x'})",
        numpy or getattr(np, name),
        lambda t, *operands: getattr(t, torch or name)(*operands),
        ("y",) * (arity - 1),
    )


def add_cast(to: str) -> None:
    OPERATIONS[f"cast_{to}"] = Operation(
        "cast",
        [name for name in ALL if name != to],
        f"out: {to}[{{r}}, {{c}}] = cast(x)",
        lambda x: x.astype(DTYPES[to], order="C"),
        lambda t, x: x.to(getattr(t, DTYPES[to].name), memory_format=t.contiguous_format),
    )


def numpy_scatter(x: Array, index: Array, y: Array, axis: int) -> Array:
    out, (rows, columns) = x.copy(), np.indices(x.shape, sparse=True)
    flat = index * x.shape[1] + columns if axis == 0 else rows * x.shape[1] + index
    np.add.at(out.ravel(), flat.ravel(), y.ravel())  # add.at is fast in one dimension only
    return out


def add_along(axis: int) -> None:
    axes, kept, index = f"axes=[{axis}]", "{c}" if axis == 0 else "{r}", f"index{axis}"
    joined = {
        "sum": Operation(
            "reduce",
            ALL,
            WIDEN + f"total = sum(wide, {axes}); out: {{total}}[{kept}] = cast(total)",
            lambda x: x.sum(axis),
            lambda t, x: x.sum(axis),
        ),
        "max": Operation(
            "reduce",
            NUMBERS,
            f"v: {{computed}}[{{r}}, {{c}}] = cast(x); top = max(v, {axes}); out: {{t}}[{kept}] = cast(top)",
            lambda x: x.max(axis),
            lambda t, x: x.amax(axis),
        ),
        "argmax": Operation(
            "argmax",
            NUMBERS,
            f"v: {{computed}}[{{r}}, {{c}}] = cast(x); out = argmax(v, {axes})",
            lambda x: x.argmax(axis),
            lambda t, x: x.argmax(axis),
        ),
        "cumsum": Operation(
            "scan",
            ALL,
            "body step {{; input a: {carried}[]; input b: {carried}[]; c = add(a, b); output c; }}; "
            f"zero: {{carried}}[] = literal(0); start: {{carried}}[{kept}] = broadcast(zero); "
            f"v: {{carried}}[{{r}}, {{c}}] = cast(x); sums = scan(start, v, {axes}, body=step); "
            "out: {total}[{r}, {c}] = cast(sums)",
            lambda x: x.cumsum(axis),
            lambda t, x: x.cumsum(axis),
        ),
        "gather": Operation(
            "gather",
            ALL,
            f"out = gather(x, {index}, {axes})",
            lambda x, i: np.take_along_axis(x, i, axis),
            lambda t, x, i: x.gather(axis, i),
            (index,),
        ),
        "scatter_add": Operation(
            "scatter",
            [*INTEGERS, "f32", "f64"],
            f"out = scatter_add(x, {index}, y, {axes})",
            lambda x, i, y: numpy_scatter(x, i, y, axis),
            lambda t, x, i, y: x.scatter_add(axis, i, y),
            (index, "y"),
        ),
        "concatenate": Operation(
            "move",
            ALL,
            f"out = concatenate(x, y, {axes})",
            lambda x, y: np.concatenate([x, y], axis),
            lambda t, x, y: t.cat([x, y], axis),
            ("y",),
        ),
    }
    OPERATIONS.update({f"{name}{axis}": operation for name, operation in joined.items()})


def add_operations() -> None:
    for name in ("add", "multiply", "maximum", "less", "floor_divide", "remainder"):
        add_elementwise(name, NUMBERS, 2)
    add_elementwise("abs", NUMBERS, 1)
    add_elementwise("bitwise_xor", INTEGERS, 2)
    for name in ("divide", "pow", "atan2", "hypot"):
        add_elementwise(name, FLOATS, 2)
    for name in "sqrt floor exp expm1 log log1p sin tan atan sinh tanh asinh".split():
        add_elementwise(name, FLOATS, 1)
    for to in ALL:
        add_cast(to)
    add_along(0)
    add_along(1)
    OPERATIONS["where"] = Operation(
        "arithmetic",
        ALL,
        "out = where(mask, x, y)",
        lambda x, mask, y: np.where(mask, x, y),
        lambda t, x, mask, y: t.where(mask, x, y),
        ("mask", "y"),
    )
    OPERATIONS["pad"] = Operation(
        "move",
        NUMBERS,
        "out: {t}[{r} + 2, {c} + 2] = pad(x, 0, starts=[1, 1])",
        lambda x: np.pad(x, 1),
        lambda t, x: t.nn.functional.pad(x, (1, 1, 1, 1)),
    )
    OPERATIONS["sort"] = Operation(
        "sort",
        ["u8", "u16", "u32", "u64"],
        "keys: {key}[{r}, {c}] = cast(x); order = argsort(keys); out = gather(x, order, axes=[1])",
        np.sort,
        lambda t, x: x.sort()[0],
    )
    OPERATIONS["argsort"] = Operation(
        "sort",
        ["u8", "u16", "u32", "u64"],
        "keys: {key}[{r}, {c}] = cast(x); out = argsort(keys)",
        lambda x: x.argsort(stable=True),
        lambda t, x: x.argsort(stable=True),
    )
    OPERATIONS["matmul"] = Operation(
        "matmul",
        [*FLOATS, "i32", "i64"],
        "a: {computed}[{r}, {c}] = cast(x); b: {computed}[{c}, {n}] = cast(weights); "
        "rows: {computed}[{r}, {c}, 1] = reshape(a); terms = multiply(rows, b); "
        "total = sum(terms, axes=[1]); out: {t}[{r}, {n}] = cast(total)",
        np.matmul,
        lambda t, x, weights: x @ weights,
        ("weights",),
    )


def signature(operation: Operation, t: str, layout: Layout, r: int, c: int) -> dict[str, tuple[str, Any]]:
    """The type and shape of each input."""
    special = {"mask": ("bool", (r, c)), "weights": (t, (c, MATMUL_COLUMNS))}
    special |= dict.fromkeys(["index0", "index1"], ("i64", (r, c)))
    return {"stored": (t, layout.stored(r, c))} | {x: special.get(x, (t, (r, c))) for x in operation.operands}


def graph(operation: Operation, t: str, layout: Layout, r: int, c: int) -> str:
    computed = "f32" if t in ("f16", "bf16") else t
    wide = computed if t in FLOATS else "u64" if t[0] == "u" else "i64"
    fields = {"t": t, "r": r, "c": c, "n": MATMUL_COLUMNS, "computed": computed, "wide": wide}
    fields |= {"total": t, "carried": "f64"} if t in FLOATS else {"total": wide, "carried": wide}
    fields["key"] = "u64" if t == "u64" else "u32"
    lines = ["sir 1"]
    lines += [
        f"input {x}: {of}{list(shape)}" for x, (of, shape) in signature(operation, t, layout, r, c).items()
    ]
    lines += [f"x: {t}[{r}, {c}] = {layout.node}"]
    # The indentation keeps a body's inputs apart from the graph's.
    lines += [f" {node}" for node in operation.nodes.format(**fields).split("; ")]
    return "\n".join([*lines, "output out\n"])


def elements(rng: np.random.Generator, t: str, shape: tuple[int, ...]) -> Array:
    """Positive, so that they are in every function's domain and survive every cast."""
    if t in FLOATS:
        return (0.125 + 1.25 * rng.random(shape, np.float32)).astype(DTYPES[t])
    return rng.integers(0 if t == "bool" else 1, 2 if t == "bool" else 127, shape, DTYPES[t])


def case_named(name: str) -> Case:
    operation_name, t, layout_name, size = name.split("-")
    operation, layout, shape = OPERATIONS[operation_name], LAYOUTS[layout_name], SIZES[size]

    def inputs() -> list[Array]:
        rng = np.random.default_rng(0)
        return [
            rng.integers(shape[int(x[-1])], size=extents) if "index" in x else elements(rng, of, extents)
            for x, (of, extents) in signature(operation, t, layout, *shape).items()
        ]

    def reference(arrays: list[Array]) -> list[Array]:
        x, *operands = layout.view(np, arrays[0], shape), *arrays[1:]
        if t not in FLOATS or operation.family not in ("math", "reduce", "scan", "matmul"):
            return [operation.numpy(x, *operands)]
        return [operation.numpy(*(a.astype(np.float64) for a in (x, *operands))).astype(x.dtype)]

    def prepare(peer: str, arrays: list[Array], threads: int) -> Prepared:
        if peer == "numpy":
            args = [layout.view(np, arrays[0], shape), *arrays[1:]]
            return Prepared(lambda: [np.ascontiguousarray(operation.numpy(*args))], list)
        import torch

        torch.set_num_threads(threads)
        args = [layout.view(torch, to_torch(arrays[0]), shape), *map(to_torch, arrays[1:])]
        return Prepared(lambda: [operation.torch(torch, *args).contiguous()], from_torch)

    return Case(graph(operation, t, layout, *shape), inputs, reference, prepare)


def choose(pattern: str, sample: int | None, seed: int) -> list[str]:
    """A sample takes from the families in turn, so that the many casts do not crowd out the one sort."""
    families: dict[str, list[str]] = defaultdict(list)
    for key, operation in OPERATIONS.items():
        names = map("-".join, itertools.product([key], operation.types, LAYOUTS, SIZES))
        families[operation.family] += [name for name in names if re.search(pattern, name)]
    rng = random.Random(seed)
    turns = itertools.zip_longest(*(rng.sample(names, len(names)) for names in families.values()))
    return sorted([name for turn in turns for name in turn if name][:sample])


def main() -> int:
    add_operations()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--match", default="", help="a regular expression that a case's name must contain")
    parser.add_argument("--sample", metavar="N", type=int, help="run only this many of them")
    parser.add_argument("--seed", type=int, default=0, help="of the sample")
    parser.add_argument("--list", action="store_true", help="only print the names")
    add_options(parser, ["numpy", "torch"])
    options = parser.parse_args()
    if not (names := choose(options.match, options.sample, options.seed)):
        parser.error("no case matches")
    if options.list:
        print("\n".join(names))
        return 0
    return compare_cases(names, case_named, options)


if __name__ == "__main__":
    sys.exit(main())

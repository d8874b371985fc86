#!/usr/bin/env python3
"""Measures this machine, and prints the costs for its row of codegen/target/machine.cpp.

Each cost is the difference between two small graphs that differ in little else. The clock's rate comes from a
chain of integer multiplications, which take three cycles on every x86 core since 2011.
"""

import argparse
import json
import subprocess
import tempfile
from itertools import pairwise
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CHAIN = 20_000
RESIDENT = 1024  # Floats, of which several tensors fit in any first-level cache.


class Probe:
    def __init__(self, sinter: Path, vector_bytes: int) -> None:
        self.sinter, self.lanes = sinter, vector_bytes // 4
        steps = self.scan("i64", "multiply(s, e)", 3) - self.scan("i64", "multiply(s, e)", 1)
        self.cycle = steps / (2 * 3)

    def time(self, graph: str, threads: int = 1) -> float:
        with tempfile.NamedTemporaryFile("w", suffix=".sir") as file:
            print("sir 1", graph, sep="\n", file=file, flush=True)
            command = [str(self.sinter), "bench", file.name, "--json", f"--threads={threads}"]
            return min(float(json.loads(subprocess.check_output(command))["ns"]) for _ in range(3))

    def scan(self, element: str, step: str, repeats: int) -> float:
        """The time for each element of a scan whose step is a chain of operations on `s`."""
        names = ["s", *(f"s{k}" for k in range(repeats))]
        chain = "\n".join(f"{new} = {step.replace('(s', '(' + old)}" for old, new in pairwise(names))
        body = f"body step {{\ninput s: {element}[]\ninput e: {element}[]\n{chain}\noutput {names[-1]}\n}}"
        inputs = f"input first: {element}[]\ninput x: {element}[{CHAIN}]"
        scan = "y = scan(first, x, axes=[0], body=step, result=0)"
        return self.time(f"{inputs}\n{body}\n{scan}\noutput y") / CHAIN

    def latency(self) -> float:
        return (self.scan("f32", "fma(s, e, e)", 3) - self.scan("f32", "fma(s, e, e)", 1)) / 2 / self.cycle

    def per_vector(self, longer: str, shorter: str, vectors: float) -> float:
        return (self.time(longer) - self.time(shorter)) / vectors / self.cycle

    def arithmetic(self) -> float:
        def product(steps: int) -> str:
            inputs = f"input a: f32[24, {steps}, 1]\ninput b: f32[{steps}, {4 * self.lanes}]"
            return f"{inputs}\np = multiply(a, b)\ny = sum(p, axes=[1])\noutput y"

        return self.per_vector(product(64), product(16), 24 * 48 * 4)

    def load(self) -> float:
        def total(floats: int) -> str:
            return f"input x: i32[{floats}]\ny = sum(x, axes=[0])\noutput y"

        return self.per_vector(total(5 * RESIDENT), total(RESIDENT), 4 * RESIDENT / self.lanes)

    def store(self) -> float:
        def fill(floats: int) -> str:
            return f"input x: f32[]\ny: f32[{floats}] = broadcast(x)\noutput y"

        return self.per_vector(fill(5 * RESIDENT), fill(RESIDENT), 4 * RESIDENT / self.lanes)

    def byte(self, footprint: int, threads: int) -> float:
        """With every thread reading a footprint of its own."""
        graph = f"input x: i32[{threads * footprint // 4096}, 1024]\ny = sum(x, axes=[1])\noutput y"
        return self.time(graph, threads) / footprint / self.cycle

    def fork(self, threads: int) -> float:
        graph = f"input x: f32[{32 * RESIDENT}]\ny = tanh(x)\noutput y"
        return (self.time(graph, threads) - self.time(graph) / threads) / self.cycle


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sinter", type=Path, default=ROOT / "build/bin/sinter")
    parser.add_argument("--vector-bytes", type=int, required=True)
    parser.add_argument("--l2-kib", type=int, required=True)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()

    probe = Probe(options.sinter, options.vector_bytes)
    l2_bytes = options.l2_kib << 10
    costs = {
        "GHz": 1 / probe.cycle,
        "arithmetic": probe.arithmetic(),
        "load": probe.load(),
        "store": probe.store(),
        "latency": probe.latency(),
        "l2_byte": probe.byte(l2_bytes // 3, 1),
        "l3_byte": probe.byte(4 * l2_bytes, 1),
        "memory_byte": probe.byte(256 << 20, options.threads),
        "fork": probe.fork(options.threads),
    }
    for name, cost in costs.items():
        print(f"{name:12} {cost:.3g}")


if __name__ == "__main__":
    main()

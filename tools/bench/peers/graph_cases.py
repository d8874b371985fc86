"""Checks and times .sir graphs through the `sinter` command, beside Python peers in their own processes."""

import argparse
import json
import os
import shlex
import statistics
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from compare import OPENMP_PEERS, Result, crashed, duration, launch, print_table
from peers import Prepared, median_ns, settle_heap
from workloads import TOLERANCE, Array, relative_error, save

ROOT = Path(__file__).resolve().parents[3]
CASES_PER_PROCESS = 40
FLOAT_TOLERANCE = TOLERANCE | {"float16": 2e-3}
# .npy files have no bfloat16, and PyTorch sums unsigned integers as int64.
SAME_BITS = {("bfloat16", "uint16"), ("uint64", "int64")}


@dataclass(frozen=True)
class Case:
    graph: str  # as .sir text
    inputs: Callable[[], list[Array]]  # in the graph's order, and the same on every call
    reference: Callable[[list[Array]], Sequence[Array]]  # the results, in their own types
    prepare: Callable[[str, list[Array], int], Prepared]  # (peer, inputs, threads)


def add_options(parser: argparse.ArgumentParser, peers: list[str]) -> None:
    add = parser.add_argument
    add("--sinter", type=Path, default=ROOT / "build/bin/sinter")
    add("--target", help="the CPU that Sinter compiles for; the peers still use all of this machine's")
    add("--peers", nargs="+", choices=peers, default=peers)
    add("--threads", type=int, default=2)
    add("--peer-ms", type=float, default=250, help="how long a peer is timed on each case")
    add("--wrap", type=shlex.split, default=[], help="a prefix for timed processes, such as 'nice -n -9'")
    add("--graphs", type=Path, help="save the graphs of slow and wrong cases in this folder")
    add("--worker", nargs="+", help=argparse.SUPPRESS)  # a peer, then the folders of its cases


def judge(folder: Path, outputs: Sequence[Array]) -> Result:
    """Nothing, or a "failure" if `outputs` differ from the folder's reference."""
    types = (folder / "types").read_text().split()
    for i, (name, out) in enumerate(zip(types, outputs, strict=True)):
        ref = np.load(folder / f"ref{i}.npy").view(name)
        if (name, out.dtype.name) in SAME_BITS:
            out = out.view(name)
        if (out.dtype, out.size) != (ref.dtype, ref.size):
            return {"failure": f"{out.dtype}{out.shape} instead of {ref.dtype}{ref.shape}"}
        if np.array_equal(out.ravel(), ref.ravel()):
            continue
        error = relative_error(out.astype(np.float64), ref.astype(np.float64))
        if name.startswith(("int", "uint")) or not error <= FLOAT_TOLERANCE.get(name, 0):
            return {"failure": f"wrong values: error {error:.1e}"}
    return {}


def run_sinter(case: Case, folder: Path, options: argparse.Namespace) -> Result:
    """Also fills the folder with the graph, its inputs and the reference."""
    folder.mkdir()
    inputs = case.inputs()
    refs = case.reference(inputs)
    save(folder, "in", inputs)
    save(folder, "ref", refs)
    (folder / "types").write_text(" ".join(ref.dtype.name for ref in refs))
    (folder / "graph.sir").write_text(case.graph)
    names = [line.split()[1].rstrip(":") for line in case.graph.splitlines() if line.startswith("input ")]
    arguments = [str(folder / "graph.sir"), *(f"--input={x}={folder}/in{i}.npy" for i, x in enumerate(names))]
    arguments += [f"--target={options.target}"] if options.target else []
    sinter = ["env", "SINTER_CACHE_DIR=", str(options.sinter)]
    for command in (
        [*sinter, "run", *arguments, f"--output-dir={folder}"],
        [*options.wrap, *sinter, "bench", *arguments, "--json"],
    ):
        if (process := launch(command, options.threads)).returncode != 0:
            return crashed(process)
    outputs = [np.load(folder / f"out{i}.npy") for i in range(len(refs))]
    return json.loads(process.stdout) | judge(folder, outputs)


def work(case_named: Callable[[str], Case], options: argparse.Namespace) -> None:
    """The body of a peer's process. With no time to spend, it only fills the peer's cache of code."""
    peer, *folders = options.worker
    for folder in map(Path, folders):
        result: Result = {}
        try:
            case = case_named(folder.name)
            prepared = case.prepare(peer, case.inputs(), options.threads)
            result = judge(folder, prepared.read(prepared.call()))
            if options.peer_ms and not result:
                settle_heap(prepared.call)
                result = {"ns": median_ns(prepared.call, 1e6 * options.peer_ms)}
        except Exception as error:  # The peers lack many operations in many types.
            result = {"failure": f"{type(error).__name__}: {error}"[:120]}
        print(json.dumps({"case": folder.name} | result), flush=True)


def run_peer(peer: str, folders: list[Path], options: argparse.Namespace) -> list[Result]:
    command = ["env", "OMP_PROC_BIND=true"] if peer in OPENMP_PEERS else []
    command += [sys.executable, sys.argv[0], "--worker", peer, *map(str, folders)]
    if peer == "inductor":  # Keeps the C++ compiler out of the timed process.
        launch([*command, "--peer-ms=0"], options.threads, len(folders))
    process = launch([*options.wrap, *command, f"--peer-ms={options.peer_ms}"], options.threads, len(folders))
    lines = [json.loads(line) for line in process.stdout.splitlines() if line.startswith('{"case"')]
    results = {line.pop("case"): line for line in lines}
    return [results.get(folder.name) or crashed(process) for folder in folders]


def ratio(results: dict[str, Result]) -> float | None:
    """The best correct peer's time over Sinter's: 0 if Sinter is wrong, None if it has no peer."""
    times = {name: result["ns"] for name, result in results.items() if "failure" not in result}
    if (sinter := times.pop("sinter", None)) is None:
        return 0.0
    return min(times.values()) / sinter if times else None


def report(rows: dict[str, dict[str, Result]], columns: list[str]) -> None:
    ratios = {name: r for name, results in rows.items() if (r := ratio(results)) is not None}
    lines = []
    for name in sorted(ratios, key=ratios.__getitem__):
        cells = ["-" if "failure" in rows[name][c] else duration(rows[name][c]["ns"]) for c in columns]
        lines.append([name, *cells, f"{ratios[name]:.2f}"])
    print_table(["case", *columns, "ratio"], lines)
    for name, results in rows.items():
        for column in columns:
            if failure := results[column].get("failure"):
                print(f"- rejected: {column} on {name}: {' '.join(failure.split())}")
    if correct := [r for r in ratios.values() if r]:
        mean, slower = statistics.geometric_mean(correct), sum(r < 1 for r in correct)
        print(f"Geometric mean {mean:.2f} over {len(correct)} cases, of which {slower} are under 1")


def compare_cases(names: list[str], case_named: Callable[[str], Case], options: argparse.Namespace) -> int:
    """Prints the table, worst ratio first. The status is 1 if any of Sinter's results is wrong."""
    if options.worker:
        work(case_named, options)
        return 0
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(ROOT / "build/inductor"))
    rows: dict[str, dict[str, Result]] = {}
    for first in range(0, len(names), CASES_PER_PROCESS):
        with tempfile.TemporaryDirectory() as scratch:
            folders = [Path(scratch, name) for name in names[first : first + CASES_PER_PROCESS]]
            for folder in folders:
                rows[folder.name] = {"sinter": run_sinter(case_named(folder.name), folder, options)}
            for peer in options.peers:
                for folder, result in zip(folders, run_peer(peer, folders, options), strict=True):
                    rows[folder.name][peer] = result
    report(rows, [*options.peers, "sinter"])
    for name, results in rows.items():
        if options.graphs and (r := ratio(results)) is not None and r < 1:
            options.graphs.mkdir(parents=True, exist_ok=True)
            (options.graphs / f"{name}.sir").write_text(case_named(name).graph)
    return int(any(ratio(results) == 0 for results in rows.values()))

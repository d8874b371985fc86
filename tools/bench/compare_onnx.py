#!/usr/bin/env python3
"""Compares `sinter` with ONNX Runtime on real models: results, time, compilation and peak memory.

Needs numpy and onnxruntime. Preparing the models, which happens once, also needs huggingface_hub, torch,
onnxscript, timm and transformers.
"""

import argparse
import json
import math
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
Inputs = dict[str, np.ndarray]


def fetch_minilm(path: Path) -> None:
    from huggingface_hub import hf_hub_download

    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), path)


def export_resnet(path: Path) -> None:
    import timm
    import torch

    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    example = (torch.zeros(2, 3, 224, 224),)
    torch.onnx.export(model, example, path, input_names=["image"], dynamic_shapes=[{0: "batch"}])


def export_gpt2(path: Path) -> None:
    import torch
    import transformers

    class Logits(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = transformers.AutoModelForCausalLM.from_pretrained("openai-community/gpt2")

        def forward(self, ids: Any) -> Any:
            return self.model(ids, attention_mask=torch.ones_like(ids), use_cache=False).logits

    example = (torch.zeros(2, 16, dtype=torch.int64),)
    shapes = [{0: "batch", 1: "length"}]
    torch.onnx.export(Logits().eval(), example, path, input_names=["input_ids"], dynamic_shapes=shapes)


def sentences(random: np.random.Generator, shape: tuple[int, ...]) -> Inputs:
    lengths = random.integers(shape[1] // 2, shape[1], (shape[0], 1), endpoint=True)
    return {
        "input_ids": random.integers(0, 30522, shape),
        "attention_mask": (np.arange(shape[1]) < lengths).astype(np.int64),
        "token_type_ids": np.zeros(shape, np.int64),
    }


def images(random: np.random.Generator, shape: tuple[int, ...]) -> Inputs:
    return {"image": random.standard_normal((shape[0], 3, 224, 224), np.float32)}


def tokens(random: np.random.Generator, shape: tuple[int, ...]) -> Inputs:
    return {"input_ids": random.integers(0, 50257, shape)}


@dataclass
class Model:
    prepare: Callable[[Path], None]
    inputs: Callable[[np.random.Generator, tuple[int, ...]], Inputs]
    shapes: list[str]
    # On the largest difference. GPT-2's logits are in the hundreds, where one f32 step is 1.5e-5.
    tolerance: float


MODELS = {
    "minilm": Model(fetch_minilm, sentences, ["1x16", "1x128", "8x128", "3x47"], 1e-4),
    "resnet18": Model(export_resnet, images, ["1", "8"], 1e-4),
    "gpt2": Model(export_gpt2, tokens, ["1x16", "1x128"], 2e-3),
}


def run_peer(model: str, folder: Path, threads: int) -> None:
    """Times ONNX Runtime as `sinter bench` times Sinter, with outputs allocated once."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    inputs = {path.stem: np.load(path) for path in (folder / "inputs").iterdir()}
    start = time.perf_counter()
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    result = session.run(None, inputs)[0]
    first_call = time.perf_counter() - start

    binding = session.io_binding()
    for name, value in inputs.items():
        binding.bind_cpu_input(name, value)
    binding.bind_ortvalue_output(
        session.get_outputs()[0].name, onnxruntime.OrtValue.ortvalue_from_numpy(result)
    )
    samples: list[int] = []
    for seconds, fewest in ((0.05, 1), (0.2, 5)):  # The first round is the warm-up.
        samples.clear()
        end = time.perf_counter() + seconds
        while len(samples) < fewest or time.perf_counter() < end:
            before = time.perf_counter_ns()
            session.run_with_iobinding(binding)
            samples.append(time.perf_counter_ns() - before)
    np.save(folder / "expected.npy", result)
    print(json.dumps({"ns": statistics.median(samples), "first_call_ms": first_call * 1e3}))


def measure(command: list[Any]) -> dict[str, float]:
    """What a command prints as JSON, and its peak resident memory."""
    environment = {**os.environ, "SINTER_CACHE_DIR": ""}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    return {**json.loads(output), "mb": usage.ru_maxrss / 1024}


def compare(name: str, path: Path, shape: str, options: argparse.Namespace) -> tuple[float, bool]:
    """Prints one row, and gives Sinter's speed-up and whether the results match."""
    model = MODELS[name]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "inputs").mkdir()
        arguments: list[Any] = [path, f"--threads={options.threads}"]
        for key, value in model.inputs(np.random.default_rng(1), tuple(map(int, shape.split("x")))).items():
            np.save(folder / "inputs" / key, value)
            arguments.append(f"--input={key}={folder}/inputs/{key}.npy")
        commands = (
            [options.sinter, "bench", *arguments, "--json"],
            [sys.executable, __file__, f"--threads={options.threads}", "--peer", path, folder],
        )
        rounds = [[measure(command) for command in commands] for _ in range(options.repeat)]
        ours, peer = (min(runs, key=lambda run: run["ns"]) for runs in zip(*rounds, strict=True))
        subprocess.run(
            [options.sinter, "run", *arguments, "--output-dir", folder], check=True, stdout=subprocess.PIPE
        )
        # Mapped and in slices, because a child's peak memory starts at its parent's.
        got, expected = (np.load(folder / file, mmap_mode="r") for file in ("out0.npy", "expected.npy"))
        error = float(np.max(np.abs(got - expected)))

    speed_up = peer["ns"] / ours["ns"]
    print(
        f"| {name} {shape} | {ours['ns'] / 1e6:.2f} | {peer['ns'] / 1e6:.2f} | {speed_up:.2f} "
        f"| {ours['load_ms'] + ours['first_call_ms']:.0f} / {peer['first_call_ms']:.0f} "
        f"| {ours['mb']:.0f} / {peer['mb']:.0f} | {error:.1e} |",
        flush=True,
    )
    return speed_up, error <= model.tolerance


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--shapes", nargs="+", help="in place of each model's own: BATCHxLENGTH, or BATCH")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeat", type=int, default=3, help="rounds, of which each side keeps its best")
    parser.add_argument("--models", type=Path, default=ROOT / "build/models", help="where to keep the models")
    parser.add_argument("--sinter", type=Path, default=ROOT / "build/bin/sinter")
    parser.add_argument("--prepare", action="store_true", help="only fetch and export the models")
    parser.add_argument("--peer", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peer:
        run_peer(options.peer[0], Path(options.peer[1]), options.threads)
        return 0

    paths = {name: options.models / name / "model.onnx" for name in options.only}
    for name, path in paths.items():
        if path.exists():
            continue
        if options.prepare:
            path.parent.mkdir(parents=True, exist_ok=True)
            MODELS[name].prepare(path)
        else:  # In a process of its own, because a child's peak memory starts at its parent's.
            subprocess.run(
                [sys.executable, __file__, "--prepare", "--only", name, "--models", options.models],
                check=True,
            )
    if options.prepare:
        return 0

    print(
        "| Model | Sinter ms | ONNX Runtime ms | Speed-up | Load and first call, ms | Peak MB | Difference |"
    )
    print("|---|---|---|---|---|---|---|")
    rows = {
        name: [compare(name, path, shape, options) for shape in options.shapes or MODELS[name].shapes]
        for name, path in paths.items()
    }
    for name, results in rows.items():
        mean = math.prod(speed_up for speed_up, _ in results) ** (1 / len(results))
        verdict = "match" if all(matches for _, matches in results) else "DIFFER"
        print(f"{name}: {mean:.2f} times as fast as ONNX Runtime (geometric mean); the results {verdict}")
    return 0 if all(matches for results in rows.values() for _, matches in results) else 1


if __name__ == "__main__":
    sys.exit(main())

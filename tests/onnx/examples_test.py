"""Runs the ONNX examples on stand-ins for the real models, which would have to be downloaded.

examples_test.py --write MODEL.onnx
examples_test.py MINILM CLASSIFY
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from import_test import I64, make_model, node

WORDS = np.random.default_rng(2).standard_normal((10, 384), np.float32)


def write_encoder(path: Path) -> None:
    """It has MiniLM's inputs and output, and only looks each token up."""
    inputs = dict.fromkeys(["input_ids", "attention_mask", "token_type_ids"], (I64, ["batch", "length"]))
    nodes = [node("rows = Gather(words, input_ids)"), node("y = Tanh(rows)")]
    path.write_bytes(make_model(nodes, inputs, words=WORDS).SerializeToString())


def check_minilm(program: str) -> None:
    sentences = [[1, 2, 3], [2, 3], [9, 9, 1, 4, 5]]
    printed = subprocess.check_output([program, *(" ".join(map(str, ids)) for ids in sentences)], text=True)
    sums = np.array([np.tanh(WORDS[ids]).sum(0) for ids in sentences])
    directions = sums / np.linalg.norm(sums, axis=1, keepdims=True)
    np.testing.assert_allclose(np.loadtxt(printed.splitlines()), directions @ directions.T, atol=1e-4)
    assert "LLVM" not in subprocess.check_output(["ldd", program], text=True)


def check_classify(program: str) -> None:
    model = make_model([node("y = Gemm(x, words)", transB=1)], {"x": ["batch", 384]}, words=WORDS)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.onnx").write_bytes(model.SerializeToString())
        np.save(Path(folder, "x.npy"), WORDS[[7, 0, 4]])
        printed = subprocess.check_output([program, "model.onnx", "x", "x.npy"], cwd=folder, text=True)
    assert re.findall(r"\d+", printed) == ["7", "0", "4"], printed


if __name__ == "__main__":
    if sys.argv[1] == "--write":
        write_encoder(Path(sys.argv[2]))
    else:
        check_minilm(sys.argv[1])
        check_classify(sys.argv[2])

"""Builds small ONNX models, and runs `sinter` on them."""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

F32 = TensorProto.FLOAT
I64 = TensorProto.INT64
END = np.iinfo(np.int64).max
random = np.random.default_rng(1)


def normal(*shape: int) -> np.ndarray:
    return random.standard_normal(shape, np.float32)


def f32(values: Any) -> np.ndarray:
    return np.array(values, np.float32)


def code_of(values: np.ndarray) -> int:
    return numpy_helper.from_array(values).data_type


def node(text: str, **attributes: Any) -> Any:
    """From text such as `y = Add(a, b)`."""
    outputs, operator, inputs = re.split(r" = |\(", text.removesuffix(")"))
    return helper.make_node(operator, inputs.split(", ") if inputs else [], outputs.split(", "), **attributes)


def make_model(nodes: list[Any], inputs: dict[str, Any], opset: int = 17, **constants: Any) -> Any:
    """Each input is a shape of floats, or a pair of a type and a shape. The result is the float tensor y."""
    typed = {name: shape if isinstance(shape, tuple) else (F32, shape) for name, shape in inputs.items()}
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info(name, *declared) for name, declared in typed.items()],
        [helper.make_tensor_value_info("y", F32, None)],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    versions = {"": opset, "local": 1, "com.microsoft": 1}
    return helper.make_model(graph, opset_imports=[helper.make_opsetid(*pair) for pair in versions.items()])


def softmax(x: np.ndarray) -> np.ndarray:
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


class ModelTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.path = self.folder / "model" / "model.onnx"
        self.path.parent.mkdir()

    def sinter(
        self, command: str, model: Any, *options: str, **inputs: Any
    ) -> subprocess.CompletedProcess[str]:
        self.path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
        arguments = [os.environ["SINTER"], command, str(self.path), *options]
        for name, value in inputs.items():
            np.save(self.folder / name, value)
            arguments.append(f"--input={name}={self.folder / name}.npy")
        if command == "run":
            arguments.append(f"--output-dir={self.folder}")
        return subprocess.run(arguments, capture_output=True, text=True, timeout=60)

    def check(self, model: Any, expected: np.ndarray, *options: str, **inputs: Any) -> None:
        got = self.run_model(model, *options, **inputs)
        self.assertEqual(got.shape, expected.shape)
        np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-5)

    def refused(self, model: Any, *phrases: str, **inputs: Any) -> None:
        result = self.sinter("dump", model, **inputs)
        self.assertEqual(result.returncode, 1, result.stderr)
        for phrase in phrases:
            self.assertIn(phrase, result.stderr)

    def run_model(self, model: Any, *options: str, **inputs: Any) -> np.ndarray:
        result = self.sinter("run", model, *options, **inputs)
        self.assertEqual(result.returncode, 0, result.stderr)
        return np.load(self.folder / "out0.npy")

    def agree(self, model: Any, expected: np.ndarray, tolerance: float = 1e-5, **inputs: Any) -> None:
        """Specialised and dynamic. The model's inputs and its output take the types of these arrays."""
        for value in model.graph.input:
            value.type.tensor_type.elem_type = code_of(inputs[value.name])
        model.graph.output[0].type.tensor_type.elem_type = code_of(expected)
        for options in ([], ["--dynamic"]):
            got = self.run_model(model, *options, **inputs)
            self.assertEqual((got.dtype, got.shape), (expected.dtype, expected.shape), options)
            np.testing.assert_allclose(got.astype(float), expected.astype(float), tolerance, tolerance)

    def graph_of(self, model: Any, *options: str) -> str:
        result = self.sinter("dump", model, "--stage=graph", *options)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout

    def run_graph(self, text: str, **inputs: Any) -> subprocess.CompletedProcess[str]:
        """Runs what was imported with no knowledge of these inputs."""
        self.path = self.path.with_suffix(".sir")
        result = self.sinter("run", text.encode(), "--dynamic", **inputs)
        self.path = self.path.with_suffix(".onnx")
        return result

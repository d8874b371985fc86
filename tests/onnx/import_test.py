"""What ONNX's own cases leave out: newer operators, dynamic extents, functions, external data, refusals."""

import math
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

ROOT = Path(__file__).resolve().parents[2]
F32 = TensorProto.FLOAT
I64 = TensorProto.INT64
END = np.iinfo(np.int64).max
random = np.random.default_rng(1)


def normal(*shape: int) -> np.ndarray:
    return random.standard_normal(shape, np.float32)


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
    return helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", opset), helper.make_opsetid("local", 1)]
    )


def softmax(x: np.ndarray) -> np.ndarray:
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


class ImportTest(unittest.TestCase):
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
        result = self.sinter("run", model, *options, **inputs)
        self.assertEqual(result.returncode, 0, result.stderr)
        got = np.load(self.folder / "out0.npy")
        self.assertEqual(got.shape, expected.shape)
        np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-5)

    def refused(self, model: Any, *phrases: str, **inputs: Any) -> None:
        result = self.sinter("dump", model, **inputs)
        self.assertEqual(result.returncode, 1, result.stderr)
        for phrase in phrases:
            self.assertIn(phrase, result.stderr)

    def test_shape_arithmetic_folds_with_dynamic_extents(self) -> None:
        nodes = [
            node("shape = Shape(x)"),
            node("batch = Slice(shape, zero, one)"),
            node("length = Gather(shape, one)"),
            node("rows = Mul(batch, length)"),
            node("flat = Concat(rows, two, minus)", axis=0),
            node("heads = Reshape(x, flat)"),
            node("count = Squeeze(rows)"),
            node("steps = Range(origin, count, unit)"),
            node("offsets = Cast(steps)", to=F32),
            node("column = Unsqueeze(offsets, later)"),
            # PyTorch's spelling of expand(-1, 2, 1).
            node("asked = Concat(minus, two, one)", axis=0),
            node("keeps = Equal(asked, minus)"),
            node("target = Where(keeps, one, asked)"),
            node("spread = Expand(column, target)"),
            node("total = Add(heads, spread)"),
            node("y = Slice(total, one, end, zero)"),
        ]
        constants = {"zero": [0], "one": [1], "two": [2], "minus": [-1], "later": [1, 2], "end": [END]}
        model = make_model(nodes, {"x": ["batch", "length", 6]}, 17, origin=0, unit=1, **constants)
        x = normal(3, 5, 6)
        expected = (x.reshape(15, 2, 3) + np.arange(15)[:, None, None])[1:]
        self.check(model, expected, x=x)
        self.check(model, expected, "--dynamic", x=x)
        dumped = self.sinter("dump", model, "--stage=graph", "--dim=batch=3").stdout
        self.assertIn("[3, length, 6]", dumped)
        self.assertNotIn("gather", dumped)

    def test_slices_clamp_as_python_does(self) -> None:
        x = normal(7)
        bounds = [(-3, END, 1), (END, -END, -2), (2, 100, 3), (5, 2, 1), (-100, -1, 1), (4, -100, -1)]
        nodes = [node(f"p{k} = Slice(x, start{k}, end{k}, , step{k})") for k in range(len(bounds))]
        nodes.append(helper.make_node("Concat", [part.output[0] for part in nodes], ["y"], axis=0))
        constants = {
            f"{name}{k}": [value]
            for k, bound in enumerate(bounds)
            for name, value in zip(("start", "end", "step"), bound, strict=True)
        }
        model = make_model(nodes, {"x": ["n"]}, 17, **constants)
        for options in ([], ["--dynamic"]):
            self.check(model, np.concatenate([x[slice(*bound)] for bound in bounds]), *options, x=x)

    def test_each_opset_has_its_own_meaning(self) -> None:
        x = normal(2, 3, 4)
        nodes = [node("y = Softmax(x)", axis=1)]
        self.check(make_model(nodes, {"x": [2, 3, 4]}, 11), softmax(x.reshape(2, 12)).reshape(x.shape), x=x)
        self.check(make_model(nodes, {"x": [2, 3, 4]}, 13), softmax(x.swapaxes(1, 2)).swapaxes(1, 2), x=x)
        self.check(
            make_model([node("y = ReduceMax(x, axes)")], {"x": [2, 3, 4]}, 18, axes=[1]),
            x.max(1, keepdims=True),
            x=x,
        )
        self.refused(make_model([node("y = ReduceMax(x)", axes=[1])], {"x": [2, 3]}, 18), '"axes" is unknown')
        self.refused(make_model([node("y = Gelu(x)")], {"x": [2]}, 19), "from opset 20")
        self.refused(make_model([node("y = Relu(x)")], {"x": [2]}, 99), "opset 99")

    def test_a_transformer_block_of_newer_operators(self) -> None:
        x, gain, angles = normal(2, 5, 8), normal(8), normal(9, 2)
        places = random.integers(0, 9, (2, 5))
        nodes = [
            node("normed = RMSNormalization(x, gain)"),
            node("q = RotaryEmbedding(normed, cos, sin, places)", num_heads=2),
            node("kv, unused = Split(x)", axis=2, num_outputs=2),
            node("mixed = Attention(q, kv, kv)", q_num_heads=2, kv_num_heads=1, is_causal=1),
            node("y = Gelu(mixed)"),
        ]
        model = make_model(
            nodes,
            {"x": ["batch", 5, 8], "places": (I64, ["batch", 5])},
            23,
            gain=gain,
            cos=np.cos(angles),
            sin=np.sin(angles),
        )

        heads = (x / np.sqrt(np.mean(x * x, -1, keepdims=True) + 1e-5) * gain).reshape(2, 5, 2, 4)
        turned = (heads[..., :2] + 1j * heads[..., 2:]) * np.exp(1j * angles[places])[:, :, None]
        scores = np.einsum("bihw,bjw->bhij", np.concatenate([turned.real, turned.imag], -1), x[..., :4]) / 2
        mixed = np.einsum("bhij,bjw->bihw", softmax(np.where(np.tri(5), scores, -np.inf)), x[..., :4])
        expected = (mixed * (1 + np.vectorize(math.erf)(mixed / math.sqrt(2))) / 2).reshape(2, 5, 8)
        self.check(model, expected, "--dynamic", x=x, places=places)

    def test_values_between_convolutions_keep_their_channels_last(self) -> None:
        x, first, second, shift = normal(1, 3, 4, 6), normal(5, 3, 1, 1), normal(2, 10, 1, 1), normal(5, 1, 1)
        nodes = [
            node("a = Conv(x, first)"),
            node("b = Add(a, shift)"),
            node("c = Concat(a, b)", axis=1),
            node("d = Resize(c, , scales)", mode="nearest"),
            node("e = Tanh(d)"),
            node("y = Conv(e, second)"),
        ]
        model = make_model(
            nodes,
            {"x": [1, 3, "h", "w"]},
            first=first,
            second=second,
            shift=shift,
            scales=np.array([1, 1, 2, 2], np.float32),
        )
        a = np.einsum("nchw,ocij->nohw", x, first)
        e = np.tanh(np.concatenate([a, a + shift], 1)).repeat(2, 2).repeat(2, 3)
        self.check(model, np.einsum("nchw,ocij->nohw", e, second), "--dynamic", x=x)
        self.assertRegex(
            self.sinter("dump", model, "--stage=graph", x=x).stdout,
            r"\[1, 8, 12, 10\].*tanh|tanh.*\[1, 8, 12, 10\]",
        )

    def test_resize_reads_a_scale_as_it_was_meant(self) -> None:
        nodes = [
            node("y = Resize(x, , scales)", coordinate_transformation_mode="asymmetric", nearest_mode="floor")
        ]
        model = make_model(nodes, {"x": [7]}, scales=np.array([0.6], np.float32))
        self.check(model, np.array([0, 1, 3, 5]), x=np.arange(7, dtype=np.float32))

    def test_blocked_quantisation(self) -> None:
        x, scale = normal(2, 6) * 3, np.array([[0.01, 0.5], [0.1, 0.2]], np.float32)
        nodes = [
            node("q = QuantizeLinear(x, scale)", block_size=4, output_dtype=TensorProto.INT8),
            node("y = DequantizeLinear(q, scale)", block_size=4),
        ]
        steps = scale.repeat(4, 1)[:, :6]
        self.check(
            make_model(nodes, {"x": [2, 6]}, 21, scale=scale),
            np.clip(np.rint(x / steps), -128, 127) * steps,
            x=x,
        )

    def test_functions_take_attributes_defaults_and_optional_inputs(self) -> None:
        leaky = node("bent = LeakyRelu(x)")
        leaky.attribute.add(name="alpha", ref_attr_name="slope", type=onnx.AttributeProto.FLOAT)
        body = [leaky, node("y = Clip(bent, , top)")]
        function = helper.make_function(
            "local", "Bend", ["x", "top"], ["y"], body, [helper.make_opsetid("", 17)]
        )
        # Field 11 holds the defaults, and is newer than these classes.
        default = helper.make_attribute("slope", 0.5).SerializeToString()
        function.MergeFromString(bytes([11 << 3 | 2, len(default)]) + default)
        calls = [node("a = Bend(x)", domain="local"), node("y = Bend(a, top)", domain="local", slope=0.25)]
        model = make_model(calls, {"x": [3]}, top=np.float32(2))
        model.functions.append(function)
        self.check(model, np.array([-1, 1, 2]), x=np.array([-8, 1, 3], np.float32))

        model.functions[0].node.append(node("again = Bend(x)", domain="local"))
        self.refused(model, "calls itself")

    def test_external_data_stays_inside_the_folder(self) -> None:
        weights = normal(4)
        for path in (self.path.parent / "weights.bin", self.folder / "outside.bin"):
            path.write_bytes(b"odd" + weights.tobytes())
        (self.path.parent / "link.bin").symlink_to(self.folder / "outside.bin")

        def stored_at(location: str, offset: int = 3) -> Any:
            model = make_model([node("y = Add(x, w)")], {"x": [4]})
            tensor = model.graph.initializer.add(
                name="w", dims=[4], data_type=F32, data_location=TensorProto.EXTERNAL
            )
            tensor.external_data.add(key="location", value=location)
            tensor.external_data.add(key="offset", value=str(offset))
            return model

        self.check(stored_at("weights.bin"), 2 * weights, x=weights)
        for location in ("../outside.bin", str(self.folder / "outside.bin"), "link.bin"):
            self.refused(stored_at(location), "outside the model's folder")
        self.refused(stored_at("weights.bin", 4), "truncated")

    def test_one_message_lists_every_refused_node(self) -> None:
        nodes = [
            node("a = NonZero(x)", name="finder"),
            node("b = Relu(x)", colour=3),
            node("c = Mystery(a)", domain="com.example"),
            node("d = Cast(x)", to=TensorProto.STRING),
            node("y = Reshape(x, shape)"),
        ]
        model = make_model(nodes, {"x": [4], "shape": (I64, [2])})
        self.refused(model, '"finder" (NonZero)', '"colour"', "com.example", "string", '["shape"]')

    def test_malformed_models_are_errors(self) -> None:
        good = make_model([node("y = Add(x, w)")], {"x": [4]}, w=normal(4))
        self.refused(good.SerializeToString()[:-20], "not an ONNX model")
        self.refused(b"", "not an ONNX model")
        self.refused(good, "expected f32[4], found f64[4]", x=np.zeros(4))
        self.refused(
            make_model([node("y = Relu(later)"), node("later = Relu(x)")], {"x": [4]}), "not defined"
        )
        self.refused(make_model([node("y = Relu(x)"), node("y = Tanh(x)")], {"x": [4]}), "defined twice")
        self.refused(make_model([node("y = Add(x)")], {"x": [4]}), "input 1 is missing")
        good.graph.initializer[0].dims[0] = 1 << 40
        self.refused(good, "has 16 bytes")

    def test_the_manual_lists_the_operators(self) -> None:
        sources = "".join(path.read_text() for path in (ROOT / "tools/onnx/operators").glob("*.cpp"))
        table = (ROOT / "docs/onnx.md").read_text().split("## Operators")[1].split("\n## ")[0]
        documented = {
            name for row in re.findall(r"^\|.*\| (.*) \|$", table, re.M)[1:] for name in row.split(", ")
        }
        self.assertEqual(documented, set(re.findall(r'\{"([A-Z]\w+)",\s+\d+,', sources)))


if __name__ == "__main__":
    unittest.main()

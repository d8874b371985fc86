"""What ONNX's own cases leave out: newer operators, functions, external data, refusals."""

import math
import os
import re
import unittest
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper
from small_models import END, F32, I64, ModelTest, make_model, node, normal, random, softmax

ROOT = Path(__file__).resolve().parents[2]


def stored_at(location: str, offset: int = 3) -> Any:
    model = make_model([node("y = Add(x, w)")], {"x": [4]})
    tensor = model.graph.initializer.add(
        name="w", dims=[4], data_type=F32, data_location=TensorProto.EXTERNAL
    )
    tensor.external_data.add(key="location", value=location)
    tensor.external_data.add(key="offset", value=str(offset))
    return model


class ImportTest(ModelTest):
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

        self.check(stored_at("weights.bin"), 2 * weights, x=weights)
        for location in ("../outside.bin", str(self.folder / "outside.bin"), "link.bin"):
            self.refused(stored_at(location), "outside the model's folder")
        self.refused(stored_at("weights.bin", 4), "truncated")

    def test_external_data_may_be_a_blob_of_the_hugging_face_cache(self) -> None:
        weights = normal(4)
        snapshot, blobs = self.folder / "repository/snapshots/main/onnx", self.folder / "repository/blobs"

        def link(name: Path, target: Path) -> None:
            for folder in (name.parent, target.parent):
                folder.mkdir(parents=True, exist_ok=True)
            target.write_bytes(b"odd" + weights.tobytes())
            name.symlink_to(os.path.relpath(target, name.parent))

        self.path = snapshot / "model.onnx"
        link(self.path, blobs / "1")
        link(snapshot / "own", blobs / "2")
        link(blobs / "3", self.folder / "blobs/ab/abcd")
        link(snapshot / "shared", blobs / "3")
        link(snapshot / "foreign", self.folder / "other/blobs/4")
        link(blobs / "5", self.folder / "secret")
        link(snapshot / "relayed", blobs / "5")
        (snapshot / "all").symlink_to(blobs)
        for location in ("own", "shared"):
            self.check(stored_at(location), 2 * weights, x=weights)
        for location in ("foreign", "relayed", "../../../blobs/2", "all/2"):
            self.refused(stored_at(location), "outside the model's folder")
        self.path.unlink()  # A model that is no blob itself has no claim to them.
        self.refused(stored_at("own"), "outside the model's folder")

    def test_one_message_lists_every_refused_operator_once(self) -> None:
        nodes = [
            node("a = NonZero(x)", name="finder"),
            *(node(f"a{k} = NonZero(x)") for k in range(200)),
            node("b = Relu(x)", colour=3),
            node("c = Mystery(a)", domain="com.example"),
            node("d = Cast(x)", to=TensorProto.STRING),
            node("y = Reshape(x, shape)"),
        ]
        model = make_model(nodes, {"x": [4], "shape": (I64, [2])})
        phrases = [
            "NonZero, 201 nodes",
            '"finder"',
            '"colour"',
            "com.example.Mystery, 1 node",
            "string",
            '["shape"]',
        ]
        self.refused(model, *phrases)
        self.assertEqual(len(self.sinter("dump", model).stderr.splitlines()), 6)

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
            name for row in re.findall(r"^\|.*\| (.*) \|$", table, re.M) for name in row.split(", ")
        } - {"Operators"}
        self.assertEqual(documented, set(re.findall(r'\{"([A-Z]\w+)",\s+\d+,', sources)))


if __name__ == "__main__":
    unittest.main()

"""Dynamic extents that turn out to be 0 or 1, and arithmetic on them."""

import math
import unittest
from typing import Any

import numpy as np
from onnx import TensorProto
from small_models import END, F32, I64, ModelTest, f32, make_model, node, normal, softmax

NUMBERS: dict[str, Any] = {"zero": [0], "one": [1], "two": [2], "minus": [-1]}
LENGTH = [node("shape = Shape(x)"), node("whole = Squeeze(shape)"), node("n = Cast(whole)", to=F32)]


class BroadcastTest(ModelTest):
    def test_either_extent_stretches(self) -> None:
        model = make_model([node("y = Sub(a, b)")], {"a": ["m"], "b": ["n"]})
        for m, n in ((3, 3), (3, 1), (1, 3), (1, 1), (0, 1), (1, 0)):
            a, b = normal(m), normal(n)
            self.agree(model, a - b, a=a, b=b)
        self.assertIn(
            "neither 1 nor", self.sinter("run", model, "--dynamic", a=normal(2), b=normal(3)).stderr
        )

    def test_every_operator_that_broadcasts(self) -> None:
        a, b = normal(2, 3, 3), normal(1, 1, 3)
        shapes = {"a": ["k", "l", 3], "b": ["m", "n", 3]}
        cases = [
            ([node("y = Max(b, a, b)")], np.maximum(a, b)),
            ([node("y = PRelu(a, b)")], np.where(a < 0, a * b, a)),
            ([node("c = Less(b, a)"), node("y = Where(c, b, a)")], np.minimum(a, b)),
            ([node("c = Abs(a)"), node("y = Pow(c, b)")], abs(a) ** b),
            ([node("y = MatMul(b, a)")], b @ a),
            ([node("y = Einsum(b, a)", equation="...ij,...ij->...j")], (a * b).sum(1)),
            ([node("s = Shape(a)"), node("y = Expand(b, s)")], b + 0 * a),
            ([node("s = Shape(b)"), node("y = Expand(a, s)")], a),
        ]
        for nodes, expected in cases:
            with self.subTest(nodes[-1].op_type):
                self.agree(make_model(nodes, shapes), expected, a=a, b=b)
        model = make_model([node("y = Gemm(a, a, c)")], {"a": ["n", "n"], "c": ["k", "l"]})
        self.agree(model, a[0] @ a[0] + b[0], a=a[0], c=b[0])

    def test_many_extents_meet(self) -> None:
        inputs = {f"x{k}": normal(1 if k % 3 else 4) for k in range(12)}
        model = make_model([node(f"y = Sum({', '.join(inputs)})")], {name: [name] for name in inputs})
        self.agree(model, np.asarray(sum(inputs.values())), 1e-5, **inputs)

    def test_a_later_equality_leaves_a_stretch_possible(self) -> None:
        nodes = [
            node("joined = Concat(c, b)", axis=0),
            node("y = Add(joined, a)"),
            node("dot = MatMul(a, b)"),
        ]
        model = make_model(nodes, {name: [name] for name in "abc"})
        self.agree(model, normal(0), a=normal(0), b=normal(0), c=normal(1))

    def test_a_slice_of_one_row_stretches(self) -> None:
        nodes = [node("first = Slice(x, zero, one, one)"), node("y = Sub(x, first)")]
        model = make_model(nodes, {"x": ["batch", "length", 4]}, **NUMBERS)
        for length in (5, 1, 0):
            x = normal(2, length, 4)
            self.agree(model, x - x[:, :1], x=x)

    def test_nothing_stretches_that_the_model_keeps_equal(self) -> None:
        # A table of positions, cut to the length.
        nodes = [node("n = Shape(x)"), node("part = Slice(table, zero, n)"), node("y = Add(x, part)")]
        self.assertNotIn(
            "gather", self.graph_of(make_model(nodes, {"x": ["n"]}, table=normal(512), **NUMBERS))
        )

        # A mask may stretch to a decoder's scores, but the values keep those from stretching to the mask.
        nodes = [
            node("keys = Concat(past, x)", axis=0),
            node("scores = Gemm(x, keys)", transB=1),
            node("masked = Add(scores, mask)"),
            node("weights = Softmax(masked)"),
            node("y = MatMul(weights, keys)"),
        ]
        model = make_model(nodes, {"x": ["length", 4], "past": ["past", 4], "mask": ["total"]})
        self.assertEqual(self.graph_of(model).count("= gather"), 1)
        x, past = normal(2, 4), normal(3, 4)
        keys = np.concatenate([past, x])
        for mask in (normal(5), normal(1)):
            self.agree(model, softmax(x @ keys.T + mask) @ keys, x=x, past=past, mask=mask)


class EmptyTest(ModelTest):
    def test_operators_on_an_empty_axis(self) -> None:
        x = normal(2, 0)
        cases = {
            "y = ReduceMax(x, one)": np.full((2, 1), -np.inf),
            "y = ReduceMin(x, one)": np.full((2, 1), np.inf),
            "y = ReduceLogSumExp(x, one)": np.full((2, 1), -np.inf),
            "y = ReduceProd(x, one)": np.ones((2, 1)),
            "y = ReduceL2(x, one)": np.zeros((2, 1)),
            "y = Softmax(x)": x,
            "y = Hardmax(x)": x,
            "y = CumSum(x, axis)": x,
            "y = Slice(x, minus, start, one, minus)": x,
            "y = Slice(x, one, end, one, two)": x,
            "y = Tile(x, twice)": normal(4, 0),
            "y = Pad(x, pads)": np.zeros((2, 1)),
            "y, places = TopK(x, zero)": x,
        }
        constants = {"start": [-END - 1], "end": [END], "twice": [2, 2], "pads": [0, 1, 0, 0], "axis": 1}
        for text, expected in cases.items():
            with self.subTest(text):
                model = make_model([node(text)], {"x": ["m", "n"]}, 18, **NUMBERS, **constants)
                self.agree(model, f32(expected), x=x)

    def test_a_zero_in_a_new_shape_copies_the_extent(self) -> None:
        x = normal(2, 3)
        nodes = [
            node("n = Shape(like)"),
            node("shape = Concat(n, minus)", axis=0),
            node("y = Reshape(x, shape)"),
        ]
        model = make_model(nodes, {"x": [2, 3], "like": ["n"]}, **NUMBERS)
        for rows in (0, 3):
            self.agree(model, x.reshape(rows or 2, -1), x=x, like=normal(rows))


class ArithmeticTest(ModelTest):
    def test_powers_of_an_extent(self) -> None:
        x = normal(3)
        for text, expected in (("shape, two", 9), ("two, shape", 8), ("shape, shape", 27)):
            nodes = [node("shape = Shape(x)"), node(f"y = Pow({text})")]
            self.agree(make_model(nodes, {"x": ["n"]}, **NUMBERS), np.array([expected]), x=x)
        nodes = [node("shape = Shape(x)"), node("area = Pow(shape, two)"), node("y = ConstantOfShape(area)")]
        self.agree(make_model(nodes, {"x": ["n"]}, **NUMBERS), np.zeros(9, np.float32), x=x)

        squares = [node(f"s{k + 1} = Mul(s{k}, s{k})") for k in range(40)]
        nodes = [node("shape = Shape(x)"), node("s0 = Sub(shape, two)"), *squares, node("y = Neg(s40)")]
        self.agree(make_model(nodes, {"x": ["n"]}, **NUMBERS), np.array([-1]), x=x)

    def test_ranges_of_floats(self) -> None:
        for step in (1, 0.75, 0.1):
            model = make_model(
                [*LENGTH, node("y = Range(start, n, step)")], {"x": ["n"]}, start=f32(1), step=f32(step)
            )
            for n in (0, 7):
                self.agree(model, f32(np.arange(1, n, float(f32(step)))), x=normal(n))
        model = make_model([*LENGTH, node("y = Range(n, end, step)")], {"x": ["n"]}, end=f32(0), step=f32(-2))
        self.agree(model, f32([5, 3, 1]), x=normal(5))

    def test_sizes_computed_in_floats_round_as_floats_do(self) -> None:
        rounded: dict[str, Any] = {"Floor": math.floor, "Ceil": math.ceil, "Identity": int}
        # As floats, 90 * 0.7 is 63, but 100 * 0.53 and 150 * 0.42 fall short of 53 and 63.
        for operator, number, rounding, n in (
            ("Mul", 2, "Floor", 5),
            ("Mul", 0.5, "Ceil", 5),
            ("Div", 3, "Ceil", 7),
            ("Div", 3, "Identity", 7),
            ("Mul", 1 / 3, "Floor", 9),
            ("Mul", 0.7, "Identity", 90),
            ("Mul", 0.53, "Floor", 100),
            ("Mul", 0.42, "Floor", 150),
        ):
            nodes = [
                *LENGTH,
                node(f"scaled = {operator}(n, number)"),
                node(f"rounded = {rounding}(scaled)"),
                node("size = Cast(rounded)", to=I64),
                node("y = Range(origin, size, unit)"),
            ]
            scaled = f32(n) * f32(number) if operator == "Mul" else f32(n) / f32(number)
            with self.subTest(number):
                model = make_model(nodes, {"x": ["n"]}, number=f32(number), origin=0, unit=1)
                self.agree(model, np.arange(rounded[rounding](scaled)), x=normal(n))

    def test_aligned_corners_follow_pytorch_in_its_own_models(self) -> None:
        nodes = [
            node("y = Resize(x, , scales)", mode="linear", coordinate_transformation_mode="align_corners")
        ]
        model = make_model(nodes, {"x": [1, "n"]}, scales=f32([1, 0.5]))
        even, odd = f32([np.arange(6)]), f32([np.arange(7)])
        self.agree(model, f32([[0, 2.5, 5]]), x=even)
        for options in ([], ["--dynamic"]):
            self.assertIn("disagree", self.sinter("run", model, *options, x=odd).stderr)
        model.producer_name = "pytorch"
        self.agree(model, f32([[0, 3, 6]]), x=odd)

    def test_the_depth_of_one_hot(self) -> None:
        nodes = [*LENGTH, node("ids = Cast(x)", to=TensorProto.INT64), node("y = OneHot(ids, whole, values)")]
        self.agree(
            make_model(nodes, {"x": ["n"]}, values=f32([0, 1])), f32(np.eye(3)[[2, 0, 1]]), x=f32([2, 0, 1])
        )


if __name__ == "__main__":
    unittest.main()

"""Branches, loops and sequences."""

import unittest
from typing import Any

import numpy as np
from onnx import ValueInfoProto, helper
from small_models import F32, ModelTest, f32, make_model, node, normal

NUMBERS: dict[str, Any] = {"zero": [0], "one": [1], "four": [4]}


def body(nodes: list[Any], outputs: str, inputs: str = "") -> Any:
    ends = [[ValueInfoProto(name=name) for name in names.split()] for names in (inputs, outputs)]
    return helper.make_graph(nodes, "body", *ends)


def branch(text: str, then: str, otherwise: str) -> Any:
    """Each branch is one node, such as `Neg(x)`."""
    name = text.split()[0]
    bodies = [body([node(f"{name}{k} = {call}")], f"{name}{k}") for k, call in enumerate((then, otherwise))]
    return node(text, then_branch=bodies[0], else_branch=bodies[1])


# As PyTorch exports x.squeeze(1).
SQUEEZE = [
    node("shape = Shape(x)"),
    node("length = Gather(shape, one)"),
    node("is_one = Equal(length, one)"),
    branch("squeezed = If(is_one)", "Squeeze(x, one)", "Identity(x)"),
]


class BranchTest(ModelTest):
    def test_the_example_selects_between_ranks(self) -> None:
        model = make_model([*SQUEEZE, node("y = Neg(squeezed)")], {"x": ["batch", "length", 4]}, **NUMBERS)
        short, long = normal(2, 1, 4), normal(2, 3, 4)
        self.agree(model, -short[:, 0], x=short)
        self.agree(model, -long, x=long)

    def test_without_an_example_the_rest_of_the_model_selects(self) -> None:
        short, long = normal(2, 1, 4), normal(2, 3, 4)
        for last, shape, good, bad in (
            (node("y = Transpose(squeezed)", perm=[1, 0]), None, short, long),
            (node("y = Transpose(squeezed)", perm=[2, 1, 0]), None, long, short),
            (node("y = Transpose(squeezed)"), [4, "length", "batch"], long, short),
        ):
            model = make_model([*SQUEEZE, last], {"x": ["batch", "length", 4]}, **NUMBERS)
            model.graph.output[0].CopyFrom(helper.make_tensor_value_info("y", F32, shape))
            graph = self.graph_of(model)
            self.assertEqual(self.run_graph(graph, x=good).returncode, 0)
            np.testing.assert_array_equal(np.load(self.folder / "out0.npy"), good.squeeze().T)
            self.assertIn(f"not with length = {bad.shape[1]}", self.run_graph(graph, x=bad).stderr)

    def test_squeeze_with_no_axes(self) -> None:
        model = make_model([node("y = Squeeze(x)")], {"x": ["m", 1, "n"]})
        for x in (normal(2, 1, 3), normal(1, 1, 3)):
            self.agree(model, x.squeeze(), x=x)
        self.assertIn("not with m = 1", self.run_graph(self.graph_of(model), x=x).stderr)

    def test_branches_of_one_shape_are_chosen_in_each_run(self) -> None:
        on_size = [node("n = Shape(x)"), node("test = Greater(n, four)")]
        on_data = [node("total = ReduceSum(x)"), node("test = Greater(total, level)")]
        for test in (on_size, on_data):
            nodes = [*test, branch("y = If(test)", "Neg(x)", "Add(x, x)")]
            graph = self.graph_of(make_model(nodes, {"x": ["n"]}, level=f32(4), **NUMBERS))
            for n, expected in ((5, -1), (3, 2)):
                self.assertEqual(self.run_graph(graph, x=np.ones(n, np.float32)).returncode, 0)
                np.testing.assert_array_equal(np.load(self.folder / "out0.npy"), np.full(n, expected))

    def test_the_branch_not_taken_cannot_fail(self) -> None:
        x = normal(3)
        for otherwise in ("Gather(x, places)", "Mystery(x)", "Reshape(x, four)"):
            model = make_model(
                [branch("y = If(test)", "Neg(x)", otherwise)],
                {"x": [3], "test": []},
                places=[0, 1, 7],
                **NUMBERS,
            )
            self.agree(model, -x, x=x, test=np.array(True))
            self.refused(model, '["test"]')


class LoopTest(ModelTest):
    def test_a_loop_fills_a_sequence(self) -> None:
        step = [
            node("row = Gather(x, trip)"),
            node("total = Add(so_far, row)"),
            node("longer = SequenceInsert(rows, total, front)"),
            node("again = Less(trip, last)"),
        ]
        nodes = [
            node("empty = SequenceEmpty()"),
            node("first = Gather(x, front)"),
            node(
                "end, all, history = Loop(trips, yes, first, empty)",
                body=body(step, "again total longer row", "trip going so_far rows"),
            ),
            node("stacked = ConcatFromSequence(all)", axis=0, new_axis=1),
            node("y = Sum(stacked, history, end)"),
        ]
        x = normal(5, 3)
        for trips, last, count in ((4, 9, 4), (5, 2, 3)):
            totals = x[0] + x[:count].cumsum(0)
            model = make_model(nodes, {"x": [5, "n"]}, trips=trips, last=last, front=0, yes=True)
            self.agree(model, totals[::-1] + x[:count] + totals[-1], x=x)

    def test_a_loop_that_cannot_be_unrolled_is_refused(self) -> None:
        idle = body([], "going state", "trip going state")
        nodes = [node("n = Size(x)"), node("y = Loop(n, , x)", body=idle)]
        self.refused(make_model(nodes, {"x": ["n"]}), "trip count depends on a named dimension")
        self.refused(
            make_model([node("y = Loop(, yes, x)", body=idle)], {"x": [2]}, yes=True), "over the limit"
        )

    def test_a_scan_backwards_along_the_last_axis(self) -> None:
        step = body(
            [node("total = Add(state, column)"), node("copy = Neg(total)")], "total copy", "state column"
        )
        lists = {f"scan_{end}_{name}": [1] for end in ("input", "output") for name in ("axes", "directions")}
        nodes = [node("end, y = Scan(start, x)", body=step, num_scan_inputs=1, **lists)]
        x, start = normal(2, 4), normal(2)
        expected = -(start[:, None] + x[:, ::-1].cumsum(1))[:, ::-1]
        self.agree(make_model(nodes, {"x": ["n", 4], "start": ["n"]}), expected, x=x, start=start)

    def test_sequences_and_optionals(self) -> None:
        nodes = [
            node("parts = SplitToSequence(x, size)", axis=1),
            node("fewer = SequenceErase(parts, origin)"),
            node("negated = SequenceMap(fewer)", body=body([node("out = Neg(item)")], "out", "item")),
            node("maybe = Optional(negated)"),
            node("surely = OptionalGetElement(maybe)"),
            node("count = SequenceLength(surely)"),
            node("place = Sub(count, unit)"),
            node("y = SequenceAt(surely, place)"),
        ]
        x = normal(2, 8)
        self.agree(make_model(nodes, {"x": ["n", 8]}, size=3, origin=0, unit=1), -x[:, 6:], x=x)
        self.refused(make_model([nodes[0], node("y = Neg(parts)")], {"x": [2, 8]}, size=3), "not a sequence")


if __name__ == "__main__":
    unittest.main()

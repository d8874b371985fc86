"""Values at the edges of types and images, and operators that are composed from others."""

import unittest

import numpy as np
from onnx import TensorProto
from small_models import F32, ModelTest, f32, make_model, node, normal, random, softmax

F16 = TensorProto.FLOAT16


class HalvesTest(ModelTest):
    def test_a_layer_norm_whose_squares_overflow(self) -> None:
        x = normal(4, 768).astype(np.float16)
        x[:, 7] = 800
        nodes = [
            node("mean = ReduceMean(x)", axes=[-1]),
            node("centred = Sub(x, mean)"),
            node("square = Pow(centred, two)"),
            node("variance = ReduceMean(square)", axes=[-1]),
            node("deviation = Sqrt(variance)"),
            node("y = Div(centred, deviation)"),
        ]
        wide = x.astype(float)
        expected = (wide - wide.mean(-1, keepdims=True)) / wide.std(-1, keepdims=True)
        model = make_model(nodes, {"x": ["rows", 768]}, two=np.float16(2))
        self.agree(model, expected.astype(np.float16), 1e-3, x=x)

    def test_no_intermediate_overflows(self) -> None:
        x = np.full((2, 2), 40000, np.float16)
        cases = {
            "Mean": ([node("y = Mean(x, x, x)")], x),
            "MatMul": ([node("a = MatMul(x, x)"), node("b = Div(a, x)"), node("y = Sub(b, x)")], x),
            "CumSum": ([node("a = CumSum(x, axis)"), node("y = Div(a, x)")], [[1, 2], [1, 2]]),
            "views": ([node("a = Add(x, x)"), node("b = Transpose(a)"), node("y = Sub(b, x)")], x),
            "constants": ([node("a = Mul(big, big)"), node("b = Sqrt(a)"), node("y = Div(x, b)")], x / 400),
        }
        for name, (nodes, expected) in cases.items():
            with self.subTest(name):
                model = make_model(nodes, {"x": ["n", "n"]}, axis=1, big=np.float16(400))
                self.agree(model, np.array(expected, np.float16), 1e-3, x=x)

    def test_a_cast_still_rounds(self) -> None:
        nodes = [
            node("half = Cast(x)", to=F16),
            node("twice = Add(half, half)"),
            node("y = Cast(twice)", to=F32),
        ]
        self.agree(make_model(nodes, {"x": ["n"]}), f32([4096, np.inf]), x=f32([2049, 1e6]))


class OperatorTest(ModelTest):
    def test_grid_sample_far_outside_the_image(self) -> None:
        def check(image: list[list[float]], points: list[list[float]], want: list[float], **how: str) -> None:
            x, grid = f32([[image]]), f32([[points]])
            model = make_model(
                [node("y = GridSample(x, grid)", **how)], {"x": [1, 1, "h", "w"], "grid": [1, 1, "n", 2]}
            )
            self.agree(model, f32([[[want]]]), x=x, grid=grid)

        far = [[1e6, 0], [1e8, 0], [-1e9, 0], [np.inf, 0]]
        for mode in ("bilinear", "bicubic"):
            check([[1, 2], [3, 4]], far, [3, 3, 2, 3], mode=mode, padding_mode="border")
        for mode in ("bilinear", "bicubic", "nearest"):
            check([[np.inf, np.nan], [1, 1]], [[-5, -5], [1e9, -1]], [0, 0], mode=mode)
        check([[np.inf, 1], [1, 1]], [[0.5, 0.5], [1, 1]], [1, 0.25])

    def test_attention_masks(self) -> None:
        q, k, v = normal(2, 2, 3, 4), normal(2, 2, 5, 4), normal(2, 2, 5, 4)
        scores = q @ k.swapaxes(2, 3) / 2
        shapes = {"q": ["b", 2, "m", 4], "k": ["b", 2, "n", 4], "v": ["b", 2, "n", 4]}
        nodes = [node("y = Attention(q, k, v, mask)")]
        # Opset 23 broadcasts the last axis, and later ones pad it.
        for opset, mask, expected in (
            (23, normal(1, 1, 3, 1), softmax(scores) @ v),
            (24, normal(1, 1, 3, 1), v[:, :, [0, 0, 0]]),
            (
                23,
                (flags := np.array([[[[True, False, True, True, False]]]])),
                softmax(np.where(flags, scores, -np.inf)) @ v,
            ),
        ):
            self.agree(
                make_model(nodes, shapes | {"mask": list("wxyz")}, opset), expected, q=q, k=k, v=v, mask=mask
            )

        lengths = np.array([4, 5])
        seen = np.arange(5) <= np.arange(3)[:, None] + lengths[:, None, None, None] - 3
        model = make_model(
            [node("y = Attention(q, k, v, , , , lengths)", is_causal=1)], shapes, 24, lengths=lengths
        )
        self.agree(model, softmax(np.where(seen, scores, -np.inf)) @ v, q=q, k=k, v=v)

    def test_exponents_that_the_base_cannot_hold(self) -> None:
        model = make_model([node("y = Pow(x, power)")], {"x": ["n"], "power": ["n"]})
        powers = np.array([2**24 + 1, 2**53 + 1, 2**62, -3])
        self.agree(model, f32([-1, -1, 1, -0.125]), x=f32([-1, -1, -1, -2]), power=powers)
        self.agree(model, f32([-1]), x=f32([-1]), power=np.array([2.0**24 + 1]))
        self.agree(
            model, np.array([0, 8], np.int32), x=np.array([0, 2], np.int32), power=np.array([2**32, 3])
        )

    def test_scatters_with_every_reduction(self) -> None:
        base, rows, updates = normal(4, 3), random.integers(-4, 4, (9, 3)), normal(9, 3)
        shapes = {"base": ["n", 3], "updates": ["k", 3]}
        reductions: dict[str, np.ufunc] = {"max": np.maximum, "min": np.minimum, "mul": np.multiply}
        for name, reduce in reductions.items():
            expected = base.copy()
            reduce.at(expected, (rows, np.arange(3)), updates)
            nodes = [node("y = ScatterElements(base, ids, updates)", reduction=name)]
            self.agree(
                make_model(nodes, shapes | {"ids": ["k", 3]}, 18),
                expected,
                base=base,
                ids=rows,
                updates=updates,
            )
            expected = base.copy()
            reduce.at(expected, rows[:, 0], updates)
            model = make_model(
                [node("y = ScatterND(base, ids, updates)", reduction=name)], shapes | {"ids": ["k", 1]}, 18
            )
            self.agree(model, expected, base=base, ids=rows[:, :1], updates=updates)
        self.agree(model, base, base=base, ids=rows[:0, :1], updates=updates[:0])

    def test_integers_are_resized_and_rounded(self) -> None:
        model = make_model(
            [node("y = Resize(x, , scales)", mode="linear")], {"x": [1, "n"]}, scales=f32([1, 2])
        )
        self.agree(model, np.array([[0, 64, 191, 255]], np.uint8), x=np.array([[0, 255]], np.uint8))

    def test_batch_normalization_of_a_vector(self) -> None:
        x, constants = (
            normal(4),
            {"scale": f32([3]), "bias": f32([1]), "mean": f32([2]), "variance": f32([4])},
        )
        model = make_model(
            [node("y = BatchNormalization(x, scale, bias, mean, variance)")], {"x": ["n"]}, 17, **constants
        )
        self.agree(model, (x - 2) * 1.5 + 1, x=x)

    def test_fourier_transforms(self) -> None:
        def parts(z: np.ndarray) -> np.ndarray:
            return f32(np.stack([z.real, z.imag], -1))

        x, window = normal(2, 40), normal(16)
        frames = np.lib.stride_tricks.sliding_window_view(x, 16, 1)[:, ::6] * window
        model = make_model([node("y = STFT(x, step, window)")], {"x": ["b", "n", 1]}, step=6, window=window)
        self.agree(model, parts(np.fft.rfft(frames)), x=x[..., None])
        z = x[:, :7] + 1j * x[:, 7:14]
        model = make_model([node("y = DFT(x)", inverse=1)], {"x": ["b", "n", 2]})
        self.agree(model, parts(np.fft.ifft(z)), x=parts(z))
        model = make_model([node("y = DFT(x, length)")], {"x": ["b", "n", 2]}, length=10)
        self.agree(model, parts(np.fft.fft(z, 10)), x=parts(z))
        self.refused(make_model([node("y = DFT(x)")], {"x": [1, 10**6, 1]}), "over the limit")

    def test_determinants_pivot(self) -> None:
        x = normal(3, 5, 5)
        x[0, 0, 0], x[1, :, 2] = 0, 0
        self.agree(make_model([node("y = Det(x)")], {"x": ["n", 5, 5]}), np.linalg.det(x), x=x)

    def test_columns_to_image(self) -> None:
        x = normal(1, 12, 6)
        blocks, padded = x.reshape(2, 2, 3, 3, 2), np.zeros((2, 6, 6), np.float32)
        for i, j in np.ndindex(2, 3):
            padded[:, i : i + 5 : 2, 2 * j : 2 * j + 2] += blocks[:, i, j]
        nodes = [node("y = Col2Im(x, image, block)", strides=[2, 1], dilations=[1, 2], pads=[1, 0, 1, 1])]
        self.agree(
            make_model(nodes, {"x": ["n", 12, 6]}, 18, image=[4, 5], block=[2, 3]),
            padded[None, :, 1:5, :5],
            x=x,
        )


class RandomTest(ModelTest):
    def draw(self, text: str, x: np.ndarray, *options: str, **attributes: float) -> np.ndarray:
        nodes = [node(f"drawn = {text}", **attributes), node("y = Cast(drawn)", to=F32)]
        return self.run_model(make_model(nodes, {"x": ["m", "n"]}), "--dynamic", *options, x=x)

    def test_distributions(self) -> None:
        x = np.full((100, 400), 0.3, np.float32)
        drawn = self.draw("RandomNormalLike(x)", x, mean=3.0, scale=2.0)
        np.testing.assert_allclose([drawn.mean(), drawn.std()], [3, 2], atol=0.05)
        drawn = self.draw("RandomUniformLike(x)", x, low=-1.0, high=3.0)
        np.testing.assert_allclose([drawn.min(), drawn.mean(), drawn.max()], [-1, 1, 3], atol=0.05)
        self.assertAlmostEqual(self.draw("Bernoulli(x)", x).mean(), 0.3, delta=0.01)
        drawn = self.draw("Multinomial(x)", np.log(f32([[1, 3, 6]])), sample_size=20000)
        np.testing.assert_allclose(np.bincount(drawn[0].astype(int)) / 20000, [0.1, 0.3, 0.6], atol=0.02)

    def test_seeds(self) -> None:
        x, text = normal(2, 50), "RandomNormalLike(x)"
        self.assertTrue((self.draw(text, x) == self.draw(text, x)).all())
        self.assertFalse((self.draw(text, x) == self.draw(text, x, "--seed=1")).any())
        self.assertTrue((self.draw(text, x, seed=5.0) == self.draw(text, x, "--seed=1", seed=5.0)).all())
        nodes = [node(f"a = {text}"), node(f"b = {text}"), node("y = Sub(a, b)")]
        self.assertTrue(self.run_model(make_model(nodes, {"x": [2, 50]}), x=x).all())


if __name__ == "__main__":
    unittest.main()

"""4-bit integers, and the operators that ONNX Runtime's optimiser and quantisers write."""

import math
import unittest
from typing import Any

import numpy as np
from onnx import TensorProto
from small_models import ModelTest, f32, make_model, node, normal, random, softmax

UINT4, INT4 = 21, 22


def fused(text: str, **attributes: Any) -> Any:
    return node(text, domain="com.microsoft", **attributes)


def standardised(x: np.ndarray) -> np.ndarray:
    return (x - x.mean(-1, keepdims=True)) / x.std(-1, keepdims=True)


def sigmoid(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-x))


def heads(x: np.ndarray, count: int) -> np.ndarray:
    return x.reshape(*x.shape[:2], count, -1).swapaxes(1, 2)


def attend(q: np.ndarray, k: np.ndarray, v: np.ndarray, seen: Any = True, bias: Any = 0) -> np.ndarray:
    k, v = (x.repeat(q.shape[1] // x.shape[1], 1) for x in (k, v))
    mixed = softmax(np.where(seen, q @ k.swapaxes(2, 3) / math.sqrt(q.shape[3]) + bias, -np.inf)) @ v
    return mixed.swapaxes(1, 2).reshape(len(q), q.shape[2], -1)


def rotated(x: np.ndarray, angles: np.ndarray) -> np.ndarray:
    first, second = np.split(x, 2, -1)
    turned = (first + 1j * second) * np.exp(1j * angles[:, None])
    return np.concatenate([turned.real, turned.imag], -1)


def codes(*shape: int, dtype: type = np.uint8) -> np.ndarray:
    return random.integers(0, 256, shape).astype(dtype)


def packed(numbers: np.ndarray, bits: int = 4) -> np.ndarray:
    """Along the last axis, low bits first."""
    each = 8 // bits
    padded = np.pad(numbers % 2**bits, [(0, 0)] * (numbers.ndim - 1) + [(0, -numbers.shape[-1] % each)])
    return (padded.reshape(*numbers.shape[:-1], -1, each) << np.arange(0, 8, bits)).sum(-1).astype(np.uint8)


def add_nibbles(model: Any, data_type: int, **tensors: np.ndarray) -> Any:
    for name, x in tensors.items():
        raw = packed(x.ravel()).tobytes()
        model.graph.initializer.append(
            TensorProto(name=name, dims=x.shape, data_type=data_type, raw_data=raw)
        )
    return model


class FusedTest(ModelTest):
    def one(self, only: Any, expected: np.ndarray, x: np.ndarray, **constants: Any) -> None:
        """A node whose input `x` has a dynamic first axis."""
        used = {name: value for name, value in constants.items() if name in only.input}
        model = make_model([only], {"x": ["n", *x.shape[1:]]}, **used)
        with self.subTest(only.op_type, inputs=only.input):
            self.agree(model, f32(expected) if expected.dtype.kind == "f" else expected, 1e-4, x=x)

    def test_activations(self) -> None:
        x, b = normal(2, 8), normal(8)
        erf, y = np.vectorize(math.erf), x + b
        self.one(fused("y = Gelu(x)"), x * (1 + erf(x / math.sqrt(2))) / 2, x)
        self.one(fused("y = BiasGelu(x, b)"), y * (1 + erf(y / math.sqrt(2))) / 2, x, b=b)
        self.one(fused("y = FastGelu(x, b)"), y * (1 + np.tanh(0.797885 * (y + 0.044715 * y**3))) / 2, x, b=b)
        self.one(fused("y = QuickGelu(x)"), x * sigmoid(1.702 * x), x)

    def test_norms(self) -> None:
        x = normal(2, 3, 8)
        given = {"skip": normal(3, 8), "gain": normal(8), "beta": normal(8), "bias": normal(8)}
        skip, gain, beta, bias = given.values()
        total = x + skip + bias
        text = "SkipLayerNormalization(x, skip, gain, beta, bias)"
        self.one(fused(f"y = {text}"), standardised(total) * gain + beta, x, **given)
        self.one(fused(f"normed, , , y = {text}"), total, x, **given)
        expected = total / np.sqrt((total**2).mean(-1, keepdims=True)) * gain
        self.one(fused("y = SkipSimplifiedLayerNormalization(x, skip, gain, bias)"), expected, x, **given)
        expected = x / np.sqrt((x**2).mean(-1, keepdims=True) + 1e-5) * gain
        self.one(node("y = SimplifiedLayerNormalization(x, gain)"), expected, x, **given)

        ids, kinds = (random.integers(0, n, (2, 3), np.int32) for n in (5, 2))
        tables = {"words": normal(5, 8), "places": normal(4, 8), "segments": normal(2, 8)}
        given |= tables | {"kinds": kinds, "mask": np.array([[1, 1, 0], [1, 0, 0]], np.int32)}
        total = tables["words"][ids] + tables["places"][:3] + tables["segments"][kinds]
        text = "EmbedLayerNormalization(x, kinds, words, places, segments, gain, beta, mask)"
        self.one(fused(f"y, lengths = {text}"), standardised(total) * gain + beta, ids, **given)
        self.one(fused(f"normed, y = {text}"), np.array([2, 1], np.int32), ids, **given)

    def test_products(self) -> None:
        x, w, b = normal(2, 3, 4), normal(3, 5, 4), normal(5)
        expected = x.swapaxes(0, 1) @ w.swapaxes(1, 2) / 2
        self.one(fused("y = FusedMatMul(x, w)", transBatchA=1, transB=1, alpha=0.5), expected, x, w=w)
        y = x[0] @ w[0].T + b
        product = fused("y = FusedGemm(x, w, b)", transB=1, activation="LeakyRelu", activation_alpha=0.25)
        self.one(product, np.maximum(y, y / 4), x[0], w=w[0], b=b)
        x, w, z = normal(2, 3, 4, 4), normal(5, 3, 1, 1), normal(2, 5, 4, 4)
        y = np.einsum("nchw,ocij->nohw", x, w) + b[:, None, None] + z
        product = fused("y = FusedConv(x, w, b, z)", activation="Clip", activation_params=[-1.0, 2.0])
        self.one(product, y.clip(-1, 2), x, w=w, b=b, z=z)

    def test_attention(self) -> None:
        x, w, b, past = normal(2, 3, 8), normal(8, 24) / 2, normal(24), normal(2, 2, 2, 2, 4)
        q, k, v = (heads(part, 2) for part in np.split(x @ w + b, 3, -1))
        flags = np.array([[1, 1, 0], [1, 0, 0]], np.int32)
        for mask, seen in ((flags, flags), ([2, 1], flags), ([3, 2, 1, 0], np.array([[0, 1, 1], [1, 1, 0]]))):
            expected = attend(q, k, v, seen[:, None, None] > 0)
            self.one(
                fused("y = Attention(x, w, b, mask)", num_heads=2),
                expected,
                x,
                w=w,
                b=b,
                mask=np.array(mask, np.int32),
            )
        present = np.concatenate([past, [k, v]], 3)
        for outputs, expected in (
            ("y, present", attend(q, present[0], present[1], np.tri(3, 5, 2) > 0)),
            ("mixed, y", present),
        ):
            layer = fused(f"{outputs} = Attention(x, w, b, , past)", num_heads=2, unidirectional=1)
            self.one(layer, expected, x, w=w, b=b, past=past)

        x, w = codes(2, 3, 8), codes(8, 24, dtype=np.int8) // 2
        q, k, v = (heads(part, 2) for part in np.split((x - 100.0) @ w * 1e-4 + b, 3, -1))
        layer = fused("y = QAttention(x, w, b, s, s, , z)", num_heads=2)
        self.one(layer, attend(q, k, v), x, w=w, b=b, s=f32(0.01), z=np.uint8(100))

    def test_multi_head_attention(self) -> None:
        x, k, v, b = normal(2, 3, 8), normal(2, 3, 8), normal(2, 3, 8), normal(3, 8)
        past_k, past_v, bias = normal(2, 2, 2, 4), normal(2, 2, 2, 4), normal(1, 2, 3, 5)
        mask = np.array([[1, 1, 0, 1, 1], [1, 0, 1, 1, 1]], np.int32)
        keys, values = (
            np.concatenate([p, heads(y, 2)], 2) for p, y in ((past_k, k + b[1]), (past_v, v + b[2]))
        )
        expected = attend(heads(x + b[0], 2), keys, values, mask[:, None, None] * np.tri(3, 5, 2) > 0, bias)
        text = "y, keys, values = MultiHeadAttention(x, k, v, b, mask, bias, past_k, past_v)"
        given = {
            "k": k,
            "v": v,
            "b": b.ravel(),
            "mask": mask,
            "bias": bias,
            "past_k": past_k,
            "past_v": past_v,
        }
        self.one(fused(text, num_heads=2, unidirectional=1), expected, x, **given)

    def test_rotary_embedding(self) -> None:
        x, angles, places = normal(2, 3, 16), normal(9, 4), random.integers(0, 9, (2, 3))
        for given, used in ((places, places), (np.array([4]), np.array([[4, 5, 6]]))):
            expected = rotated(heads(x, 2), angles[used]).swapaxes(1, 2).reshape(x.shape)
            turn = fused("y = RotaryEmbedding(x, places, cos, sin)")
            self.one(turn, expected, x, places=given, cos=np.cos(angles), sin=np.sin(angles))

    def test_group_query_attention(self) -> None:
        angles = normal(9, 8)
        # A prompt, a step, and a step in which each sequence has filled another part of a longer cache.
        for tokens, room, starts in ((3, 0, [0, 0]), (1, 4, [4, 4]), (1, 7, [5, 2])):
            x, past = normal(2, tokens, 128), normal(2, 2, 2, room, 16)
            places = np.array(starts)[:, None] + np.arange(tokens)
            q, k, v = np.split(heads(x, 8), [4, 6], 1)
            q, k = rotated(q, angles[places]), rotated(k, angles[places])
            present = np.zeros((2, 2, 2, max(room, places.max() + 1), 16))
            for b, start in enumerate(starts):
                present[:, b, :, : start + tokens] = np.concatenate([past[:, b, :, :start], [k[b], v[b]]], 2)
            distance = places[:, None, :, None] - np.arange(present.shape[3])
            mixed = attend(q, present[0], present[1], (distance >= 0) & (distance < 2))
            given = {"pk": past[0], "pv": past[1], "cos": np.cos(angles), "sin": np.sin(angles)}
            given |= {"last": places[:, -1].astype(np.int32), "total": np.array(places.max() + 1, np.int32)}
            for outputs, expected in (("y, keys, values", mixed), ("mixed, y, values", present[0])):
                text = f"{outputs} = GroupQueryAttention(x, , , pk, pv, last, total, cos, sin)"
                self.one(
                    fused(text, num_heads=4, kv_num_heads=2, do_rotary=1, local_window_size=2),
                    expected,
                    x,
                    **given,
                )

    def test_quantised_layers(self) -> None:
        x, other, flags = codes(2, 3, 4, 4), codes(2, 3, 4, 4), codes(4) > 128
        given = {
            "other": other,
            "flags": flags,
            "s": f32(0.0213),
            "z": np.uint8(120),
            "t": f32(0.0371),
            "u": np.uint8(90),
        }
        a, b = (x - 120.0) * 0.0213, (other - 90.0) * 0.0371
        cases = [
            (fused("y = QLinearAdd(x, s, z, other, t, u, t, z)"), a + b),
            (fused("y = QLinearMul(x, s, z, other, t, u, t, z)"), a * b),
            (fused("y = QLinearWhere(flags, x, s, z, other, t, u, t, z)"), np.where(flags, a, b)),
            (fused("y = QLinearConcat(t, z, x, s, z, other, t, u)", axis=1), np.concatenate([a, b], 1)),
            (fused("y = QLinearSigmoid(x, s, z, t, z)"), sigmoid(a)),
            (fused("y = QLinearLeakyRelu(x, s, z, t, z)", alpha=0.25), np.maximum(a, a / 4)),
            (fused("y = QLinearSoftmax(x, s, z, t, z)", opset=13), softmax(a)),
            (
                fused("y = QLinearGlobalAveragePool(x, s, z, t, z)", channels_last=1),
                a.mean((1, 2), keepdims=True),
            ),
            (
                fused("y = QLinearAveragePool(x, s, z, t, z)", kernel_shape=[2, 2], strides=[2, 2]),
                a.reshape(2, 3, 2, 2, 2, 2).mean((3, 5)),
            ),
        ]
        for layer, expected in cases:
            self.one(layer, (np.rint(expected / 0.0371) + 120).clip(0, 255).astype(np.uint8), x, **given)

    def test_quantised_products(self) -> None:
        x, w, c, b = (
            codes(3, 8),
            codes(8, 5, dtype=np.int8) // 2,
            random.integers(-99, 99, 5, np.int32),
            normal(5),
        )
        scales = f32(random.uniform(0.001, 0.002, 5))
        given = {
            "w": w,
            "wt": w.T,
            "c": c,
            "b": b,
            "s": f32(0.02),
            "z": np.uint8(120),
            "t": scales,
            "u": np.zeros(5, np.int8),
        }
        y = ((x - 120.0) @ w + c) * 0.02 * scales
        self.one(fused("y = QGemm(x, s, z, wt, t, u, c)", transB=1, alpha=2.0), 2 * y, x, **given)
        self.one(
            fused("y = QGemm(x, s, z, w, t, u, c, s, z)"),
            (np.rint(y / 0.02) + 120).astype(np.uint8),
            x,
            **given,
        )
        y = (x - 120.0) @ w * 0.02 * scales + b
        self.one(fused("y = MatMulIntegerToFloat(x, w, s, t, z, u, b)"), y, x, **given)
        x[0, :2] = 0, 255  # So that quantising gives these codes back.
        y = (x - 120.0) @ w * 0.02 * scales + b
        self.one(fused("y = DynamicQuantizeMatMul(x, w, t, u, b)"), y, f32((x - 120.0) * 0.02), **given)

    def test_blocks_of_few_bits(self) -> None:
        x, scales, b, ids = normal(2, 40), normal(5, 3), normal(5), np.array([[4, 0], [-2, 1]])
        for bits in (2, 4, 8):
            numbers, zeros = random.integers(0, 2**bits, (5, 3, 16)), random.integers(0, 2**bits, (5, 3))
            given = {"w": packed(numbers, bits), "scales": scales, "b": b, "z": packed(zeros, bits)}
            given["table"] = given["w"].reshape(5, -1)
            for name, points in (("z", zeros[..., None]), ("", 2 ** (bits - 1))):
                w = ((numbers - points) * scales[..., None]).reshape(5, 48)
                product = fused(
                    f"y = MatMulNBits(x, w, scales, {name}, , b)", K=40, N=5, bits=bits, block_size=16
                )
                self.one(product, x @ w[:, :40].T + b, x, **given)
                lookup = fused(
                    f"y = GatherBlockQuantized(table, x, scales, {name})", bits=bits, block_size=16
                )
                self.one(lookup, w[ids], ids, **given)

    def test_four_bit_integers(self) -> None:
        x, scales = normal(3, 5) * 9, f32([[1, 2], [3, 4], [5, 6]])
        for data_type, low in ((UINT4, 0), (INT4, -8)):
            w, zeros = random.integers(low, low + 16, (3, 5)), random.integers(low, low + 16, (3, 2))
            steps, points = scales.repeat(4, 1)[:, :5], zeros.repeat(4, 1)[:, :5]
            nodes = [
                node("q = QuantizeLinear(x, scales, zeros)", block_size=4),
                node("a = DequantizeLinear(q, scales, zeros)", block_size=4),
                node("b = DequantizeLinear(w, scales)", block_size=4),
                node("y = Add(a, b)"),
            ]
            expected = ((np.rint(x / steps) + points).clip(low, low + 15) - points + w) * steps
            model = add_nibbles(
                make_model(nodes, {"x": [3, 5]}, 21, scales=scales), data_type, w=w, zeros=zeros
            )
            self.agree(model, f32(expected), x=x)
        self.refused(add_nibbles(make_model([node("y = Neg(w)")], {}, 21), INT4, w=w), "only be dequantised")


if __name__ == "__main__":
    unittest.main()

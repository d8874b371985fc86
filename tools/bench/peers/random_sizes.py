"""Prints shapes for `compare.py --sizes`, drawn at random so that no kernel can have been tuned to them.

They have odd and prime extents, narrow rows, very long rows, and sizes between the cache levels.
"""

import argparse
import json
import math
import random
from collections.abc import Callable

Dims = dict[str, int]
# The elements of a workload's main operand. In float32 they fall round L1, round L2, round L3 and beyond.
SIZES = {"tiny": (300, 8e3), "cached": (8e3, 4e5), "shared": (4e5, 3e6), "beyond": (3e6, 1.2e7)}


def is_prime(n: int) -> bool:
    return n > 1 and all(n % d for d in range(2, math.isqrt(n) + 1))


class Draw:
    """Extents for one row of about `elements`."""

    def __init__(self, rng: random.Random, elements: float) -> None:
        self.rng, self.elements = rng, elements

    def near(self, target: float) -> int:
        """As it comes, odd or prime."""
        n = max(1, round(target))
        accepts = self.rng.choice([lambda _: True, lambda k: k % 2 == 1, is_prime])
        while not accepts(n):
            n += 1
        return n

    def between(self, low: float, high: float) -> int:
        return self.near(math.exp(self.rng.uniform(math.log(low), math.log(max(low, high)))))

    def rest(self, *others: int) -> int:
        return self.near(self.elements / math.prod(others))

    def width(self, least: int = 3) -> int:
        """Of a narrow, an ordinary or a very long row."""
        low, high = self.rng.choice([(least, 47), (50, 4000), (self.elements / 16, self.elements / 2)])
        return self.between(max(least, min(low, self.elements / 2)), min(high, self.elements / 2))

    def side(self) -> int:
        return self.between(math.sqrt(self.elements) / 4, math.sqrt(self.elements))


def vector(d: Draw) -> Dims:
    return {"n": d.rest()}


def matrix(d: Draw) -> Dims:
    cols = d.width()
    return {"rows": max(2, d.rest(cols)), "cols": cols}


def masked_softmax(d: Draw) -> Dims:
    heads, cols = d.between(1, 12), d.width()
    return {"heads": heads, "rows": d.rest(heads, cols), "cols": cols}


def cross_entropy(d: Draw) -> Dims:
    classes = d.width()
    return {"rows": d.rest(classes), "classes": classes}


def rope(d: Draw) -> Dims:
    heads, dim = d.between(1, 32), 2 * d.between(2, 64)
    return {"seq": d.rest(heads, dim), "heads": heads, "dim": dim}


def harris(d: Draw) -> Dims:
    cols = d.width(least=7)
    return {"rows": max(7, d.rest(cols)), "cols": cols}


def nearest_centroid(d: Draw) -> Dims:
    k, dim = d.between(3, 100), d.between(2, 48)
    return {"n": d.near(4 * d.elements / (k * dim)), "k": k, "dim": dim}


def embedding_bag(d: Draw) -> Dims:
    dim, per_bag = d.between(3, 256), d.between(2, 50)
    return {"rows": d.rest(dim), "dim": dim, "bags": d.rest(dim, per_bag), "per_bag": per_bag}


def scatter_add(d: Draw) -> Dims:
    dim = d.between(3, 128)
    return {"n": d.rest(dim), "bins": d.rest(dim, d.between(2, 50)), "dim": dim}


def gemm(d: Draw) -> Dims:
    return {"m": d.side(), "n": d.side(), "k": d.side()}


def linear_gelu(d: Draw) -> Dims:
    k = d.side()
    return {"rows": d.between(1, 300), "k": k, "n": d.rest(k)}


def mlp(d: Draw) -> Dims:
    hidden = d.between(16, 256)
    return {
        "rows": d.rest(hidden),
        "inputs": d.between(3, 128),
        "hidden": hidden,
        "outputs": d.between(1, 50),
    }


def batched_matmul(d: Draw) -> Dims:
    m, n, k = (d.between(3, 50) for _ in range(3))
    return {"batch": d.rest(m, max(n, k)), "m": m, "n": n, "k": k}


def causal_attention(d: Draw) -> Dims:
    heads = d.between(1, 12)
    return {"heads": heads, "seq": d.near(math.sqrt(d.elements / heads)), "dim": d.between(16, 128)}


def conv_relu(d: Draw) -> Dims:
    batch, inputs, outputs = d.between(1, 4), d.between(3, 128), d.between(8, 128)
    side = max(3, d.near(math.sqrt(d.elements / (4 * batch * max(inputs, outputs)))))
    return {"batch": batch, "side": side, "inputs": inputs, "outputs": outputs}


SHAPES: dict[str, Callable[[Draw], Dims]] = {
    **dict.fromkeys(["poly_chain", "black_scholes", "adam_step"], vector),
    **dict.fromkeys(["bias_gelu", "swiglu", "add_layer_norm", "rms_norm_bf16"], matrix),
    **dict.fromkeys(["standardize_columns", "transpose_add"], matrix),
    **{f.__name__: f for f in (masked_softmax, cross_entropy, rope, harris, nearest_centroid)},
    **{f.__name__: f for f in (embedding_bag, scatter_add)},
    "nbody": lambda d: {"n": d.near(math.sqrt(d.elements))},
    **dict.fromkeys(["gemm", "gemm_bf16"], gemm),
    **{f.__name__: f for f in (linear_gelu, mlp, batched_matmul, causal_attention, conv_relu)},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, help="to draw the same shapes again")
    parser.add_argument("--size", nargs="+", choices=SIZES, default=list(SIZES))
    args = parser.parse_args()
    rng = random.Random(args.seed)

    def draw(size: str) -> Draw:
        low, high = map(math.log, SIZES[size])
        return Draw(rng, math.exp(rng.uniform(low, high)))

    rows = {name: {size: shape(draw(size)) for size in args.size} for name, shape in SHAPES.items()}
    print("{\n" + ",\n".join(f'  "{name}": {json.dumps(sizes)}' for name, sizes in rows.items()) + "\n}")


if __name__ == "__main__":
    main()

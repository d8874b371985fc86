"""A tiny random Llama, as a folder and in NumPy."""

import json
import os
import subprocess
import tempfile
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

WIDTH, HIDDEN, HEADS, KV_HEADS, LAYERS = 64, 96, 4, 2, 2
CONFIG = {
    "model_type": "llama",
    "hidden_size": WIDTH,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": HEADS,
    "num_key_value_heads": KV_HEADS,
    "max_position_embeddings": 600,
    "rms_norm_eps": 1e-5,
    "rope_theta": 500,
}
VISIBLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
HIDDEN_BYTES = [byte for byte in range(256) if byte not in VISIBLE]
SPELLINGS = [chr(byte if byte in VISIBLE else 256 + HIDDEN_BYTES.index(byte)) for byte in range(256)]
MERGES = ["h e", "Ġ t", "t h", "Ġt he", "Ã ©", "1 2"]
VOCABULARY = [*SPELLINGS, *(merge.replace(" ", "") for merge in MERGES), "<|end|>"]
TOKENIZER = {
    "model": {"type": "BPE", "vocab": {text: i for i, text in enumerate(VOCABULARY)}, "merges": MERGES},
    "added_tokens": [{"id": len(VOCABULARY) - 1, "content": "<|end|>", "special": True}],
    "pre_tokenizer": {
        "type": "Sequence",
        "pretokenizers": [{"type": "Digits", "individual_digits": True}, {"type": "ByteLevel"}],
    },
    "decoder": {"type": "ByteLevel"},
}
PROMPT = "the theé 12<|end|>"


def random_weights() -> dict[str, np.ndarray]:
    rng, kv = np.random.default_rng(0), WIDTH // HEADS * KV_HEADS
    shapes: dict[str, tuple[int, ...]] = {"model.norm": (WIDTH,)}
    shapes |= dict.fromkeys(["model.embed_tokens", "lm_head"], (len(VOCABULARY), WIDTH))
    layer = {
        **dict.fromkeys(["input_layernorm", "post_attention_layernorm"], (WIDTH,)),
        **dict.fromkeys(["self_attn.q_proj", "self_attn.o_proj"], (WIDTH, WIDTH)),
        **dict.fromkeys(["self_attn.k_proj", "self_attn.v_proj"], (kv, WIDTH)),
        **dict.fromkeys(["mlp.gate_proj", "mlp.up_proj"], (HIDDEN, WIDTH)),
        "mlp.down_proj": (WIDTH, HIDDEN),
    }
    shapes |= {f"model.layers.{i}.{name}": shape for i in range(LAYERS) for name, shape in layer.items()}
    return {name: rng.normal(len(shape) == 1, 0.15, shape).astype("<f4") for name, shape in shapes.items()}


WEIGHTS = random_weights()
FREQUENCIES = 500.0 ** (-np.arange(0, 1, 2 * HEADS / WIDTH))


def log_probabilities(
    tokens: list[int],
    weights: dict[str, np.ndarray] = WEIGHTS,
    frequencies: np.ndarray = FREQUENCIES,
    gain: float = 1,
    activation: Callable[[np.ndarray], np.ndarray] = lambda x: x / (1 + np.exp(-x)),
) -> np.ndarray:
    """With no cache, in float64."""
    n, half = len(tokens), WIDTH // HEADS // 2
    angles = np.outer(np.arange(n), frequencies)

    def norm(x: np.ndarray, name: str) -> np.ndarray:
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * weights[name]

    def linear(x: np.ndarray, name: str) -> np.ndarray:
        return x @ weights[name].T + weights.get(f"{name}.bias", 0)

    def heads(x: np.ndarray) -> np.ndarray:
        split = x.reshape(n, -1, 2 * half).swapaxes(0, 1)
        return split.repeat(HEADS // len(split), 0)

    def rope(x: np.ndarray) -> np.ndarray:
        turned = (x[..., :half] + 1j * x[..., half:]) * np.exp(1j * angles) * gain
        return np.concatenate([turned.real, turned.imag], -1)

    x = weights["model.embed_tokens"][tokens].astype(np.float64)
    for layer in (f"model.layers.{i}." for i in range(LAYERS)):
        y = norm(x, layer + "input_layernorm")
        q, k, v = (heads(linear(y, f"{layer}self_attn.{part}_proj")) for part in "qkv")
        scores = np.tril(np.exp(rope(q) @ rope(k).swapaxes(1, 2) / np.sqrt(2 * half)))
        mixed = (scores / scores.sum(-1, keepdims=True) @ v).swapaxes(0, 1).reshape(n, WIDTH)
        x = x + linear(mixed, layer + "self_attn.o_proj")
        y = norm(x, layer + "post_attention_layernorm")
        gate, up = (linear(y, f"{layer}mlp.{part}_proj") for part in ("gate", "up"))
        x = x + linear(activation(gate) * up, layer + "mlp.down_proj")
    logits = norm(x, "model.norm") @ weights["lm_head"].T
    return logits - np.log(np.exp(logits).sum(-1, keepdims=True))


class FolderTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.configure()
        self.write("tokenizer.json", TOKENIZER)
        self.save("model.safetensors", WEIGHTS)

    def write(self, name: str, contents: dict[str, Any]) -> None:
        (self.folder / name).write_text(json.dumps(contents))

    def save(self, file: str, weights: dict[str, np.ndarray]) -> None:
        entries, end = {}, 0
        for name, x in weights.items():
            entries[name if name.endswith(".bias") else f"{name}.weight"] = {
                "dtype": "F32",
                "shape": x.shape,
                "data_offsets": [end, end := end + x.nbytes],
            }
        header = json.dumps(entries).encode()
        data = b"".join(x.tobytes() for x in weights.values())
        (self.folder / file).write_bytes(len(header).to_bytes(8, "little") + header + data)

    def configure(self, **changes: Any) -> None:
        self.write("config.json", CONFIG | changes)

    def command(self, prompt: str, *options: str) -> list[str]:
        return [os.environ["LLAMA"], "--model", str(self.folder), "--prompt", prompt, *options]

    def generate(self, weights: str, *options: str, prompt: str = PROMPT) -> dict[str, Any]:
        chosen = ["--weights", weights, "--tokens", "6", "--json", "--perplexity", *options]
        return json.loads(subprocess.check_output(self.command(prompt, *chosen)))

    def refusal(self, prompt: str) -> str:
        process = subprocess.run(self.command(prompt), capture_output=True, text=True, check=False)
        self.assertEqual(process.returncode, 1)
        return process.stderr

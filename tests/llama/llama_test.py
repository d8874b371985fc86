"""Runs the llama example on a tiny random model: compiled against the evaluator, and both against NumPy."""

import json
import os
import signal
import subprocess
import tempfile
import unittest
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


def log_probabilities(tokens: list[int]) -> np.ndarray:
    """With no cache, in float64."""
    n, half = len(tokens), WIDTH // HEADS // 2
    angles = np.outer(np.arange(n), 500.0 ** (-np.arange(half) / half))

    def norm(x: np.ndarray, name: str) -> np.ndarray:
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * WEIGHTS[name]

    def heads(x: np.ndarray) -> np.ndarray:
        split = x.reshape(n, -1, 2 * half).swapaxes(0, 1)
        return split.repeat(HEADS // len(split), 0)

    def rope(x: np.ndarray) -> np.ndarray:
        turned = (x[..., :half] + 1j * x[..., half:]) * np.exp(1j * angles)
        return np.concatenate([turned.real, turned.imag], -1)

    x = WEIGHTS["model.embed_tokens"][tokens].astype(np.float64)
    for layer in (f"model.layers.{i}." for i in range(LAYERS)):
        y = norm(x, layer + "input_layernorm")
        q, k, v = (heads(y @ WEIGHTS[f"{layer}self_attn.{part}_proj"].T) for part in "qkv")
        scores = np.tril(np.exp(rope(q) @ rope(k).swapaxes(1, 2) / np.sqrt(2 * half)))
        mixed = (scores / scores.sum(-1, keepdims=True) @ v).swapaxes(0, 1).reshape(n, WIDTH)
        x = x + mixed @ WEIGHTS[layer + "self_attn.o_proj"].T
        y = norm(x, layer + "post_attention_layernorm")
        gate, up = (y @ WEIGHTS[f"{layer}mlp.{part}_proj"].T for part in ("gate", "up"))
        x = x + (gate / (1 + np.exp(-gate)) * up) @ WEIGHTS[layer + "mlp.down_proj"].T
    logits = norm(x, "model.norm") @ WEIGHTS["lm_head"].T
    return logits - np.log(np.exp(logits).sum(-1, keepdims=True))


class LlamaTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.configure()
        (self.folder / "tokenizer.json").write_text(json.dumps(TOKENIZER))
        entries, end = {}, 0
        for name, x in WEIGHTS.items():
            entries[f"{name}.weight"] = {
                "dtype": "F32",
                "shape": x.shape,
                "data_offsets": [end, end := end + x.nbytes],
            }
        header = json.dumps(entries).encode()
        data = b"".join(x.tobytes() for x in WEIGHTS.values())
        (self.folder / "model.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + data)

    def configure(self, **changes: Any) -> None:
        (self.folder / "config.json").write_text(json.dumps(CONFIG | changes))

    def command(self, prompt: str, *options: str) -> list[str]:
        return [os.environ["LLAMA"], "--model", str(self.folder), "--prompt", prompt, *options]

    def generate(self, weights: str, *options: str, prompt: str = PROMPT) -> dict[str, Any]:
        chosen = ["--weights", weights, "--tokens", "6", "--json", "--perplexity", *options]
        return json.loads(subprocess.check_output(self.command(prompt, *chosen)))

    def refusal(self, prompt: str) -> str:
        process = subprocess.run(self.command(prompt), capture_output=True, text=True, check=False)
        self.assertEqual(process.returncode, 1)
        return process.stderr

    def test_f32_is_numpy_over_several_batches(self) -> None:
        reply = self.generate("f32", prompt=PROMPT * 66)
        pieces = [VOCABULARY[token] for token in reply["prompt_tokens"]]
        self.assertEqual(pieces, ["t", "he", "Ġthe", "Ã©", "Ġ", "1", "2", "<|end|>"] * 66)
        tokens, length = reply["prompt_tokens"] + reply["tokens"], len(pieces)
        scores = log_probabilities(tokens)
        self.assertEqual(reply["tokens"], scores.argmax(-1)[length - 1 : -1].tolist())
        losses = -scores[np.arange(length - 1), tokens[1:length]]
        self.assertAlmostEqual(reply["perplexity"] / np.exp(losses.mean()), 1, delta=1e-4)

    def test_each_format_is_the_evaluator_and_near_f32(self) -> None:
        exact = self.generate("f32", "--backend", "reference")["perplexity"]
        for weights, tolerance in (("bf16", 0.02), ("q8", 0.05), ("q4", 0.5)):
            with self.subTest(weights):
                compiled, evaluated = (self.generate(weights, "--backend", b) for b in ("cpu", "reference"))
                self.assertEqual(compiled["tokens"], evaluated["tokens"])
                self.assertAlmostEqual(compiled["perplexity"] / evaluated["perplexity"], 1, delta=5e-3)
                self.assertAlmostEqual(compiled["perplexity"] / exact, 1, delta=tolerance)

    def test_sampling_and_the_end_token(self) -> None:
        def tokens(*options: str) -> list[int]:
            return self.generate("f32", "--backend", "reference", *options)["tokens"]

        greedy = tokens()
        self.assertEqual(tokens("--temperature", "5", "--top-k", "1"), greedy)
        self.assertNotEqual(tokens("--temperature", "5"), greedy)
        self.configure(eos_token_id=[greedy[2]])
        self.assertEqual(tokens(), greedy[: greedy.index(greedy[2]) + 1])

    def test_ctrl_c_stops_it(self) -> None:
        self.configure(max_position_embeddings=100_000)
        options = ["--weights", "f32", "--backend", "reference", "--tokens", "50000"]
        with subprocess.Popen(self.command("a", *options), stdout=subprocess.PIPE) as process:
            assert process.stdout is not None
            process.stdout.read(1)
            process.send_signal(signal.SIGINT)
            self.assertIn(b"tokens/s", process.communicate()[0])
        self.assertEqual(process.returncode, 130)

    def test_bad_input_is_refused(self) -> None:
        self.assertIn("601 tokens, but the model's context length is 600", self.refusal("a" * 601))
        self.assertIn("UTF-8", self.refusal(os.fsdecode(b"\xff")))
        self.configure(model_type="gpt2")
        self.assertIn('model_type is "gpt2"', self.refusal("a"))


if __name__ == "__main__":
    unittest.main()

"""Runs the llama example on a tiny random model: compiled against the evaluator, and both against NumPy."""

import os
import signal
import subprocess
import unittest

import numpy as np
from tiny_llama import PROMPT, VOCABULARY, FolderTest, log_probabilities


class LlamaTest(FolderTest):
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

"""The example reads weights and settings as transformers does, or names what it does not follow."""

import math
import unittest
from typing import Any

import numpy as np
from tiny_llama import CONFIG, FREQUENCIES, PROMPT, WEIGHTS, FolderTest, log_probabilities

OTHERS = {name: -x for name, x in WEIGHTS.items()}


def without(name: str, entries: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in entries.items() if key != name}


class SettingsTest(FolderTest):
    def agree(self, **model: Any) -> None:
        reply = self.generate("f32", "--backend", "reference")
        tokens, length = reply["prompt_tokens"] + reply["tokens"], len(reply["prompt_tokens"])
        scores = log_probabilities(tokens, **model)
        self.assertEqual(reply["tokens"], scores.argmax(-1)[length - 1 : -1].tolist())
        self.assertAlmostEqual(
            math.log(reply["perplexity"]), -scores[range(length - 1), tokens[1:length]].mean(), 4
        )

    def test_only_the_models_own_files_are_read(self) -> None:
        for stem in ("backup", "model-00001-of-00001", "model.fp16", "old"):
            self.save(f"{stem}.safetensors", OTHERS)
        shards = {f"{name}.weight": f"part{len(name) % 2}.safetensors" for name in WEIGHTS}
        self.write("model.safetensors.index.json", {"weight_map": shards})
        self.agree()
        self.configure(transformers_weights="old.safetensors")
        self.agree(weights=OTHERS)

        self.configure()
        (self.folder / "model.safetensors").unlink()
        for part in range(2):
            self.save(
                f"part{part}.safetensors", {name: x for name, x in WEIGHTS.items() if len(name) % 2 == part}
            )
        self.agree()
        self.write("model.safetensors.index.json", {"weight_map": {"lm_head.weight": "../part0.safetensors"}})
        self.assertIn("outside the model's folder", self.refusal(PROMPT))
        (self.folder / "model.safetensors.index.json").unlink()
        self.assertIn("neither model.safetensors nor", self.refusal(PROMPT))

    def test_tied_matrices(self) -> None:
        self.configure(tie_word_embeddings=True)
        self.agree()
        for kept, dropped in (("lm_head", "model.embed_tokens"), ("model.embed_tokens", "lm_head")):
            self.save("model.safetensors", without(dropped, WEIGHTS))
            self.agree(weights=WEIGHTS | {dropped: WEIGHTS[kept]})
        self.save(
            "model.safetensors", {k.removeprefix("model."): x for k, x in without("lm_head", WEIGHTS).items()}
        )
        self.agree(weights=WEIGHTS | {"lm_head": WEIGHTS["model.embed_tokens"]})
        self.configure()
        self.assertIn("no lm_head.weight", self.refusal(PROMPT))

    def test_spellings_and_defaults(self) -> None:
        for config in (
            CONFIG | {"rope_parameters": None, "hidden_act": "swish"},
            CONFIG | {"rope_scaling": {"rope_type": "default"}},
            CONFIG | {"rope_theta": 7, "rope_parameters": {"rope_theta": 500}},
            CONFIG | {"rope_scaling": {"type": "dynamic", "factor": 4}},
            without("max_position_embeddings", CONFIG),
        ):
            self.write("config.json", config)
            self.agree()

    def test_scaled_rope(self) -> None:
        self.configure(rope_parameters={"type": "linear", "factor": 8})
        self.agree(frequencies=FREQUENCIES / 8)
        # These two are from transformers 5.27.
        scaling = {"factor": 4.0, "original_max_position_embeddings": 64}
        self.configure(
            rope_scaling=scaling | {"rope_type": "llama3", "low_freq_factor": 1, "high_freq_factor": 4}
        )
        self.agree(
            frequencies=np.array(
                [1, 0.459863, 0.113882, 0.0243123, 0.0111803, 0.00514143, 0.00236435, 0.00108728]
            )
        )
        self.configure(rope_scaling=scaling | {"rope_type": "yarn"})
        self.agree(
            frequencies=np.array(
                [1, 0.344897, 0.105737, 0.0243123, 0.0111803, 0.00514143, 0.00236435, 0.00108728]
            ),
            gain=1.138629,
        )

    def test_biases_and_activations(self) -> None:
        biases = {f"{name}.bias": x[:, 0].copy() for name, x in WEIGHTS.items() if name.endswith("_proj")}
        self.save("model.safetensors", WEIGHTS | biases)
        self.configure(attention_bias=True, mlp_bias=True, hidden_act="relu")
        self.agree(weights=WEIGHTS | biases, activation=lambda x: np.maximum(x, 0))
        self.configure(hidden_act="gelu")
        self.agree(activation=lambda x: x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2)

    def test_generation_config(self) -> None:
        def tokens(**settings: Any) -> list[int]:
            self.write("generation_config.json", settings)
            return self.generate("f32", "--backend", "reference")["tokens"]

        reply = self.generate("f32", "--backend", "reference")
        prompt, greedy = reply["prompt_tokens"], reply["tokens"]
        self.assertEqual(len(set(greedy[:3])), 3)

        def runner_up(step: int) -> list[int]:
            return [*greedy[:step], int(log_probabilities(prompt + greedy[:step])[-1].argsort()[-2])]

        self.configure(eos_token_id=greedy[0])
        self.assertEqual(tokens(do_sample=True, temperature=9), greedy)
        self.assertEqual(tokens(eos_token_id=[999, greedy[2]]), greedy[:3])
        for settings in (
            {"eos_token_id": greedy[2], "min_new_tokens": 3},
            {"eos_token_id": greedy[2], "min_length": len(prompt) + 3},
            {"suppress_tokens": [greedy[2]]},
            {"bad_words_ids": [greedy[1:3], [0, greedy[1]]]},
        ):
            self.assertEqual(tokens(**settings)[:3], runner_up(2), settings)
        self.assertEqual(tokens(begin_suppress_tokens=greedy[:1])[:1], runner_up(0))
        self.assertLessEqual(set(tokens(repetition_penalty=0.01)), set(prompt))
        text = prompt + tokens(repetition_penalty=0.01, no_repeat_ngram_size=2)
        self.assertEqual(len(set(zip(text, text[1:], strict=False))), len(text) - 1)

    def test_other_settings_are_refused_by_name(self) -> None:
        settings = {
            "hidden_act": "mish",
            "quantization_config": {"bits": 4},
            "sliding_window": 4,
            "is_causal": False,
            "rms_norm_eps": "small",
            "num_beams": 4,
            "stop_strings": ["."],
            "forced_eos_token_id": 3,
        }
        for key, value in settings.items():
            self.configure(**{key: value})
            self.assertIn(key, self.refusal(PROMPT))
        self.configure(rope_scaling={"type": "longrope"})
        self.assertIn("longrope", self.refusal(PROMPT))
        self.configure()
        self.write("adapter_config.json", {})
        self.assertIn("adapter_config.json", self.refusal(PROMPT))


if __name__ == "__main__":
    unittest.main()

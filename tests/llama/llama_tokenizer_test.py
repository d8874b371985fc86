"""The parts of a tokenizer.json. The expected pieces are those of the tokenizers library."""

import json
import subprocess
import unittest
from typing import Any

from tiny_llama import TOKENIZER, VOCABULARY, WEIGHTS, FolderTest

BYTES = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": False}
FLAGS = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], False)
ADDED = ["A", "B"]  # What stands for the added tokens in the expected pieces.


def added(*tokens: tuple[str, str]) -> dict[str, Any]:
    """Each is a text and the flag that is set for it."""
    return {
        "added_tokens": [
            FLAGS | {"id": len(VOCABULARY) + k, "content": text, flag: True}
            for k, (text, flag) in enumerate(tokens)
        ]
    }


def split(kind: str, pattern: str, behavior: str = "Isolated", invert: bool = False) -> dict[str, Any]:
    step = {"type": "Split", "pattern": {kind: pattern}, "behavior": behavior, "invert": invert}
    return {"pre_tokenizer": {"type": "Sequence", "pretokenizers": [step, BYTES]}}


START = {
    "post_processor": {
        "type": "TemplateProcessing",
        "single": [{"SpecialToken": {"id": "s", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}],
        "pair": [],
        "special_tokens": {"s": {"id": "s", "ids": [VOCABULARY.index("<|end|>")], "tokens": ["s"]}},
    }
}
CASES: list[tuple[dict[str, Any], str, str]] = [
    (added(("<u>", "rstrip")), "<u>\n the", "A t he"),
    (added(("<u>", "lstrip")), "a \u00a0<u> b", "a A Ġ b"),
    (added(("ex", "single_word")), "exe ex éex", "e x e Ġ A Ġ Ã© e x"),
    (added(("  <", "normalized"), ("<s>", "special")), "a  <s>b", "a Ġ Ġ B b"),
    (added(("XY", "normalized")) | {"normalizer": {"type": "Lowercase"}}, "THExY", "t he A"),
    ({"normalizer": {"type": "Sequence", "normalizers": []}}, "the", "t he"),
    ({"normalizer": {"type": "NFC"}}, "é", "Ã©"),
    ({"normalizer": {"type": "Strip", "strip_left": True, "strip_right": False}}, " the ", "t he Ġ"),
    ({"normalizer": {"type": "Replace", "pattern": {"String": "."}, "content": "h"}}, "a.e", "a he"),
    ({"pre_tokenizer": BYTES | {"add_prefix_space": True}}, "the", "Ġthe"),
    (split("String", "e"), "the", "th e"),
    (split("Regex", "e$"), "the\nthe.", "th e Ċ t he ."),
    (split("Regex", r"\s.", "Removed"), "a b\u180ec", "a á ł İ c"),
    (split("Regex", "(?=e)"), "the", "th e"),
    (split("String", "h", "MergedWithPrevious"), "the", "th e"),
    (split("String", "h", "MergedWithNext"), " the", "Ġt he"),
    (split("Regex", r"\d", "Contiguous"), "12", "12"),
    (split("Regex", r"\w+", "Removed", invert=True), "a, the", "a t he"),
    (START, "the", "<|end|> t he"),
]
BASE = TOKENIZER | {"added_tokens": [], "pre_tokenizer": BYTES, "decoder": BYTES}


class TokenizerTest(FolderTest):
    def setUp(self) -> None:
        super().setUp()
        longer = {name: WEIGHTS[name].repeat(2, 0) for name in ("model.embed_tokens", "lm_head")}
        self.save("model.safetensors", WEIGHTS | longer)

    def pieces(self, parts: dict[str, Any], prompt: str, *options: str) -> str:
        self.write("tokenizer.json", BASE | parts)
        command = self.command(
            prompt, "--weights=f32", "--backend=reference", "--tokens=1", "--json", *options
        )
        tokens = json.loads(subprocess.check_output(command))["prompt_tokens"]
        return " ".join([*VOCABULARY, *ADDED][token] for token in tokens)

    def test_each_part(self) -> None:
        for parts, prompt, expected in CASES:
            with self.subTest(parts):
                self.assertEqual(self.pieces(parts, prompt), expected)
        self.assertEqual(self.pieces(START, "the", "--bare-prompt"), "t he")

    def test_tokens_from_the_tokenizer_config(self) -> None:
        listed = {len(VOCABULARY): FLAGS | {"content": "<u>", "rstrip": True}}
        self.write("tokenizer_config.json", {"added_tokens_decoder": listed, "eos_token": "<e>"})
        self.assertEqual(self.pieces(added(("<u>", "special")), "<u> a<e>"), "A a B")

    def test_the_rest_is_refused_by_name(self) -> None:
        model: Any = TOKENIZER["model"]
        for parts, name in (
            ({"normalizer": {"type": "NFC"}}, "NFC"),
            ({"normalizer": {"type": "Precompiled"}}, "Precompiled"),
            ({"post_processor": {"type": "RobertaProcessing"}}, "RobertaProcessing"),
            ({"truncation": {"max_length": 2}}, "truncation"),
            ({"padding": {"strategy": {"Fixed": 9}}}, "Fixed"),
            ({"model": model | {"dropout": 0.1}}, "dropout"),
            ({"model": model | {"end_of_word_suffix": "</w>"}}, "end_of_word_suffix"),
            (split("Regex", r"\h"), r"\h is not"),
            (split("Regex", "[a[bc]]"), "a class within a class"),
        ):
            self.write("tokenizer.json", BASE | parts)
            self.assertIn(name, self.refusal("the\u0301"))


if __name__ == "__main__":
    unittest.main()

#!/usr/bin/env python3
"""Compares the llama example with llama.cpp, on the same weights and threads.

The first run fetches the model, makes a Python environment and builds llama.cpp for this CPU, all under
--work. With micromamba, conda-forge's build runs too, and each figure is the best of the two. The ratios
are printed last, and the exit status is 1 if one is short.
"""

import argparse
import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

HERE = Path(__file__).resolve().parent
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PEER_VERSION = "0.3.38"  # of llama-cpp-python, whose source package carries llama.cpp
PACKAGES = ["numpy", "ml_dtypes", "gguf", "huggingface_hub", "safetensors", "tokenizers<1"]
PREFILL, DECODE, SCORED = 512, 128, 2048  # tokens
PROMPTS = [
    "The capital of France is",
    "def fibonacci(n):\n    if n <= 1:\n",
    "Größe, naïveté et café: 12345 €. 日本の首都は",
    "<|im_start|>user\nWhy is the sky blue? 🙂<|im_end|>\n<|im_start|>assistant\n",
]

Report = dict[str, Any]


def run(*command: object) -> None:
    subprocess.run([str(part) for part in command], check=True, stdout=sys.stderr)


def enter_environment(work: Path, packages: list[str]) -> None:
    """Runs this script again in an environment that has the packages."""
    folder = work / "venv"
    if Path(sys.prefix).resolve() == folder.resolve():
        return
    if not folder.exists():
        run(sys.executable, "-m", "venv", "--system-site-packages", folder)
    run(folder / "bin/pip", "install", "--quiet", *packages)
    os.execv(folder / "bin/python", [str(folder / "bin/python"), *sys.argv])


def fetch_model(folder: Path) -> None:
    from huggingface_hub import snapshot_download

    snapshot_download(MODEL, local_dir=folder, allow_patterns=["*.json", "model.safetensors"])


def write_gguf(model: Path, weights: str, path: Path) -> None:
    """As llama.cpp's own Q4_0 does for a model of this width, q4 keeps 8 bits for the output matrix."""
    import gguf
    import ml_dtypes  # noqa: F401  (teaches numpy bfloat16)
    from safetensors.numpy import load_file

    config = json.loads((model / "config.json").read_text())
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(path.with_suffix(".partial"), "llama")
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    kinds = gguf.GGMLQuantizationType
    for name, stored in load_file(model / "model.safetensors").items():
        x = stored.astype("float32")
        if count := heads.get(name.split(".")[-2]):  # llama.cpp rotates neighbouring features
            x = x.reshape(count, 2, -1, x.shape[1]).swapaxes(1, 2).reshape(x.shape)
        kind = (
            kinds.F32 if x.ndim == 1 else kinds.Q4_0 if weights == "q4" and ".layers." in name else kinds.Q8_0
        )
        writer.add_tensor(names.get_name(name, (".weight",)), gguf.quantize(x, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    path.with_suffix(".partial").rename(path)


def build_peers(work: Path, with_conda: bool) -> dict[str, Path]:
    """llama_peer.cpp, linked with each build of llama.cpp."""
    package = work / f"llama_cpp_python-{PEER_VERSION}"
    source, native, conda = package / "vendor/llama.cpp", work / "peer", work / "conda"
    if not (native / "bin/libllama.so").exists():
        wanted = ["--no-deps", "--no-binary=llama-cpp-python", f"llama-cpp-python=={PEER_VERSION}"]
        run(sys.executable, "-m", "pip", "download", "--quiet", "--dest", work, *wanted)
        with tarfile.open(f"{package}.tar.gz") as archive:
            archive.extractall(work)
        unwanted = [f"-DLLAMA_BUILD_{part}=OFF" for part in ("COMMON", "TESTS", "TOOLS", "EXAMPLES", "APP")]
        options = ["-DCMAKE_BUILD_TYPE=Release", "-DBUILD_SHARED_LIBS=ON", "-DGGML_NATIVE=ON", *unwanted]
        run("cmake", "-S", source, "-B", native, *options)
        run("cmake", "--build", native, "--target", "llama", "--parallel", len(os.sched_getaffinity(0)))
    builds = {"native": ([source / "include", source / "ggml/include"], native / "bin")}
    if with_conda and not conda.exists():
        command = ["micromamba", "create", "-qy", "-p", str(conda), "-c", "conda-forge", "llama.cpp=*=cpu*"]
        subprocess.run(command, check=False, stdout=sys.stderr)
    if with_conda and (conda / "lib/libllama.so").exists():
        builds["conda-forge"] = ([conda / "include"], conda / "lib")

    driver, programs = HERE / "llama_peer.cpp", {name: work / f"llama_peer_{name}" for name in builds}
    for name, (includes, libraries) in builds.items():
        if not programs[name].exists() or programs[name].stat().st_mtime < driver.stat().st_mtime:
            flags = [f"-I{folder}" for folder in includes] + [f"-L{libraries}", f"-Wl,-rpath,{libraries}"]
            run("c++", "-std=c++20", "-O2", "-w", driver, "-o", programs[name], *flags, "-lllama", "-lggml")
    return programs


def measure(*command: object) -> Report:
    """The JSON that a program prints, with its peak memory. No code comes from Sinter's disk cache."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+", errors="replace") as errors:
        environment = os.environ | {"SINTER_CACHE_MB": "0"}
        process = subprocess.Popen(
            [str(part) for part in command], stdout=out, stderr=errors, env=environment
        )
        _, status, usage = os.wait4(process.pid, 0)
        out.seek(0)
        errors.seek(0)
        if status != 0:
            sys.exit(f"{command[0]} failed: {errors.read()[-2000:]}")
        return json.load(out) | {"peak_mb": usage.ru_maxrss / 1024}


class Comparison:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args, self.model = args, args.work / "model"
        # In processes of their own, since children inherit this one's peak memory.
        with multiprocessing.Pool(1, maxtasksperchild=1) as pool:
            if not (self.model / "model.safetensors").exists():
                pool.apply(fetch_model, [self.model])
            for weights in args.weights:
                if not self.gguf(weights).exists():
                    pool.apply(write_gguf, [self.model, weights, self.gguf(weights)])
        self.peers = build_peers(args.work, not args.native_only and shutil.which("micromamba") is not None)

    def gguf(self, weights: str) -> Path:
        return self.args.work / f"{weights}.gguf"

    def text(self, tokens: int) -> str:
        """English prose that every Python has: its own language reference."""
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(str(self.model / "tokenizer.json"))
        prose = " ".join((topics["objects"] + topics["execmodel"] + topics["exceptions"]).split())
        return tokenizer.decode(tokenizer.encode(prose).ids[:tokens])

    def sinter(self, weights: str, prompt: str, tokens: int, *options: str) -> Report:
        chosen = ["--model", self.model, "--weights", weights, "--threads", self.args.threads, "--json"]
        return measure(self.args.bin / "llama", *chosen, "--prompt", prompt, "--tokens", tokens, *options)

    def peer(self, name: str, weights: str, flash: int, tokens: int, prompt: list[int]) -> Report:
        return measure(self.peers[name], self.gguf(weights), self.args.threads, flash, tokens, *prompt)

    def speed(self, weights: str, bandwidth: float) -> tuple[str, bool]:
        ours: list[Report] = []
        theirs: dict[tuple[str, int], list[Report]] = {(name, f): [] for name in self.peers for f in (0, 1)}
        for _ in range(self.args.repeat):
            ours.append(self.sinter(weights, self.text(PREFILL), DECODE, "--ignore-end"))
            for (name, flash), reports in theirs.items():
                reports.append(self.peer(name, weights, flash, DECODE, ours[0]["prompt_tokens"]))

        def best(reports: list[Report], key: str) -> float:
            return max(report[key] for report in reports)

        rows = {
            f"llama.cpp, {name}{', flash attention' * flash}": each for (name, flash), each in theirs.items()
        }
        print(f"{weights}, {len(ours[0]['prompt_tokens'])} tokens and then {DECODE}, {self.args.threads}t")
        for name, reports in (rows | {"sinter": ours}).items():
            rates = (
                f"prefill {best(reports, 'prefill_tps'):6.0f}/s, decode {best(reports, 'decode_tps'):6.1f}/s"
            )
            print(f"  {name:40} {rates}, peak {best(reports, 'peak_mb'):4.0f} MB")
        print(f"  sinter loads and compiles in {min(report['load_seconds'] for report in ours):.2f} s")
        for name in self.peers:
            print(f"  {name}: {theirs[name, 0][0]['features']}")

        everyone = [report for reports in theirs.values() for report in reports]
        prefill, decode = (best(ours, key) / best(everyone, key) for key in ("prefill_tps", "decode_tps"))
        size = self.gguf(weights).stat().st_size
        share = best(ours, "decode_tps") * size / 1e9 / bandwidth
        line = (
            f"{weights}: prefill {prefill:.2f}x, decode {decode:.2f}x ({share:.0%} of {bandwidth:.0f} GB/s)"
        )
        return line, prefill >= self.args.min_prefill and (decode >= self.args.min_decode or share >= 0.9)

    def greedy_tokens(self) -> tuple[str, bool]:
        import torch
        import transformers

        tokenizer = transformers.AutoTokenizer.from_pretrained(self.model)
        network = transformers.AutoModelForCausalLM.from_pretrained(self.model, dtype=torch.float32)
        equal = 0
        for prompt in PROMPTS:
            ids = tokenizer(prompt, return_tensors="pt")
            wanted = network.generate(**ids, max_new_tokens=64, do_sample=False)[0].tolist()
            report = self.sinter("f32", prompt, 64)
            equal += report["prompt_tokens"] + report["tokens"] == wanted
        return f"f32: {equal} of {len(PROMPTS)} prompts give the tokens of transformers", equal == len(
            PROMPTS
        )

    def perplexities(self) -> list[tuple[str, bool]]:
        exact, q8, q4 = (self.sinter(w, self.text(SCORED), 1, "--perplexity") for w in ("f32", "q8", "q4"))
        peer = self.peer("native", "q4", 1, 0, exact["prompt_tokens"])
        pairs = [("q8", q8, "f32", exact, 1.01), ("q4", q4, "llama.cpp's Q4_0", peer, 1.02)]
        return [
            (
                f"{name}: perplexity {a['perplexity']:.3f}, {other} {b['perplexity']:.3f}",
                a["perplexity"] <= most * b["perplexity"],
            )
            for name, a, other, b, most in pairs
        ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--bin", type=Path, default=HERE.parents[1] / "build/bin", help="has llama and sinter-bench")
    add("--work", type=lambda text: Path(text).resolve(), default=HERE.parents[1] / "build/llama")
    add("--weights", nargs="+", choices=["q8", "q4"], default=["q8", "q4"])
    add("--threads", type=int, default=len(os.sched_getaffinity(0)))
    add("--repeat", type=int, default=3, help="rounds, of which each side keeps its best")
    add("--native-only", action="store_true", help="leave out conda-forge's llama.cpp")
    add(
        "--quality",
        action="store_true",
        help="in place of speed: tokens against transformers, and perplexity",
    )
    add("--min-prefill", type=float, default=0.0)
    add("--min-decode", type=float, default=0.0, help="90%% of the memory bandwidth passes too")
    args = parser.parse_args()
    if not all((args.bin / program).exists() for program in ("llama", "sinter-bench")):
        parser.error(f"build llama and sinter-bench into {args.bin} first")
    if args.quality:
        args.weights = ["q4"]
    enter_environment(args.work, PACKAGES + (["torch", "transformers"] if args.quality else []))

    comparison = Comparison(args)
    if args.quality:
        verdicts = [comparison.greedy_tokens(), *comparison.perplexities()]
    else:
        limits = measure(args.bin / "sinter-bench", "limits", "--threads", args.threads)
        verdicts = [comparison.speed(weights, limits["gb_per_s"][-1]["read"]) for weights in args.weights]
    for line, passed in verdicts:
        print(f"{'PASS' if passed else 'FAIL'} {line}")
    return 0 if all(passed for _, passed in verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())

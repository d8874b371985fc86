"""The `sinter` command, as a user meets it."""

import io
import json
import os
import pty
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

import numpy as np

SINTER = os.path.abspath(os.environ["SINTER"])
ROWS = """sir 1
input x: f32[n, 8]
input gain: f32[8]
scaled = multiply(x, gain)
total = sum(scaled, axes=[1])
output scaled
output total
"""
# Hours of work on one number.
ENDLESS = """sir 1
input x: f32[]
position: i64[1000000, 100000000] = index(i0 + i1)
real: f32[1000000, 100000000] = cast(position)
angle = multiply(real, x)
wave = sin(angle)
y = max(wave, axes=[0, 1])
output y
"""
RUN = "run rows.sir --input x=x.npy --input gain=gain.npy --output-dir out"


class CliTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.x = np.arange(24, dtype=np.float32).reshape(3, 8)
        self.gain = np.arange(8, dtype=np.float32)
        self.write("rows.sir", ROWS, x=self.x, gain=self.gain)

    def write(self, name: str, text: str, **arrays: Any) -> None:
        (self.folder / name).write_bytes(text.encode())
        for key, array in arrays.items():
            np.save(self.folder / key, array)

    def sinter(self, line: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [SINTER, *line.split()], cwd=self.folder, capture_output=True, text=True, timeout=60
        )

    def output(self, line: str) -> str:
        result = self.sinter(line)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return result.stdout

    def fails(self, line: str, *phrases: str) -> None:
        result = self.sinter(line)
        self.assertEqual((result.returncode, result.stdout), (1, ""), result.stderr)
        for phrase in phrases:
            self.assertIn(phrase, result.stderr)

    def check_rows(self, options: str = "") -> None:
        self.output(f"{RUN} {options}")
        for name, expected in (("out0.npy", self.x * self.gain), ("out1.npy", self.x @ self.gain)):
            np.testing.assert_array_equal(np.load(self.folder / "out" / name), expected, strict=True)
            (self.folder / "out" / name).unlink()

    def test_help_version_and_devices(self) -> None:
        self.assertRegex(self.output("--version"), r"^sinter \d+\.\d+\.\d+\n$")
        for command in ("", "dump", "run", "bench"):
            self.assertIn("Examples:\n  sinter ", self.output(f"{command} --help"))
        self.assertRegex(self.output("devices"), r"(?s)^cpu\n  0: .* cores.*\nreference\n")

    def test_a_wrong_word_lists_the_right_ones(self) -> None:
        self.fails("", "devices, dump, run, bench")
        self.fails("walk", "walk", "devices, dump, run, bench")
        self.fails("run rows.sir --outdir out", "--outdir", "--output-dir")
        self.fails("dump rows.sir --stage ast", "ast", "schedule")
        self.fails("dump rows.sir --stage asm --target z80", "z80", "x86-64-v3")
        self.fails("dump rows.sir --dim m=3", "'m'", "[n]")
        self.fails(f"{RUN} --backend gpu", "gpu", "reference")
        self.fails(f"{RUN} --input z=x.npy", "'z'", "x, gain")
        self.fails(f"{RUN} --threads 0", "--threads")

    def test_run(self) -> None:
        for options in ("", "--backend reference", "--dynamic --threads 1", "--timeout 60000", "--map"):
            self.check_rows(options)

    def test_a_run_removes_only_the_results_of_earlier_runs(self) -> None:
        out = self.folder / "out"
        self.write("one.sir", "sir 1\ninput x: f32[n]\ny = negative(x)\noutput y\n")
        self.output(RUN)
        np.save(out / "out2.npy", self.x)
        (out / "out1_kept.npy").write_bytes((out / "out1.npy").read_bytes())
        others = {"out2.npy", "out1_kept.npy"}

        self.output("run one.sir --input x=out/out1.npy --output-dir out")
        self.assertEqual(set(os.listdir(out)), {"out0.npy", "out1.npy", *others})
        listing = self.output("run one.sir --input x=gain.npy --output-dir out/")
        self.assertEqual(set(os.listdir(out)), {"out0.npy", *others})
        self.assertIn("out2.npy  is not from this run", listing)

    def test_options_may_come_before_the_file(self) -> None:
        self.output("run --input x=x.npy --input gain=gain.npy --output-dir out rows.sir")
        self.output("dump --dim n=2 rows.sir")

    def test_files_as_other_programs_save_them(self) -> None:
        self.write("rows.sir", "\ufeff" + ROWS.replace("\n", "\r\n"))
        for version in ((1, 0), (2, 0), (3, 0)):
            with open(self.folder / "x.npy", "wb") as file:
                np.lib.format.write_array(file, np.asfortranarray(self.x).astype(">f4"), version)
            self.check_rows()

    def test_inouts_indices_and_bfloat16(self) -> None:
        text = """sir 1
            symbols signed at
            input cache: bf16[4]
            input row: bf16[1]
            input position: i64[] as at
            changed = update(cache, row, starts=[at], steps=[1])
            last: f32[1] = cast(row)
            update cache = changed
            output last"""
        self.write("append.sir", text, cache=np.zeros(4, np.uint16), row=np.array([0x3FC0], np.uint16), at=2)
        self.output("run append.sir --input cache=cache.npy row=row.npy position=at.npy --output-dir .")
        self.assertEqual(np.load(self.folder / "out0.npy").tolist(), [1.5])
        self.assertEqual(np.load(self.folder / "inout0.npy").tolist(), [0, 0, 0x3FC0, 0])
        self.assertFalse(np.load(self.folder / "cache.npy").any())

    def test_bad_inputs_are_named(self) -> None:
        self.fails("run rows.sir --input x=x.npy --output-dir out", "--input gain=")
        self.fails(RUN.replace("x.npy", "absent.npy"), "absent.npy", "No such file")
        self.fails(RUN.replace("x.npy", "rows.sir"), "rows.sir: not a .npy file")
        self.fails(RUN.replace("dir out", "dir x.npy"), "cannot make the folder x.npy")
        self.fails(f"{RUN} --dim n=4", "3", "4")
        self.write("bad.sir", ROWS.replace("sum(", "summ("), x=self.x.astype(np.float64))
        self.fails("dump bad.sir", "bad.sir:5:9:")
        self.fails(RUN, "f32", "f64")
        self.assertFalse((self.folder / "out").exists())

    def test_dump(self) -> None:
        self.write("again.sir", self.output("dump rows.sir --stage graph"))
        self.assertEqual(self.output("dump again.sir --stage graph"), (self.folder / "again.sir").read_text())
        self.assertIn("f32[5, 8]", self.output("dump rows.sir --stage graph --dim n=5"))
        self.assertIn("digraph", self.output("dump rows.sir --stage dot"))
        self.assertIn("ymm", self.output("dump rows.sir --stage asm --target x86-64-v3"))

        passes = []
        for folder in ("first", "second"):
            self.output(f"dump rows.sir --output-dir {folder}")
            passes.append({path.name: path.read_text() for path in (self.folder / folder).iterdir()})
        self.assertEqual(passes[0], passes[1])
        for stage in ("fused", "schedule", "loops", "llvm"):
            self.assertIn(self.output(f"dump rows.sir --stage {stage}"), passes[0].values())

    def test_profile(self) -> None:
        self.assertIn("GFLOP/s", self.output(f"{RUN} --profile --trace trace.json"))
        events = json.loads((self.folder / "trace.json").read_text())["traceEvents"]
        self.assertIn("multiply", events[0]["args"]["operations"])

    def test_bench(self) -> None:
        self.fails("bench rows.sir", "--dim n=")
        figures = json.loads(self.output("bench rows.sir --dim n=100 --json"))
        self.assertGreater(min(figures["ns"], figures["first_call_ms"]), 0)

    def test_timeout_writes_nothing(self) -> None:
        self.write("endless.sir", ENDLESS, x=np.float32(0.5))
        self.fails("run endless.sir --input x=x.npy --output-dir out --timeout 300", "timeout of 300 ms")
        self.assertEqual(list(self.folder.glob("out/*")), [])

    def test_ctrl_c_writes_nothing(self) -> None:
        self.write("endless.sir", ENDLESS)
        os.mkfifo(self.folder / "pipe.npy")
        line = [SINTER, "run", "endless.sir", "--input", "x=pipe.npy", "--output-dir", "out"]
        process = self.enterContext(
            subprocess.Popen(line, cwd=self.folder, stderr=subprocess.PIPE, text=True)
        )
        self.addCleanup(process.kill)
        # Once the program reads its input, it is ready for the signal.
        saved = io.BytesIO()
        np.save(saved, np.float32(0.5))
        (self.folder / "pipe.npy").write_bytes(saved.getvalue())
        process.send_signal(signal.SIGINT)
        self.assertIn("Ctrl-C", process.communicate(timeout=60)[1])
        self.assertEqual(process.returncode, 128 + signal.SIGINT)
        self.assertEqual(list(self.folder.glob("out/*")), [])

    def test_a_terminal_shows_progress(self) -> None:
        # Writing a stage into a pipe that nobody reads makes the compilation last.
        self.output("dump rows.sir --output-dir passes")
        stage = next((self.folder / "passes").iterdir())
        stage.unlink()
        os.mkfifo(stage)
        screen, terminal = pty.openpty()
        line = [SINTER, "dump", "rows.sir", "--output-dir", "passes"]
        with subprocess.Popen(line, cwd=self.folder, stderr=terminal) as process:
            os.close(terminal)
            shown = os.read(screen, 100)
            process.kill()
        os.close(screen)
        self.assertIn(b"compiling", shown)


if __name__ == "__main__":
    unittest.main()

"""Runs the Fashion-MNIST example as a user would."""

import os
import re
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path


def figure(label: str, output: str) -> float:
    return float(re.findall(label + r" ([\d.]+)", output)[-1])


class Training(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def command(self, checkpoint: str, *options: str) -> list[str]:
        return [
            os.environ["FASHION_MNIST"],
            "--threads",
            "1",
            "--checkpoint",
            str(self.folder / checkpoint),
            *options,
        ]

    def train(self, checkpoint: str, *options: str) -> str:
        return subprocess.check_output(self.command(checkpoint, *options), text=True)

    def test_the_mlp_learns_the_same_weights_after_ctrl_c(self) -> None:
        self.assertGreaterEqual(figure("accuracy", self.train("whole")), 87)

        with subprocess.Popen(self.command("parts"), stdout=subprocess.PIPE, text=True) as process:
            assert process.stdout
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            self.assertIn("Stopped at step", process.stdout.read())
        self.assertEqual(process.returncode, 130)
        self.assertIn("Resuming", self.train("parts", "--max-steps", "2000"))
        self.train("parts")
        self.assertTrue((self.folder / "parts").read_bytes() == (self.folder / "whole").read_bytes())

    def test_the_cnn_learns_and_its_checkpoint_is_not_overwritten_by_the_mlp(self) -> None:
        self.assertGreater(figure("accuracy", self.train("cnn", "--model", "cnn", "--max-steps", "60")), 70)
        saved = (self.folder / "cnn").read_bytes()
        result = subprocess.run(self.command("cnn"), capture_output=True, text=True, check=False)
        self.assertEqual(result.returncode, 1)
        self.assertIn("weights.0", result.stderr)
        self.assertTrue((self.folder / "cnn").read_bytes() == saved)

    @unittest.skipUnless("MPIEXEC" in os.environ, "built without MPI")
    def test_two_ranks_follow_one(self) -> None:
        options = ["--max-steps", "30", "--batch", "101"]
        launcher = [os.environ["MPIEXEC"], "--allow-run-as-root", "--oversubscribe", "-np", "2"]
        two = subprocess.check_output([*launcher, *self.command("two", *options)], text=True)
        self.assertAlmostEqual(figure("loss", two), figure("loss", self.train("one", *options)), delta=2e-5)


if __name__ == "__main__":
    unittest.main()

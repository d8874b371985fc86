"""Runs ONNX's own test cases through `sinter run`. Each must pass or be refused cleanly."""

import argparse
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

# ONNX's own tolerances, from its backend test runner.
RTOL = 1e-3
ATOL = 1e-7
NOT_IN_NPY = (TensorProto.UNDEFINED, TensorProto.STRING, TensorProto.COMPLEX64, TensorProto.COMPLEX128)
# These expect the numbers of NumPy's generator, which the specification does not ask for.
RANDOM = "test_bernoulli*"


def fits_npy(value: Any) -> bool:
    element = value.type.tensor_type.elem_type
    return element not in NOT_IN_NPY and element <= TensorProto.BFLOAT16


def load(path: Path) -> np.ndarray:
    """bfloat16 comes back as uint16."""
    tensor = onnx.load_tensor(str(path))
    if tensor.data_type == TensorProto.BFLOAT16:
        tensor.data_type = TensorProto.UINT16
    return numpy_helper.to_array(tensor)


def difference(got: np.ndarray, expected: np.ndarray, element: int) -> str:
    if (got.dtype, got.shape) != (expected.dtype, expected.shape):
        return f"got {got.dtype}{got.shape}, expected {expected.dtype}{expected.shape}"
    if element == TensorProto.BFLOAT16:
        # The cases of ONNX 1.12 were made by truncating, and later ones by rounding, as Cast should.
        close = np.abs(got.astype(np.int32) - expected) <= 1
    elif got.dtype.kind == "f":
        close = np.isclose(got.astype(np.float64), expected.astype(np.float64), RTOL, ATOL, equal_nan=True)
    else:
        close = got == expected
    return "" if close.all() else f"got {got[~close][:4]}, expected {expected[~close][:4]}"


def run_case(case: Path, command: list[str]) -> tuple[str, str]:
    graph = onnx.load(str(case / "model.onnx")).graph
    initialised = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in initialised]
    data = case / "test_data_set_0"
    with tempfile.TemporaryDirectory() as folder:
        arguments = [str(case / "model.onnx"), "--output-dir", folder]
        for position, value in enumerate(inputs):
            if fits_npy(value):
                np.save(f"{folder}/in{position}.npy", load(data / f"input_{position}.pb"))
                arguments += ["--input", f"{value.name}={folder}/in{position}.npy"]
        result = subprocess.run(command + arguments, capture_output=True, text=True, timeout=120)
        if result.returncode == 1 and "cannot import the model" in result.stderr:
            return "refused", result.stderr.splitlines()[1].strip()
        if result.returncode != 0:
            return "FAILED", f"status {result.returncode}: {result.stderr.strip()}"
        for position, value in enumerate(graph.output):
            got, expected = np.load(f"{folder}/out{position}.npy"), load(data / f"output_{position}.pb")
            if problem := difference(got, expected, value.type.tensor_type.elem_type):
                return "FAILED", f"output {position}: {problem}"
    return "passed", ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sinter")
    parser.add_argument("data", type=Path, help="a folder of cases, such as onnx/backend/test/data/node")
    parser.add_argument("--only", nargs="+", default=["*"], help="patterns of case names")
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--at-least", type=int, default=1, help="how many must pass")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--verbose", action="store_true", help="also say why cases are refused")
    options = parser.parse_args()

    cases = sorted(
        {case for pattern in options.only for case in options.data.glob(pattern) if not case.match(RANDOM)}
    )
    command = [options.sinter, "run", "--backend", options.backend]
    counts: Counter[str] = Counter()
    with ThreadPoolExecutor(options.jobs) as pool:
        for case, (verdict, detail) in zip(
            cases, pool.map(lambda c: run_case(c, command), cases), strict=True
        ):
            counts[verdict] += 1
            if verdict == "FAILED" or (verdict == "refused" and options.verbose):
                print(f"{verdict} {case.name}: {detail}", flush=True)
    print(f"{counts['passed']} passed, {counts['refused']} refused, {counts['FAILED']} failed")
    return 0 if counts["FAILED"] == 0 and counts["passed"] >= options.at_least else 1


if __name__ == "__main__":
    sys.exit(main())

#!/usr/bin/env python3
"""Times the runners-up of each decision in a graph's schedule, and reports the regret.

The regret is the chosen schedule's time over the best one's. Arguments after -- go to `sinter`, as in

    regret.py a.sir b.onnx -- --dim rows=256
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# A runner-up that the model prices this much higher is not worth timing.
FURTHEST = 3.0


def runners_up(choices: str) -> Iterator[str]:
    """Each as the one line that forces it. The scheduler takes the other decisions afresh."""
    subject, price = "", 0.0
    for line in choices.splitlines():
        text, cycles = line.rsplit("  # ", 1)
        if not text.startswith("#"):
            subject, price = text.split(":")[0], float(cycles.split()[0])
        elif float(cycles) <= FURTHEST * max(price, 1):
            yield f"{subject}: {text.removeprefix('#   or ')}"


def nanoseconds(sinter: list[str], choice: str) -> float:
    with tempfile.NamedTemporaryFile("w") as file:
        print(choice, file=file, flush=True)
        command = [sinter[0], "bench", *sinter[1:], "--json", "--choices", file.name]
        return float(json.loads(subprocess.check_output(command))["ns"])


def regret_of(sinter: list[str], rounds: int) -> tuple[float, str]:
    choices = subprocess.check_output([sinter[0], "dump", *sinter[1:], "--stage", "choices"], text=True)
    times = {choice: nanoseconds(sinter, choice) for choice in ["", *runners_up(choices)]}
    best = min(times, key=times.__getitem__)
    if not best:
        return 1, "nothing"
    # The least of many noisy times is too low, so the two are timed again, in turn.
    ratios = [nanoseconds(sinter, "") / nanoseconds(sinter, best) for _ in range(rounds)]
    return max(statistics.median(ratios), 1), best


def main() -> None:
    own, passed = sys.argv[1:], []
    if "--" in own:
        own, passed = own[: own.index("--")], own[own.index("--") + 1 :]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("graphs", nargs="+", type=Path)
    parser.add_argument("--sinter", type=Path, default=ROOT / "build/bin/sinter")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args(own)

    regrets = []
    for graph in options.graphs:
        regret, best = regret_of([str(options.sinter), str(graph), *passed], options.rounds)
        regrets.append(regret)
        print(f"{regret:5.2f}  {graph.stem:28} against {best}", flush=True)
    print(f"mean {statistics.geometric_mean(regrets):.2f}, worst {max(regrets):.2f}")


if __name__ == "__main__":
    main()

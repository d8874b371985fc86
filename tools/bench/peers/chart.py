"""Draws the ratios of a `compare.py --json` file as an SVG chart, with matplotlib."""

import argparse
import json
from pathlib import Path

import matplotlib.pyplot as plt
from compare import ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("chart", type=Path)
    args = parser.parse_args()
    rows = json.loads(args.results.read_text())

    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(7.5, 7), layout="constrained")
    for size, marker in zip(dict.fromkeys(row["size"] for row in rows), "os^D", strict=False):
        chosen = [row for row in rows if row["size"] == size]
        axes.scatter(
            [ratio(row) for row in chosen], [row["workload"] for row in chosen], marker=marker, label=size
        )
    ticks = [0.5, 0.75, 1, 1.5, 2, 3, 4, 6]
    axes.set_xscale("log")
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.minorticks_off()
    axes.set_xlabel("the best peer's time over Sinter's")
    axes.axvline(1, color="black", linewidth=1)
    axes.grid(alpha=0.3)
    axes.invert_yaxis()
    axes.legend()
    figure.savefig(args.chart, metadata={"Date": None})


if __name__ == "__main__":
    main()

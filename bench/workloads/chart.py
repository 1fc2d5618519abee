"""Draw the report that `workloads.race --json` wrote."""

import argparse
import itertools
import json
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import matplotlib.pyplot as plt


def draw(report: dict[str, Any], path: Path) -> None:
    rows = [row for row in report["workloads"] if "failure" not in row]
    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(8, 1 + 0.22 * len(rows)), layout="constrained")
    for family, members in itertools.groupby(rows, key=lambda row: row["family"]):
        ratios = {row["name"]: row["run"] for row in members}
        label = f"{family}: {geometric_mean(ratios.values()):.1f}"
        bars = axes.barh(list(ratios), [ratio - 1 for ratio in ratios.values()], left=1, label=label)
        axes.bar_label(bars, [f"{ratio:.2f}" for ratio in ratios.values()], padding=3)
    axes.set_xscale("log")
    axes.set_xticks([1, 2, 5, 10, 20, 50], ["1", "2", "5", "10", "20", "50"])
    axes.margins(y=0.01)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel(f"XLA's time over Troupe's, on one {report['device']} under JAX {report['jax']}")
    axes.legend(title="Geometric means", loc="lower right", frameon=False)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m workloads.chart", description=__doc__)
    parser.add_argument("report", type=Path)
    parser.add_argument("picture", type=Path, help="its suffix picks the format")
    options = parser.parse_args()
    draw(json.loads(options.report.read_text()), options.picture)


if __name__ == "__main__":
    main()

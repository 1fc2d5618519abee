"""Troupe beside XLA on one device: each in a process of its own, with cold caches, in one run.

Options that are not listed here go to `workloads.measure`. Ratios are XLA's time over
Troupe's. `run` is the median call, against the faster of XLA's two configurations. `start` is what
the first result costs beyond a steady call (compilation plus first-call work), against XLA's defaults.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean
from typing import Any

Row = dict[str, Any]

XLA_GRAPHS = (
    "--xla_gpu_enable_command_buffer=+WHILE,+CONDITIONAL,+DYNAMIC_SLICE_FUSION "
    "--xla_gpu_graph_min_graph_size=1"
)


def measure(settings: dict[str, str], options: list[str], caches: Path) -> dict[str, Any]:
    report = caches / "report.json"
    report.unlink(missing_ok=True)
    caches.mkdir(exist_ok=True)
    folders = {"TROUPE_CACHE_DIR": f"{caches}/troupe", "CUDA_CACHE_PATH": f"{caches}/cuda"}
    command = [sys.executable, "-m", "workloads.measure", "--json", str(report), *options]
    subprocess.run(command, env=os.environ | folders | settings, stdout=subprocess.DEVNULL, check=False)
    if not report.exists():
        sys.exit(f"nothing was measured under {settings}")
    return dict(json.loads(report.read_text()))


def timings(report: dict[str, Any]) -> dict[str, Row]:
    return {row["name"]: row for row in report["workloads"] if "failure" not in row}


def start_ms(row: Row) -> float:
    return float(row["compile_ms"] + max(0.0, row["first_ms"] - row["median_ms"]))


def compare(ours: Row | None, default: Row, graphs: Row) -> Row:
    best = min(default["median_ms"], graphs["median_ms"])
    row = {
        "name": default["name"],
        "family": default["family"],
        "xla_ms": best,
        "xla_start_ms": start_ms(default),
    }
    if not ours or not ours["agrees"]:
        return row | {"failure": "wrong result" if ours else "did not run"}
    row |= {"ms": ours["median_ms"], "start_ms": start_ms(ours)}
    row |= {"peak_bytes": ours["peak_bytes"], "xla_peak_bytes": default["peak_bytes"]}
    return row | {"run": best / row["ms"], "start": row["xla_start_ms"] / row["start_ms"]}


def add_warm_start(row: Row, warm: Row | None) -> Row:
    if not warm:
        return {"failure": "did not run warm"} | row
    return row | {"warm_ms": start_ms(warm), "warm": row["xla_start_ms"] / start_ms(warm)}


def show(rows: list[Row], ratios: list[str]) -> None:
    times = ["xla_ms", "ms", "xla_start_ms", *(f"{ratio}_ms" for ratio in ratios[1:])]
    print(f"{'workload':22}" + "".join(f"{key:>13}" for key in times + ratios))
    for row in rows:
        figures = "" if "failure" in row else "".join(f"{row[key]:13.3f}" for key in times + ratios)
        print(f"{row['name']:22}{row.get('failure', figures)}")
    for family in [*dict.fromkeys(row["family"] for row in rows), "all"]:
        group = [row for row in rows if family in ("all", row["family"])]
        if any("failure" in row for row in group):
            print(f"geomean {family:14}incomplete")
        else:
            means = "".join(f"{geometric_mean(row[key] for row in group):13.3f}" for key in ratios)
            print(f"geomean {family:{14 + 13 * len(times)}}{means}")


def race(own: argparse.Namespace, options: list[str], scratch: Path) -> dict[str, Any]:
    beside_xla = {
        "JAX_PLATFORMS": ",".join(dict.fromkeys([own.contender, own.on])),
        "TROUPE_PLATFORM": own.on,
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    }
    ours = measure(beside_xla, [*options, "--check", own.on], scratch / "ours")
    xla = {"JAX_PLATFORMS": own.on}
    default = graphs = timings(measure(xla, options, scratch / "default"))
    if own.on == "cuda":
        graphs = timings(measure(xla | {"XLA_FLAGS": XLA_GRAPHS}, options, scratch / "graphs"))
    rows = [compare(timings(ours).get(name), row, graphs.get(name, row)) for name, row in default.items()]
    if own.warm:
        warm = timings(measure(beside_xla, options, scratch / "ours"))
        rows = [add_warm_start(row, warm.get(row["name"])) for row in rows]
    return ours | {"workloads": rows}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m workloads.race", description=__doc__)
    parser.add_argument("--json", type=Path, metavar="FILE")
    parser.add_argument("--contender", default="troupe", help="a JAX platform; cuda shows the noise")
    parser.add_argument("--on", choices=("cuda", "cpu"), default="cuda", help="where both backends run")
    parser.add_argument(
        "--warm", action="store_true", help="also time the start in a second process, from the disk cache"
    )
    own, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        report = race(own, ["--size", "full", *options], Path(scratch))
    print(f"{report['backend']} on {report['device']}, JAX {report['jax']}")
    show(report["workloads"], ["run", "start", "warm"] if own.warm else ["run", "start"])
    if own.json:
        own.json.write_text(json.dumps(report, indent=1) + "\n")
    return int(any("failure" in row for row in report["workloads"]))


if __name__ == "__main__":
    sys.exit(main())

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


def measure(settings: dict[str, str], options: list[str], warm: bool = False) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report.json")
        cold = {"TROUPE_CACHE_DIR": f"{scratch}/troupe", "CUDA_CACHE_PATH": f"{scratch}/cuda"}
        command = [sys.executable, "-m", "workloads.measure", "--json", str(report), *options]
        for _ in range(1 + warm):
            report.unlink(missing_ok=True)
            subprocess.run(command, env=os.environ | cold | settings, stdout=subprocess.DEVNULL, check=False)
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


def show(rows: list[Row]) -> None:
    print(f"{'workload':22}{'XLA ms':>10}{'ms':>10}{'run':>8}{'XLA start':>11}{'start':>9}{'':>8}")
    line = "{name:22}{xla_ms:10.3f}{ms:10.3f}{run:7.2f}x{xla_start_ms:11.0f}{start_ms:9.0f}{start:7.2f}x"
    for row in rows:
        print(f"{row['name']:22}{row['failure']:>20}" if "failure" in row else line.format(**row))
    for family in [*dict.fromkeys(row["family"] for row in rows), "all"]:
        group = [row for row in rows if family in ("all", row["family"])]
        if any("failure" in row for row in group):
            print(f"geomean {family:14}{'incomplete':>20}")
        else:
            run, start = (geometric_mean(row[key] for row in group) for key in ("run", "start"))
            print(f"geomean {family:34}{run:7.2f}x{start:27.2f}x")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m workloads.race", description=__doc__)
    parser.add_argument("--json", type=Path, metavar="FILE")
    parser.add_argument("--contender", default="troupe", help="a JAX platform; cuda shows the noise")
    parser.add_argument("--on", choices=("cuda", "cpu"), default="cuda", help="where both backends run")
    parser.add_argument("--warm", action="store_true", help="fill the contender's disk cache first")
    own, options = parser.parse_known_args()
    options = ["--size", "full", *options]

    beside_xla = {
        "JAX_PLATFORMS": ",".join(dict.fromkeys([own.contender, own.on])),
        "TROUPE_PLATFORM": own.on,
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    }
    ours = measure(beside_xla, [*options, "--check", own.on], own.warm)
    default = graphs = timings(measure({"JAX_PLATFORMS": own.on}, options))
    if own.on == "cuda":
        graphs = timings(measure({"JAX_PLATFORMS": "cuda", "XLA_FLAGS": XLA_GRAPHS}, options))

    rows = [compare(timings(ours).get(name), row, graphs.get(name, row)) for name, row in default.items()]
    print(f"{ours['backend']} on {ours['device']}, JAX {ours['jax']}")
    show(rows)
    if own.json:
        own.json.write_text(json.dumps(ours | {"workloads": rows}, indent=1) + "\n")
    return int(any("failure" in row for row in rows))


if __name__ == "__main__":
    sys.exit(main())

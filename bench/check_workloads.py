"""Runs exported workloads through the command line, checks their results, and can time them.

For each workload, the folder holds the program (NAME.mlir, .hlo or .bc), NAME.inputs.npz,
NAME.expected.npz, and NAME.json with the tolerance and the dtypes. This script needs only NumPy.
"""

import argparse
import filecmp
import json
import math
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

DIST_COMMAND = Path(__file__).resolve().parents[1] / "dist" / "bin" / "troupe"
FORMATS = ("mlir", "hlo", "bc", "troupe")


class WorkloadError(Exception):
    """A workload did not run, or gave the wrong results."""


@dataclass(frozen=True)
class Workload:
    folder: Path
    name: str

    def file(self, suffix: str) -> Path:
        return self.folder / f"{self.name}.{suffix}"

    def manifest(self) -> Any:
        return json.loads(self.file("json").read_text())


@dataclass(frozen=True)
class Runner:
    command: Path
    platform: str | None = None
    program_format: str = "mlir"
    timeout: float = 600

    def troupe(self, action: str, workload: Workload, *options: str | Path) -> str:
        with tempfile.TemporaryDirectory() as folder:
            if self.program_format == "troupe":
                program = Path(folder, "saved.troupe")
                self._call("compile", workload.file("mlir"), "-o", program)
            else:
                program = workload.file(self.program_format)
            return self._call(action, program, "--inputs", workload.file("inputs.npz"), *options)

    def _call(self, *arguments: str | Path) -> str:
        words = [self.command, *arguments]
        if self.platform:
            words += ["--platform", self.platform]
        try:
            result = subprocess.run(words, capture_output=True, text=True, timeout=self.timeout)
        except subprocess.TimeoutExpired:
            raise WorkloadError(f"not done after {self.timeout:g} s") from None
        if result.returncode != 0:
            raise WorkloadError(f"exit status {result.returncode}: {result.stderr.strip()}")
        return result.stdout


def as_numbers(array: NDArray[Any], dtype: str) -> NDArray[Any]:
    if dtype == "bfloat16":
        array = (array.ravel().astype(np.uint32) << 16).view(np.float32)
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64).ravel()


def relative_error(actual: NDArray[Any], expected: NDArray[Any], dtype: str) -> float:
    """`norm(actual - expected) / norm(expected)`; infinite if integers differ or a value is not finite."""
    if dtype != "bfloat16" and expected.dtype.kind in "biu":
        return 0.0 if np.array_equal(actual, expected) else math.inf
    reference = as_numbers(expected, dtype)
    distance = float(np.linalg.norm(as_numbers(actual, dtype) - reference))
    error = distance / (float(np.linalg.norm(reference)) or 1.0)
    return error if math.isfinite(error) else math.inf


def compare(workload: Workload, outputs: Path) -> float:
    """Returns the largest error of any result, or raises if that is too large."""
    manifest = workload.manifest()
    errors = {}
    with np.load(outputs) as actuals, np.load(workload.file("expected.npz")) as expectations:
        if actuals.files != expectations.files:
            raise WorkloadError(f"{len(actuals.files)} results, expected {len(expectations.files)}")
        for key, description in zip(expectations.files, manifest["expected"], strict=True):
            actual, expected = actuals[key], expectations[key]
            if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
                raise WorkloadError(
                    f"{key} is {actual.dtype}{actual.shape}, expected {expected.dtype}{expected.shape}"
                )
            errors[key] = relative_error(actual, expected, description["dtype"])
    wrong = [f"{key} by {error:.2g}" for key, error in errors.items() if error > manifest["rtol"]]
    if wrong:
        raise WorkloadError(f"{len(wrong)} results miss rtol {manifest['rtol']:g}: {', '.join(wrong[:5])}")
    return max(errors.values(), default=0.0)


def check(runner: Runner, workload: Workload, twice: bool = False) -> float:
    """Runs a workload and returns its error, or raises."""
    with tempfile.TemporaryDirectory() as folder:
        first, second = Path(folder, "first.npz"), Path(folder, "second.npz")
        runner.troupe("run", workload, "--outputs", first)
        error = compare(workload, first)
        if twice:
            runner.troupe("run", workload, "--outputs", second)
            if not filecmp.cmp(first, second, shallow=False):
                raise WorkloadError("a second run gave other bits")
    return error


def report_check(runner: Runner, workload: Workload, twice: bool) -> bool:
    try:
        error = check(runner, workload, twice)
    except WorkloadError as failure:
        print(f"{workload.name:24} FAILED: {failure}\n", end="", flush=True)
        return False
    print(f"{workload.name:24} passed, error {error:.1e}\n", end="", flush=True)
    return True


def report_times(runner: Runner, workloads: list[Workload]) -> bool:
    """Times one workload after another, so that they do not disturb each other."""
    print(f"{'workload':24}{'compile ms':>14}{'first call ms':>14}{'median us':>14}{'GB/s':>14}")
    succeeded = True
    for workload in workloads:
        try:
            lines = runner.troupe("bench", workload).splitlines()
        except WorkloadError as failure:
            print(f"{workload.name:24} FAILED: {failure}", flush=True)
            succeeded = False
            continue
        fields = dict(line.split(":", 1) for line in lines)
        figures = (fields[key].split()[0] for key in ("compile", "first call", "median call", "throughput"))
        print(f"{workload.name:24}" + "".join(f"{figure:>14}" for figure in figures), flush=True)
    return succeeded


def find_workloads(folder: Path) -> list[Workload]:
    return [Workload(folder, path.stem) for path in sorted(folder.glob("*.json"))]


def parse_arguments() -> tuple[argparse.Namespace, list[Workload]]:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--command", type=Path, default=DIST_COMMAND, help="the troupe program")
    parser.add_argument("--platform")
    parser.add_argument(
        "--format",
        choices=FORMATS,
        default="mlir",
        help="export_bytecode.py writes bc; troupe saves the mlir and loads it",
    )
    parser.add_argument("--only", metavar="A,B", help="names of workloads or families")
    parser.add_argument("--jobs", type=int, default=1, help="how many workloads to check at once")
    parser.add_argument("--timeout", type=float, default=Runner.timeout, help="seconds for one run")
    parser.add_argument("--twice", action="store_true", help="check that a second run gives the same bits")
    parser.add_argument("--bench", action="store_true", help="then time the workloads that passed")
    options = parser.parse_args()
    workloads = find_workloads(options.folder)
    if not workloads:
        parser.error(f"no workloads in {options.folder}")
    if options.only:
        wanted = set(options.only.split(","))
        labels = {workload: {workload.name, workload.manifest()["family"]} for workload in workloads}
        if unknown := wanted.difference(*labels.values()):
            parser.error(f"no such workload or family: {', '.join(sorted(unknown))}")
        workloads = [workload for workload in workloads if wanted & labels[workload]]
    return options, workloads


def main() -> int:
    options, workloads = parse_arguments()
    runner = Runner(options.command, options.platform, options.format, options.timeout)
    with ThreadPoolExecutor(options.jobs) as pool:
        verdicts = list(pool.map(lambda workload: report_check(runner, workload, options.twice), workloads))
    passed = [workload for workload, verdict in zip(workloads, verdicts, strict=True) if verdict]
    timed = not options.bench or report_times(runner, passed)
    print(f"{len(passed)} passed, {len(workloads) - len(passed)} failed")
    return 0 if all(verdicts) and timed else 1


if __name__ == "__main__":
    sys.exit(main())

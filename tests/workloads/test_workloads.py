"""The workloads of ../shared, at their small size, against the results of JAX's CPU backend."""

import fcntl
import hashlib
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest

from bench.check_workloads import Runner, WorkloadError, check, find_workloads, relative_error

FAMILIES = ["loops", "linalg", "fusion", "models", "dispatch"]


@pytest.fixture(scope="session")
def exported(root, shared):
    """Exporting is slow, so its result is kept until JAX or the workloads change."""
    sources = [*sorted(shared.glob("workloads/*.py")), root / "bench/export_bytecode.py"]
    key = hashlib.sha256(version("jax").encode() + b"".join(path.read_bytes() for path in sources))
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = cache / "troupe" / f"workloads-{key.hexdigest()[:12]}"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".done").exists():
            settings = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
            for script in (["-m", "workloads.export"], [root / "bench/export_bytecode.py"]):
                subprocess.run([sys.executable, *script, folder], cwd=shared, env=settings, check=True)
            (folder / ".done").touch()
    return find_workloads(folder)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    ("platform", "program_format"),
    [
        ("interpreter", "mlir"),
        ("interpreter", "hlo"),
        ("interpreter", "bc"),
        ("cpu", "mlir"),
        ("cpu", "troupe"),
        ("shim", "mlir"),
        ("cuda", "mlir"),
        ("cuda", "troupe"),
    ],
)
def test_results_agree_and_repeat(command, exported, family, platform, program_format, use_platform):
    runner = Runner(command, use_platform(platform), program_format, timeout=180)
    workloads = [workload for workload in exported if workload.manifest()["family"] == family]
    assert workloads
    failures = []
    for workload in workloads:
        try:
            check(runner, workload, twice=(platform, program_format) == ("cpu", "mlir"))
        except WorkloadError as failure:
            failures.append(f"{workload.name}: {failure}")
    assert not failures, "\n".join(failures)


def test_every_family_is_listed(exported):
    assert {workload.manifest()["family"] for workload in exported} == set(FAMILIES)


@pytest.mark.parametrize(
    ("actual", "expected", "dtype", "error"),
    [
        (np.float32([3, 5]), np.float32([3, 4]), "float32", 0.2),
        (np.float32([np.nan]), np.float32([1]), "float32", np.inf),
        (np.int32([1000001]), np.int32([1000000]), "int32", np.inf),
        (np.uint16([0x4040]), np.uint16([0x4000]), "bfloat16", 0.5),
    ],
)
def test_the_comparison_sees_errors(actual, expected, dtype, error):
    assert relative_error(actual, expected, dtype) == error

"""Fixtures that the Python tests share."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]

# Expected results come from XLA, whatever backend the caller's shell has chosen.
os.environ["JAX_PLATFORMS"] = "cpu"


def pytest_itemcollected(item):
    if "command" in item.fixturenames:
        item.add_marker("command_line")


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def shared():
    """The folder of workloads and cases that may stand beside the checkout."""
    folder = os.environ.get("TROUPE_SHARED_DIR")
    if not folder:
        pytest.skip("needs ../shared")
    return Path(folder)


@pytest.fixture(scope="session")
def command():
    """The command line with the GPU shim as one more platform, or the build that $TROUPE_COMMAND names."""
    if chosen := os.environ.get("TROUPE_COMMAND"):
        return Path(chosen)
    subprocess.run([ROOT / "dev", "bazel", "build", "//tests/shim:troupe"], check=True)
    return (ROOT / "bazel-bin/tests/shim/troupe").resolve()


@pytest.fixture
def use_platform(monkeypatch):
    """Returns the name that it is given, or skips the test if that is a GPU's and none was chosen."""

    def use(name):
        if name == "cuda" and os.environ.get("TROUPE_PLATFORM") != "cuda":
            pytest.skip("needs a GPU, and TROUPE_PLATFORM=cuda")
        if os.environ.get("TROUPE_CUDA_ROOT"):
            monkeypatch.setenv("TROUPE_SHIM_NVRTC", "1")
        return name

    return use

"""Two processes under `jax.distributed`: over the tests' network of local sockets, and over NCCL."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

WORKER = Path(__file__).with_name("process_worker.py")
SECONDS = 150


@pytest.fixture(scope="module", params=["sockets", "nccl"])
def variables(request, root):
    if request.param == "sockets":
        subprocess.run([root / "dev", "bazel", "build", "//tests/api:libtroupe_pjrt.so"], check=True)
        plugin = (root / "bazel-bin/tests/api/libtroupe_pjrt.so").resolve()
        return {"TROUPE_TEST_PLUGIN": str(plugin), "TROUPE_PLATFORM": "networked", "TROUPE_DEVICE_COUNT": "4"}
    import jax

    if "on gpu" not in jax.devices()[0].client.platform_version:
        pytest.skip("needs a GPU")
    return {"TROUPE_DEVICE_COUNT": "", "NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": "1"}


@pytest.fixture
def start(variables):
    workers = []

    def start_both(fate):
        with socket.create_server(("127.0.0.1", 0)) as unused:
            port = unused.getsockname()[1]
        for index in range(2):
            # NCCL takes two ranks on one card only if they seem to be on different hosts.
            own = {"JAX_PLATFORMS": "troupe", "NCCL_HOSTID": f"host{index}", "TROUPE_PEER_TIMEOUT": "30"}
            command = [sys.executable, WORKER, str(index), str(port), fate]
            pipe = subprocess.PIPE
            workers.append(
                subprocess.Popen(
                    command, env=os.environ | variables | own, stdin=pipe, stdout=pipe, text=True
                )
            )
        return workers

    yield start_both
    for worker in workers:
        with worker:
            worker.kill()


def test_two_processes_train_one_model_and_match_one_process(start):
    for worker in start("ends"):
        printed, _ = worker.communicate(timeout=SECONDS)
        assert worker.returncode == 0
        assert "the collectives match\nthe weights match" in printed


def test_killing_one_gives_the_other_an_error(start):
    survivor, victim = start("dies")
    assert "the collectives match\n" in iter(victim.stdout.readline, "")
    assert "the collectives match\n" in iter(survivor.stdout.readline, "")
    victim.kill()
    victim.wait()
    printed, _ = survivor.communicate(timeout=SECONDS)
    print(printed)
    assert "failed after" in printed
    assert "UNAVAILABLE" in printed or "has not reached a collective within 30 s" in printed

"""Times a saved executable from the start of its process to its first result, beside a process that only
creates a CUDA context. The two take turns, as the driver's own time varies.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

HERE = Path(__file__).resolve().parent


def milliseconds_to_first_byte(command: Sequence[str | Path]) -> float:
    start = time.perf_counter()
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, env=os.environ | {"TROUPE_CACHE_DIR": ""}
    ) as child:
        assert child.stdout
        first = child.stdout.read(1)
        elapsed = time.perf_counter() - start
        child.stdout.read()
    if not first or child.returncode != 0:
        sys.exit(f"{command[0]} failed")
    return 1e3 * elapsed


def show(name: str, times: list[float]) -> None:
    print(f"{name:14}median {statistics.median(times):7.1f} ms, from {min(times):.1f} to {max(times):.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("inputs", type=Path)
    parser.add_argument("--troupe", type=Path, default=HERE.parent / "dist/bin/troupe")
    parser.add_argument("--turns", type=int, default=15)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        saved = Path(scratch, "program.troupe")
        context = Path(scratch, "cuda_context")
        subprocess.run(
            [options.troupe, "compile", options.program, "--platform", "cuda", "-o", saved], check=True
        )
        subprocess.run(["gcc", "-O2", HERE / "cuda_context.c", "-o", context], check=True)
        run = [options.troupe, "run", saved, "--inputs", options.inputs, "--outputs", "-"]
        pairs = [
            (milliseconds_to_first_byte([context]), milliseconds_to_first_byte(run))
            for _ in range(options.turns)
        ]
    show("context", [floor for floor, _ in pairs])
    show("first result", [ours for _, ours in pairs])
    show("difference", [ours - floor for floor, ours in pairs])


if __name__ == "__main__":
    main()

"""Training steps sharded three ways over four of Troupe's devices.

For each it gives the error against one device, the time of a step, each device's share of the work in
matrix products, and the bytes that a device receives in collectives, beside those of XLA's partitioner
for the same program on four CPU devices. Both count a collective as a ring would do it.
"""

import argparse
import math
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from . import WORKLOADS
from .core import Program, PyTree, Size, relative_error

DEVICES = 4
BATCH = 8
DATA_ARGUMENTS = {"gpt2_train": 1, "mlp_train": 2}  # The last ones. The others are returned, updated.
TIMED_STEPS = 20

Rule = Callable[[str, tuple[int, ...]], PartitionSpec]


def replicated(path: str, shape: tuple[int, ...]) -> PartitionSpec:
    return PartitionSpec()


def first_even_dimension(path: str, shape: tuple[int, ...]) -> PartitionSpec:
    even = [dimension for dimension, size in enumerate(shape) if size % DEVICES == 0]
    return PartitionSpec(*[None] * even[0], "data") if even else PartitionSpec()


def columns_then_rows(path: str, shape: tuple[int, ...]) -> PartitionSpec:
    """Layers in pairs: the first is cut by its outputs, and the second by its inputs."""
    layer = re.fullmatch(r"\[\d+\]\[(\d+)\]\[\d\]", path)
    is_first = int(layer[1]) % 2 == 0 if layer else re.search("'(qkv|up|tokens)'", path)
    if is_first:
        return PartitionSpec(*[None] * (len(shape) - 1), "model")
    is_second = layer or re.search("'(mix|down)'", path)
    return PartitionSpec("model") if is_second and len(shape) > 1 else PartitionSpec()


# The mesh of each plan, by data and by model, and how it cuts the weights and the optimiser's state.
PLANS: dict[str, tuple[tuple[int, int], Rule]] = {
    "batch": ((4, 1), replicated),
    "weights": ((4, 1), first_even_dimension),
    "tensor": ((2, 2), columns_then_rows),
}


def make_program(name: str, size: Size) -> Program:
    """The workload, with a batch that four devices can share."""
    fn, arguments = WORKLOADS[name].make(size, 0)
    last = arguments[-1]
    if len(last) < BATCH:
        tokens = np.random.default_rng(0).integers(last.max() + 1, size=(BATCH, *last.shape[1:]))
        arguments = (*arguments[:-1], tokens.astype(last.dtype))
    return fn, arguments


def shard(name: str, program: Program, plan: str, platform: str) -> tuple[Any, PyTree]:
    """The lowered step, and the shardings of its arguments."""
    fn, arguments = program
    shape, rule = PLANS[plan]
    mesh = Mesh(np.reshape(jax.devices(platform)[:DEVICES], shape), ("data", "model"))
    state = jax.tree.map_with_path(
        lambda path, leaf: NamedSharding(mesh, rule(jax.tree_util.keystr(path), leaf.shape)),
        arguments[: -DATA_ARGUMENTS[name]],
    )
    inputs = (*state, *[NamedSharding(mesh, PartitionSpec("data"))] * DATA_ARGUMENTS[name])
    outputs = [*jax.tree.leaves(state), NamedSharding(mesh, PartitionSpec())]
    step = jax.jit(lambda *values: jax.tree.leaves(fn(*values)), in_shardings=inputs, out_shardings=outputs)
    return step.lower(*arguments), inputs


def troupe_counts(lowered: Any) -> tuple[float, int]:
    """A device's share of the products, and its bytes, as `troupe explain` gives them."""
    troupe = shutil.which("troupe") or Path(__file__).parents[2] / "dist/bin/troupe"
    with tempfile.NamedTemporaryFile("w", suffix=".mlir") as file:
        file.write(lowered.as_text())
        file.flush()
        command = [str(troupe), "explain", file.name, "--platform", "interpreter"]
        text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    counts = re.search(r"does (\d+) of the program's (\d+) multiply-adds.*\nIt receives up to (\d+)", text)
    assert counts
    return int(counts[1]) / int(counts[2]), int(counts[3])


def group_size(instruction: str) -> int:
    if listed := re.search(r"replica_groups=\{\{([\d,]+)\}", instruction):
        return listed[1].count(",") + 1
    if counted := re.search(r"replica_groups=\[\d+,(\d+)\]", instruction):
        return int(counted[1])
    if named := re.search(r"replica_groups=mesh\[(.*?)\].*?\{(.*?)\}", instruction):
        sizes = dict(axis.split("=") for axis in named[1].split(","))
        return math.prod(int(sizes[axis]) for axis in named[2].split(","))
    return DEVICES


def collective_bytes(hlo: str) -> float:
    total = 0.0
    kinds = "all-reduce|all-gather|reduce-scatter|all-to-all|collective-permute"
    for shapes, kind, rest in re.findall(rf" = (.*?) ({kinds})\((.*)", hlo):
        size = sum(
            int(bits or 8) // 8 * math.prod(int(size) for size in sizes.split(",") if size)
            for bits, sizes in re.findall(r"[a-z]+(\d*)\[([\d,]*)\]", shapes)
        )
        others = 1 - 1 / group_size(rest)
        factors = {"all-reduce": 2 * others, "reduce-scatter": group_size(rest) - 1, "collective-permute": 1}
        total += size * factors.get(kind, others)
    return total


def xla_bytes(lowered: Any) -> float:
    """The lesser of two counts. Later passes merge collectives, but on the CPU they also widen bf16."""
    with tempfile.TemporaryDirectory() as folder:
        options = {"xla_dump_to": folder, "xla_dump_hlo_pass_re": "spmd-partitioning"}
        compiled = lowered.compile(options).as_text()
        partitioned = max(Path(folder).glob("*after_spmd-partitioning*")).read_text()
    return min(collective_bytes(partitioned), collective_bytes(compiled))


def run(step: Callable[..., PyTree], arguments: PyTree) -> tuple[PyTree, float]:
    """The step's results, and its median time in ms."""
    results = jax.device_get(step(*arguments))
    times = []
    for _ in range(TIMED_STEPS):
        start = time.perf_counter()
        jax.block_until_ready(step(*arguments))
        times.append(time.perf_counter() - start)
    return results, 1e3 * statistics.median(times)


def run_on_one(program: Program) -> tuple[PyTree, float]:
    fn, arguments = program
    return run(jax.jit(fn), jax.device_put(arguments, jax.devices("troupe")[0]))


def report(name: str, options: argparse.Namespace) -> bool:
    """Prints a line for each plan, and returns whether all agree with one device."""
    program = make_program(name, options.size)
    if options.whole:
        print(f"{name:11} {'unsharded':9}  {run_on_one(program)[1]:8.3f} ms on the undivided device")
        return True
    expected = None if options.no_runs else run_on_one(program)[0]
    agrees = True
    for plan in PLANS:
        lowered, shardings = shard(name, program, plan, "troupe")
        line = f"{name:11} {plan:9}"
        if not options.no_runs:
            results, milliseconds = run(lowered.compile(), jax.device_put(program[1], shardings))
            error = relative_error(results, expected)
            agrees = agrees and error <= WORKLOADS[name].rtol
            line += f"  {milliseconds:8.3f} ms  error {error:.1e}"
        if not options.no_counts:
            share, ours = troupe_counts(lowered)
            theirs = xla_bytes(shard(name, program, plan, "cpu")[0])
            line += f"  products {share:.1%}  bytes {ours:,}, {ours / theirs:.2f} of XLA's {theirs:,.0f}"
        print(line, flush=True)
    return agrees


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=("small", "full"), default="small")
    parser.add_argument("--only", choices=DATA_ARGUMENTS)
    parser.add_argument("--no-runs", action="store_true", help="only count work and bytes")
    parser.add_argument("--no-counts", action="store_true", help="only run")
    parser.add_argument("--whole", action="store_true", help="only time the unsharded step on one device")
    options = parser.parse_args()
    os.environ["TROUPE_DEVICE_COUNT"] = "1" if options.whole else str(DEVICES)
    jax.config.update("jax_platforms", "troupe,cpu")
    jax.config.update("jax_num_cpu_devices", DEVICES)
    agreements = [report(name, options) for name in ([options.only] if options.only else DATA_ARGUMENTS)]
    if not all(agreements):
        sys.exit("a sharded step differs from the unsharded one")


if __name__ == "__main__":
    main()

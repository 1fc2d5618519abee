"""Times each family of ops on Troupe beside XLA, and compares their results.

Run it as `JAX_PLATFORMS=troupe,cuda python -m bench.sweep`. Ratios are XLA's time over Troupe's.
Calls are issued in bursts, so a time is the device's, or the cost of issuing a call if that is more.
"""

import argparse
import dataclasses
import functools
import itertools
import statistics
import sys
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from bench import sweep_cases, sweep_layers
from bench.sweep_cases import Case, Input
from bench.workloads.core import relative_error

FAMILIES = sweep_cases.FAMILIES | sweep_layers.FAMILIES
BURSTS = 7
CALLS_IN_BURST = 16
SECONDS_IN_BURST = 4e-3
COMPARED_VALUES = 1_000_000
TOLERANCE = 1e-4
ROUGH_TOLERANCE = 2e-2  # For bfloat16, and for products, which either backend may round to TensorFloat-32.
ROUGH_FAMILIES = ("products", "convolutions", "factorisations", *sweep_layers.FAMILIES)

Call = Callable[[], Any]


@dataclasses.dataclass(frozen=True)
class Entrant:
    """A case that both backends are ready to run."""

    family: str
    case: Case
    ours: Call
    theirs: Call
    agrees: bool


class Arguments:
    """Makes each input once, and uploads it once to each platform, whichever thread asks."""

    def __init__(self) -> None:
        self._locks: dict[Input, threading.Lock] = {}
        self._arrays: dict[Input, dict[str, jax.Array]] = {}

    def get(self, recipe: Input, platforms: Iterable[str]) -> dict[str, jax.Array]:
        with self._locks.setdefault(recipe, threading.Lock()):
            if recipe not in self._arrays:
                array = recipe.make()
                self._arrays[recipe] = {
                    name: jax.device_put(array, jax.devices(name)[0]) for name in platforms
                }
            return self._arrays[recipe]


def make_call(case: Case, arguments: list[jax.Array]) -> Call:
    if case.function is not None:
        return functools.partial(jax.jit(case.function).lower(*arguments).compile(), *arguments)
    if case.operation == "upload":
        return functools.partial(jax.device_put, np.array(arguments[0]), arguments[0].device)
    # An array remembers its download, so each call needs a new one.
    renew = jax.jit(lambda x: -x)
    return lambda: np.asarray(renew(arguments[0]))


def sample(results: Any) -> Any:
    return jax.tree.map(lambda x: np.asarray(x).ravel()[:: x.size // COMPARED_VALUES | 1], results)


def prepare(family: str, case: Case, xla: str, arguments: Arguments) -> Entrant:
    platforms = ("troupe", xla)
    with jax.enable_x64(case.needs_x64):
        inputs = [arguments.get(recipe, platforms) for recipe in case.inputs]
        ours, theirs = (make_call(case, [arrays[name] for arrays in inputs]) for name in platforms)
        error = relative_error(sample(ours()), sample(theirs()))
    is_rough = family in ROUGH_FAMILIES or case.inputs[0].dtype == "bfloat16"
    return Entrant(family, case, ours, theirs, error <= (ROUGH_TOLERANCE if is_rough else TOLERANCE))


def seconds_per_call(call: Call, count: int) -> float:
    start = time.perf_counter()
    jax.block_until_ready([call() for _ in range(count)])
    return (time.perf_counter() - start) / count


def microseconds(call: Call) -> float:
    once = seconds_per_call(call, 1)
    count = max(1, min(CALLS_IN_BURST, int(SECONDS_IN_BURST / once)))
    return 1e6 * min(seconds_per_call(call, count) for _ in range(BURSTS))


def race(entrant: Entrant) -> float:
    """Prints the case's row, and returns its ratio."""
    with jax.enable_x64(entrant.case.needs_x64):
        ours, theirs = microseconds(entrant.ours), microseconds(entrant.theirs)
    verdict = "" if entrant.agrees else "  WRONG"
    print(f"  {entrant.case.name:62}{ours:10.0f}{theirs:10.0f}{theirs / ours:8.2f}{verdict}", flush=True)
    return theirs / ours


def report(entrants: Iterable[Entrant]) -> None:
    for family, members in itertools.groupby(entrants, lambda entrant: entrant.family):
        print(f"{family:64}{'Troupe us':>10}{'XLA us':>10}{'ratio':>8}")
        ratios = [race(entrant) for entrant in members]
        print(f"  {'geometric mean':82}{statistics.geometric_mean(ratios):8.2f}")


def select(words: list[str]) -> list[tuple[str, Case]]:
    cases = [(family, case) for family, make in FAMILIES.items() for case in make()]
    return [(family, case) for family, case in cases if any(w in f"{family} {case.name}" for w in words)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"The families: {', '.join(FAMILIES)}.")
    parser.add_argument("words", nargs="*", default=[""], help="run the families or cases named with these")
    parser.add_argument("--xla", default="cuda", help="XLA's platform")
    options = parser.parse_args()
    chosen = select(options.words)
    if not chosen:
        parser.error("no family or case has such a name")
    arguments = Arguments()
    with ThreadPoolExecutor() as pool:
        futures = [pool.submit(prepare, family, case, options.xla, arguments) for family, case in chosen]
    entrants = [future.result() for future in futures]
    report(entrants)
    return int(not all(entrant.agrees for entrant in entrants))


if __name__ == "__main__":
    sys.exit(main())

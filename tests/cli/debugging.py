"""What the tests of traces, profiles, drawings and NaNs share."""

import collections
import decimal
import json
import os
from pathlib import Path

import jax
import numpy as np

CHOSEN = os.environ.get("TROUPE_PLATFORM")
COMPILED_PLATFORMS = [CHOSEN] if CHOSEN else ["cpu", "shim"]
PLATFORMS = [CHOSEN] if CHOSEN else ["interpreter", "cpu", "shim"]
FORMATS = ["text", "bytecode", "hlo"]


def save_program(function, *arguments, form="text"):
    """Writes the files `program` and `in.npz`, with JAX's names and source lines."""
    jitted = jax.jit(function, keep_unused=True)
    lowered = jitted.trace(*arguments).lower(lowering_platforms=("cuda",))
    if form == "bytecode":
        content = jax.export.export(jitted, platforms=["cuda"])(*arguments).mlir_module_serialized
    else:
        content = lowered.as_text("hlo" if form == "hlo" else "stablehlo", debug_info=True).encode()
    Path("program").write_bytes(content)
    np.savez("in.npz", *arguments)
    return "program", "--inputs", "in.npz"


def read_trace(path):
    """Returns the events, having checked that slices nest, that spans end, and that arrows have a start."""
    events = json.loads(Path(path).read_bytes().decode(), parse_float=decimal.Decimal)["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    open_ends = collections.defaultdict(list)
    for event in sorted(slices, key=lambda event: (event["ts"], -event["dur"])):
        ends = open_ends[event["tid"]]
        while ends and ends[-1] <= event["ts"]:
            ends.pop()
        assert not ends or event["ts"] + event["dur"] <= ends[-1], event
        ends.append(event["ts"] + event["dur"])
    begun, ended = ({e["id2"]["local"]: e["ts"] for e in events if e["ph"] == phase} for phase in "be")
    assert begun.keys() == ended.keys()
    assert all(begun[span] <= ended[span] for span in begun)
    sent = {event["bind_id"] for event in slices if event.get("flow_out")}
    assert all(event["bind_id"] in sent for event in slices if event.get("flow_in"))
    return events


def names_in(events, category):
    return [event["name"] for event in events if event.get("cat") == category and event["ph"] != "e"]

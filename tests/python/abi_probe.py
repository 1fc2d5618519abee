"""Stands between jaxlib and the plugin, and prints the argument sizes that each side has."""

import ctypes
import json
import os
import re
import struct

import jax
import numpy as np
from jax._src import xla_bridge
from jax.experimental import io_callback
from jax.experimental.serialize_executable import deserialize_and_load, serialize

from jax_plugins.troupe import _library

WORD = 8
FIRST_FUNCTION = 5  # In words, after the table's header and version.
Function = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)

plugin = ctypes.CDLL(str(_library.PATH))
plugin.GetPjrtApi.restype = ctypes.POINTER(ctypes.c_size_t)
plugin.troupe_error_message.restype = ctypes.c_char_p
table = plugin.GetPjrtApi()
words = table[: table[0] // WORD]
report = {"slots": len(words) - FIRST_FUNCTION, "refused": [], "ours": {}, "theirs": {}}
spies = []


def spy_on(position):
    """Given arguments of size 0, a function names itself, and either refuses or says what size it takes."""
    function = Function(words[position])
    error = function(ctypes.create_string_buffer(2 * WORD))
    message = plugin.troupe_error_message(ctypes.c_void_p(error)).decode()
    name, size = re.search(r"PJRT_(\w+)(?: takes (\d+) bytes)?", message).groups()
    if not size:
        report["refused"].append(name)
        return
    report["ours"][name] = int(size)

    def spy(arguments):
        report["theirs"][name] = ctypes.c_size_t.from_address(arguments).value
        return function(arguments)

    spies.append(Function(spy))
    words[position] = ctypes.cast(spies[-1], ctypes.c_void_p).value


def use_the_plugin():
    first, second = jax.devices()
    repr(first.default_memory()), first.default_memory().addressable_by_devices(), first.memory_stats()
    program = jax.jit(lambda x: io_callback(lambda y: y, x, x) + 1, donate_argnums=0)
    array = program(jax.device_put(np.ones(3, np.float32), first))
    program.lower(array).compile().as_text()
    compiled = jax.jit(lambda x: -x).lower(array).compile()
    deserialize_and_load(*serialize(compiled), execution_devices=[first])
    np.asarray(jax.device_put(array.block_until_ready(), second))
    array.on_device_size_in_bytes()
    array.delete()
    jax.clear_caches()


# The first two functions return nothing, so they cannot be asked.
for slot in range(FIRST_FUNCTION + 2, len(words)):
    spy_on(slot)
spying_table = ctypes.create_string_buffer(struct.pack(f"{len(words)}N", *words))
make_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)
capsule = make_capsule(("PyCapsule_New", ctypes.pythonapi))(spying_table, b"pjrt_c_api", None)
register = xla_bridge.register_plugin
xla_bridge.register_plugin = lambda name, library_path, **rest: register(name, c_api=capsule, **rest)
use_the_plugin()
print(json.dumps(report), flush=True)
# jaxlib would otherwise call the spies while Python is shutting down.
os._exit(0)

"""Streams through running programs: `infeed` and `outfeed` inside `jit`, `put` and `get` on the host."""

import atexit
import contextlib
import ctypes
import functools
import math
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.mlir.dialects import stablehlo

from . import _jax_internals, _library

# A wait comes back to Python this often, so that Ctrl-C can end it.
_WAIT_SECONDS = 0.05


def _emit_infeed(types: Any, operands: Any, token: Any) -> tuple[Any, Any]:
    del operands
    _end_streams_at_exit()
    *results, token = stablehlo.InfeedOp([*types, token.type], token).results
    return results, token


def _emit_outfeed(types: Any, operands: Any, token: Any) -> tuple[Any, Any]:
    _end_streams_at_exit()
    return types, stablehlo.OutfeedOp(list(operands), token).result


_infeed = _jax_internals.feed_primitive("troupe_infeed", _emit_infeed)
_outfeed = _jax_internals.feed_primitive("troupe_outfeed", _emit_outfeed)


def infeed(like: Any) -> Any:
    """Waits for the next item that the host has put. `like` is a pytree of arrays or `ShapeDtypeStruct`s."""
    leaves, tree = jax.tree.flatten(jax.eval_shape(lambda item: item, like))
    shapes = tuple(jax.core.ShapedArray(leaf.shape, leaf.dtype) for leaf in leaves)
    return jax.tree.unflatten(tree, _infeed.bind(shapes=shapes))


def outfeed(item: Any) -> None:
    """Hands a pytree of arrays to the host, and waits only while the outfeed is full."""
    _outfeed.bind(*map(jnp.asarray, jax.tree.leaves(item)), shapes=())


def put(item: Any, *, device: Any = None, timeout: float = math.inf) -> None:
    """Adds a pytree of arrays to a device's infeed, and waits while that is full.

    Raises ValueError if the running program takes other shapes, TimeoutError, or EOFError once it is closed.
    """
    arrays = [np.asarray(leaf) for leaf in jax.tree.leaves(item)]
    arrays = [array.astype(jax.dtypes.canonicalize_dtype(array.dtype), copy=False) for array in arrays]
    leaves = [_describe(array) for array in arrays]
    _wait(functools.partial(_library.put, _or_first(device), leaves), timeout)


def get(like: Any = None, *, device: Any = None, timeout: float = math.inf) -> Any:
    """Takes the oldest item of a device's outfeed, as NumPy arrays, and waits while there is none.

    They nest as the pytree `like` does. Without it, one array comes alone and others as a tuple.
    Raises TimeoutError, or EOFError once the outfeed is closed and empty.
    """
    item = _wait(functools.partial(_library.take, _or_first(device)), timeout)
    try:
        arrays = [_copy_out(leaf) for leaf in item.contents.leaves[: item.contents.leaf_count]]
    finally:
        _library.finish(item)
    if like is not None:
        return jax.tree.unflatten(jax.tree.structure(like), arrays)
    return arrays[0] if len(arrays) == 1 else tuple(arrays)


def close_infeed(device: Any = None) -> None:
    """Ends the stream: once the infeed is empty, a program that reads it fails with "end of stream"."""
    _library.close_feed(_or_first(device), _library.INFEED)


def close_outfeed(device: Any = None) -> None:
    """Ends a program that writes the outfeed, and `get` once that is empty."""
    _library.close_feed(_or_first(device), _library.OUTFEED)


def reset_feeds(device: Any = None) -> None:
    """Drops the items of both feeds, and opens them for a new stream."""
    _library.reset_feed(_or_first(device), _library.INFEED)
    _library.reset_feed(_or_first(device), _library.OUTFEED)
    _jax_internals.forget_effects()


def _or_first(device: Any) -> Any:
    device = device or jax.local_devices(backend=_jax_internals.PLATFORM)[0]
    if not hasattr(device, "troupe_device"):
        raise ValueError(f"{device} is not one of Troupe's devices")
    return device


def _wait(attempt: Callable[[float], Any], timeout: float) -> Any:
    deadline = time.monotonic() + timeout
    while (left := deadline - time.monotonic()) > _WAIT_SECONDS:
        with contextlib.suppress(TimeoutError):
            return attempt(_WAIT_SECONDS)
    return attempt(max(left, 0))


@functools.cache
def _type_of(dtype: np.dtype[Any]) -> int:
    for number, known in _library.dtypes().items():
        if known == dtype:
            return number
    raise TypeError(f"a feed cannot carry {dtype}")


def _describe(array: np.ndarray[Any, Any]) -> _library.Array:
    integers = ctypes.c_int64 * array.ndim
    return _library.Array(
        _type_of(array.dtype), array.ndim, integers(*array.shape), array.ctypes.data, integers(*array.strides)
    )


def _copy_out(leaf: _library.Array) -> np.ndarray[Any, Any]:
    array = np.empty(leaf.sizes[: leaf.rank], _library.dtypes()[leaf.type])
    ctypes.memmove(array.ctypes.data, leaf.data, array.nbytes)
    # Troupe extends the sign of an integer that is narrower than a byte, and NumPy does not.
    return array.view(np.int8).astype(array.dtype) if array.dtype.name in ("int2", "int4") else array


@functools.cache
def _end_streams_at_exit() -> None:
    """JAX waits at exit for all programs with effects, and one that stands at a feed would never end."""

    @atexit.register
    def end_streams() -> None:
        for device in jax.local_devices(backend=_jax_internals.PLATFORM):
            close_infeed(device)
            close_outfeed(device)
        with contextlib.suppress(jax.errors.JaxRuntimeError):
            jax.effects_barrier()
        _jax_internals.forget_effects()

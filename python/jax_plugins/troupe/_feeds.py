"""Streams through running programs: `infeed` and `outfeed` inside `jit`, `put` and `get` on the host."""

import atexit
import contextlib
import ctypes
import functools
import math
import threading
import time
import warnings
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.mlir.dialects import stablehlo

from . import _jax_internals, _library

# A wait comes back to Python this often, so that Ctrl-C can end it.
_WAIT_SECONDS = 0.05

# By thread and device: an item that `get` took before Ctrl-C or an error ended it. It is handed out next.
_unfinished: dict[tuple[int, Any], Any] = {}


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
    An item that is put before its program exists is refused at its turn, and a later call warns of that.
    """
    arrays = [np.asarray(leaf) for leaf in jax.tree.leaves(item)]
    arrays = [array.astype(jax.dtypes.canonicalize_dtype(array.dtype), copy=False) for array in arrays]
    leaves = [_describe(array) for array in arrays]
    device = _or_first(device)
    _wait(device, functools.partial(_library.put, device, leaves), timeout)


def get(like: Any = None, *, device: Any = None, timeout: float = math.inf) -> Any:
    """Takes the oldest item of a device's outfeed, as NumPy arrays, and waits while there is none.

    They nest as the pytree `like` does. Without it, one array comes alone and others as a tuple.
    Raises TimeoutError, or EOFError once the outfeed is closed and empty.
    """
    device = _or_first(device)
    key = threading.get_ident(), device
    item = _unfinished.setdefault(key, ctypes.POINTER(_library.Item)())
    try:
        if not item:
            _wait(device, functools.partial(_library.take, device, item=item), timeout)
    finally:
        if not item:
            del _unfinished[key]
    arrays = [_copy_out(leaf) for leaf in item.contents.leaves[: item.contents.leaf_count]]
    if like is not None:
        nested = jax.tree.unflatten(jax.tree.structure(like), arrays)
    else:
        nested = arrays[0] if len(arrays) == 1 else tuple(arrays)
    _library.finish(_unfinished.pop(key))
    return nested


def close_infeed(device: Any = None) -> None:
    """Ends the stream: once the infeed is empty, a program that reads it fails with "end of stream"."""
    _library.close_feed(_or_first(device), _library.INFEED)
    _warn_of_refusals(_or_first(device))


def close_outfeed(device: Any = None) -> None:
    """Ends a program that writes the outfeed, and `get` once that is empty."""
    _library.close_feed(_or_first(device), _library.OUTFEED)


def reset_feeds(device: Any = None) -> None:
    """Drops the items of both feeds, and opens them for a new stream."""
    _library.reset_feed(_or_first(device), _library.INFEED)
    _library.reset_feed(_or_first(device), _library.OUTFEED)
    _jax_internals.forget_effects()
    if item := _unfinished.pop((threading.get_ident(), _or_first(device)), None):
        _library.finish(item)
    _warn_of_refusals(_or_first(device))


def _or_first(device: Any) -> Any:
    device = device or jax.local_devices(backend=_jax_internals.PLATFORM)[0]
    if not hasattr(device, "troupe_device"):
        raise ValueError(f"{device} is not one of Troupe's devices in this process")
    return device


def _warn_of_refusals(device: Any) -> None:
    try:
        _library.raise_refusal(device)
    except ValueError as refusal:
        warnings.warn(str(refusal), RuntimeWarning, stacklevel=1)


def _wait(device: Any, attempt: Callable[[float], None], timeout: float) -> None:
    deadline = time.monotonic() + timeout
    while True:
        left = max(deadline - time.monotonic(), 0)
        try:
            return attempt(min(left, _WAIT_SECONDS))
        except TimeoutError:
            if left <= _WAIT_SECONDS:
                raise
        finally:
            _warn_of_refusals(device)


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

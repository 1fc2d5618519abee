"""Troupe as a JAX backend. Choose it with `JAX_PLATFORMS=troupe,cpu`."""

from typing import Any

import jax

import troupe_launcher

from . import _dlpack, _interrupts, _jax_internals, _library
from ._feeds import close_infeed, close_outfeed, get, infeed, outfeed, put, reset_feeds

__all__ = [
    "close_infeed",
    "close_outfeed",
    "get",
    "infeed",
    "initialize",
    "outfeed",
    "put",
    "register_function",
    "reset_feeds",
    "trim_memory",
]


def initialize() -> None:
    """Registers the backend. JAX calls this when it looks for plugins."""
    troupe_launcher.announce_libraries()
    _jax_internals.register_backend(_library.PATH)
    if _jax_internals.is_requested():
        _interrupts.forward()
        _dlpack.install()


def trim_memory() -> None:
    """Gives the device memory that no array uses back to the system."""
    for device in jax.local_devices(backend=_jax_internals.PLATFORM):
        _library.trim(device)


def register_function(
    target: str,
    function: Any,
    *,
    platform: str = "cpu",
    context: int | None = None,
    is_recordable: bool = False,
) -> None:
    """Has `jax.ffi.ffi_call(target, ...)` call a `troupe_function` on the platform "cpu" or "cuda".

    `function` is from a library that ctypes has loaded. troupe.h describes the rest.
    """
    device = jax.local_devices(backend=_jax_internals.PLATFORM)[0]
    _library.register_function(
        device, target, function, platform=platform, context=context, is_recordable=is_recordable
    )

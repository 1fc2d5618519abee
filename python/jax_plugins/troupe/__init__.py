"""Troupe as a JAX backend. Choose it with `JAX_PLATFORMS=troupe,cpu`."""

import jax

import troupe_launcher

from . import _interrupts, _jax_internals, _library
from ._feeds import close_infeed, close_outfeed, get, infeed, outfeed, put, reset_feeds

__all__ = [
    "close_infeed",
    "close_outfeed",
    "get",
    "infeed",
    "initialize",
    "outfeed",
    "put",
    "reset_feeds",
    "trim_memory",
]


def initialize() -> None:
    """Registers the backend. JAX calls this when it looks for plugins."""
    troupe_launcher.announce_libraries()
    _jax_internals.register_backend(_library.PATH)
    if _jax_internals.is_requested():
        _interrupts.forward()


def trim_memory() -> None:
    """Gives the device memory that no array uses back to the system."""
    for device in jax.local_devices(backend=_jax_internals.PLATFORM):
        _library.trim(device)

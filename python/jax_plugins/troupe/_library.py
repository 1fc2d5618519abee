"""Calls to the parts of troupe.h for which PJRT has no function. The plugin exports them."""

import ctypes
import functools
from typing import Any, Protocol

import troupe_launcher

PATH = troupe_launcher.installed_folder() / "lib" / "libtroupe_pjrt.so"

INFEED, OUTFEED = 0, 1

# By troupe_code.
_EXCEPTIONS: dict[int, type[Exception]] = {1: ValueError, 3: MemoryError, 6: TimeoutError, 7: EOFError}


class Array(ctypes.Structure):
    """A troupe_array, with its shape's fields in line."""

    _fields_ = (
        ("type", ctypes.c_int),
        ("rank", ctypes.c_int),
        ("sizes", ctypes.POINTER(ctypes.c_int64)),
        ("data", ctypes.c_void_p),
        ("byte_strides", ctypes.POINTER(ctypes.c_int64)),
    )


class Item(ctypes.Structure):
    """A troupe_item."""

    _fields_ = (
        ("direction", ctypes.c_int),
        ("channel", ctypes.c_int64),
        ("leaf_count", ctypes.c_int),
        ("leaves", ctypes.POINTER(Array)),
    )


class Device(Protocol):
    """One of Troupe's devices as JAX shows it."""

    troupe_device: int


@functools.cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(PATH))
    library.troupe_device_trim.restype = ctypes.c_void_p
    for name in ("troupe_device_feed", "troupe_feed_put", "troupe_feed_take"):
        getattr(library, name).restype = ctypes.c_void_p
    library.troupe_type_name.restype = ctypes.c_char_p
    library.troupe_error_message.restype = ctypes.c_char_p
    return library


def _raise_if_failed(error: int | None) -> None:
    if error:
        message = _library().troupe_error_message(ctypes.c_void_p(error)).decode(errors="replace")
        kind = _EXCEPTIONS.get(_library().troupe_error_code(ctypes.c_void_p(error)), RuntimeError)
        _library().troupe_error_free(ctypes.c_void_p(error))
        raise kind(message)


def trim(device: Device) -> None:
    _raise_if_failed(_library().troupe_device_trim(ctypes.c_void_p(device.troupe_device)))


def interrupt(device: Device, age_seconds: float) -> None:
    nanoseconds = ctypes.c_int64(round(age_seconds * 1e9))
    _library().troupe_device_interrupt(ctypes.c_void_p(device.troupe_device), nanoseconds)


def type_names() -> list[str]:
    """By troupe_type."""
    names: list[str] = []
    while (name := _library().troupe_type_name(len(names))) != b"unknown":
        names.append(name.decode())
    return names


def _feed(device: Device, direction: int) -> ctypes.c_void_p:
    handle = ctypes.c_void_p(device.troupe_device)
    return ctypes.c_void_p(_library().troupe_device_feed(handle, direction, ctypes.c_int64(0)))


def put(device: Device, leaves: list[Array], seconds: float) -> None:
    arrays = (Array * len(leaves))(*leaves)
    timeout = ctypes.c_int64(round(seconds * 1e9))
    _raise_if_failed(_library().troupe_feed_put(_feed(device, INFEED), arrays, len(leaves), timeout, None))


def take(device: Device, seconds: float) -> Any:
    """Returns a pointer to an Item, which must be finished."""
    item = ctypes.POINTER(Item)()
    timeout = ctypes.c_int64(round(seconds * 1e9))
    _raise_if_failed(_library().troupe_feed_take(_feed(device, OUTFEED), timeout, ctypes.byref(item)))
    return item


def finish(item: Any) -> None:
    _library().troupe_item_finish(item, None)


def close_feed(device: Device, direction: int) -> None:
    _library().troupe_feed_close(_feed(device, direction))


def reset_feed(device: Device, direction: int) -> None:
    _library().troupe_feed_reset(_feed(device, direction))

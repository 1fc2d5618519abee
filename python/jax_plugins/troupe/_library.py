"""Calls to the parts of troupe.h for which PJRT has no function. The plugin exports them."""

import contextlib
import ctypes
import functools
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np

import troupe_launcher

PATH = troupe_launcher.installed_folder() / "lib" / "libtroupe_pjrt.so"

INFEED, OUTFEED = 0, 1

# By troupe_code.
_EXCEPTIONS: dict[int, type[Exception]] = {1: ValueError, 3: MemoryError, 6: TimeoutError, 7: EOFError}
_DTYPE_PREFIXES = {"s": "int", "u": "uint", "f": "float", "bf": "bfloat", "c": "complex"}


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


class _DeviceInfo(ctypes.Structure):
    """The start of a troupe_device_info."""

    _fields_ = (
        ("index", ctypes.c_int),
        ("name", ctypes.c_char_p),
        ("architecture", ctypes.c_char_p),
        ("processors", ctypes.c_int),
        ("memory_bytes", ctypes.c_int64),
        ("platform", ctypes.c_char_p),
        ("card", ctypes.c_int),
    )


class _FunctionOptions(ctypes.Structure):
    """A troupe_function_options."""

    _fields_ = (
        ("struct_size", ctypes.c_size_t),
        ("platform", ctypes.c_char_p),
        ("context", ctypes.c_void_p),
        ("is_recordable", ctypes.c_bool),
    )


class Device(Protocol):
    """One of Troupe's devices as JAX shows it."""

    troupe_device: int


@functools.cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(PATH))
    library.troupe_type_name.restype = ctypes.c_char_p
    library.troupe_error_message.restype = ctypes.c_char_p
    return library


def _raise_if_failed(error: int | None) -> None:
    if error:
        message = _library().troupe_error_message(ctypes.c_void_p(error)).decode(errors="replace")
        kind = _EXCEPTIONS.get(_library().troupe_error_code(ctypes.c_void_p(error)), RuntimeError)
        _library().troupe_error_free(ctypes.c_void_p(error))
        raise kind(message)


@functools.cache
def _returning_pointer(name: str) -> Any:
    function = _library()[name]
    function.restype = ctypes.c_void_p
    return function


def _call_for_pointer(name: str, *arguments: Any) -> Any:
    return _returning_pointer(name)(*arguments)


def _call(name: str, *arguments: Any) -> None:
    _raise_if_failed(_returning_pointer(name)(*arguments))


def trim(device: Device) -> None:
    _call("troupe_device_trim", ctypes.c_void_p(device.troupe_device))


def interrupt(device: Device, age_seconds: float) -> None:
    nanoseconds = ctypes.c_int64(round(age_seconds * 1e9))
    _library().troupe_device_interrupt(ctypes.c_void_p(device.troupe_device), nanoseconds)


def _type_names() -> list[str]:
    """By troupe_type."""
    names: list[str] = []
    while (name := _library().troupe_type_name(len(names))) != b"unknown":
        names.append(name.decode())
    return names


@functools.cache
def dtypes() -> dict[int, np.dtype[Any]]:
    """By troupe_type, whose names are short for NumPy's: "f8e5m2" is float8_e5m2."""
    known: dict[int, np.dtype[Any]] = {}
    for number, name in enumerate(_type_names()):
        kind, exponent, layout = name.partition("e")
        prefix = kind.rstrip("0123456789")
        if prefix in _DTYPE_PREFIXES:
            long_name = _DTYPE_PREFIXES[prefix] + kind.removeprefix(prefix)
            known[number] = np.dtype(f"{long_name}_e{layout}" if exponent else long_name)
        elif name != "token":
            known[number] = np.dtype(bool)
    return known


def _feed(device: Device, direction: int) -> ctypes.c_void_p:
    handle = ctypes.c_void_p(device.troupe_device)
    return ctypes.c_void_p(_call_for_pointer("troupe_device_feed", handle, direction, ctypes.c_int64(0)))


def put(device: Device, leaves: list[Array], seconds: float) -> None:
    arrays = (Array * len(leaves))(*leaves)
    timeout = ctypes.c_int64(round(seconds * 1e9))
    _call("troupe_feed_put", _feed(device, INFEED), arrays, len(leaves), timeout, None)


def take(device: Device, seconds: float, item: Any) -> None:
    """Sets `item`, which is a pointer to an Item. That must be finished."""
    timeout = ctypes.c_int64(round(seconds * 1e9))
    _call("troupe_feed_take", _feed(device, OUTFEED), timeout, ctypes.byref(item))


def finish(item: Any) -> None:
    _library().troupe_item_finish(item, None)


def raise_refusal(device: Device) -> None:
    _call("troupe_feed_refusal", _feed(device, INFEED))


def close_feed(device: Device, direction: int) -> None:
    _library().troupe_feed_close(_feed(device, direction))


def reset_feed(device: Device, direction: int) -> None:
    _library().troupe_feed_reset(_feed(device, direction))


def card(device: Device) -> int:
    address = _call_for_pointer("troupe_device_describe", ctypes.c_void_p(device.troupe_device))
    return int(_DeviceInfo.from_address(address).card)


def register_function(
    device: Device, target: str, function: Any, *, platform: str, context: int | None, is_recordable: bool
) -> None:
    runtime = ctypes.c_void_p(
        _call_for_pointer("troupe_device_runtime", ctypes.c_void_p(device.troupe_device))
    )
    options = _FunctionOptions(ctypes.sizeof(_FunctionOptions), platform.encode(), context, is_recordable)
    _call("troupe_register_function", runtime, target.encode(), function, ctypes.byref(options))


@contextlib.contextmanager
def handle_of(array: Any) -> Iterator[ctypes.c_void_p]:
    """Lends the troupe_buffer of an array that is on one device."""
    _library().troupe_plugin_ask_for_handle(True)
    try:
        buffer = ctypes.c_void_p(array.unsafe_buffer_pointer())
    finally:
        _library().troupe_plugin_ask_for_handle(False)
    try:
        yield buffer
    finally:
        _library().troupe_buffer_free(buffer)


@contextlib.contextmanager
def offering(buffer: ctypes.c_void_p) -> Iterator[tuple[list[int], np.dtype[Any]]]:
    """Consumes a troupe_buffer. The block uploads an array of the given shape, which then has that buffer."""
    _call_for_pointer("troupe_plugin_offer_buffer", buffer)
    try:
        described = Array()
        _call("troupe_buffer_shape", buffer, ctypes.byref(described))
        yield described.sizes[: described.rank], dtypes()[described.type]
    finally:
        left = _call_for_pointer("troupe_plugin_offer_buffer", None)
        _library().troupe_buffer_free(ctypes.c_void_p(left))
    if left:
        raise RuntimeError("this version of JAX does not upload arrays on the caller's thread")


def import_tensor(
    device: Device, tensor: int, *, is_old: bool, stream: int | None, forbid_copy: bool
) -> ctypes.c_void_p:
    """Consumes a DLPack tensor, and returns a troupe_buffer."""
    buffer = ctypes.c_void_p()
    handles = ctypes.c_void_p(device.troupe_device), ctypes.c_void_p(tensor)
    _call(
        "troupe_plugin_import_tensor",
        *handles,
        is_old,
        ctypes.c_void_p(stream),
        forbid_copy,
        ctypes.byref(buffer),
    )
    return buffer


def export_tensor(
    buffer: ctypes.c_void_p, *, is_old: bool, stream: int | None, is_copy: bool
) -> ctypes.c_void_p:
    tensor = ctypes.c_void_p()
    _call(
        "troupe_plugin_export_tensor", buffer, is_old, ctypes.c_void_p(stream), is_copy, ctypes.byref(tensor)
    )
    return tensor


def capsule_name(*, is_old: bool, is_used: bool) -> Any:
    return _call_for_pointer("troupe_plugin_capsule_name", is_old, is_used)


def capsule_destructor() -> Any:
    return _library().troupe_plugin_destroy_capsule

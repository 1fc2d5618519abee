"""DLPack for Troupe's arrays, which jaxlib offers only to its own backends."""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from . import _jax_internals, _library

_CPU, _CUDA = 1, 2
_VERSION = (1, 1)
_DEFAULT_STREAM = 1
_NO_ORDERING = -1

_new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
_has_name = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p)(
    ("PyCapsule_IsValid", ctypes.pythonapi)
)
_rename = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p)(
    ("PyCapsule_SetName", ctypes.pythonapi)
)
_contents = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def install() -> None:
    """Has JAX's own functions and methods come here for Troupe's devices."""
    _jax_internals.wrap_array_method("__dlpack__", functools.partial(_for_our_arrays, _export))
    _jax_internals.wrap_array_method("__dlpack_device__", functools.partial(_for_our_arrays, _place_of_array))
    _jax_internals.wrap_from_dlpack(_for_our_devices)


def _is_ours(device: Any) -> bool:
    return hasattr(device, "troupe_device")


def _place_of(device: Any) -> tuple[int, int]:
    card = _library.card(device)
    return (_CPU, 0) if card < 0 else (_CUDA, card)


def _for_our_arrays(ours: Callable[..., Any], theirs: Callable[..., Any]) -> Callable[..., Any]:
    def method(array: jax.Array, **options: Any) -> Any:
        device, *others = array.sharding.device_set
        return (ours if _is_ours(device) and not others else theirs)(array, **options)

    return method


def _place_of_array(array: jax.Array) -> tuple[int, int]:
    (device,) = array.sharding.device_set
    return _place_of(device)


def _export(
    array: jax.Array,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    if dl_device is not None and tuple(dl_device) != _place_of_array(array):
        if dl_device[0] != _CPU or copy is False:
            raise BufferError(f"the array is on DLPack's device {_place_of_array(array)}, not on {dl_device}")
        return np.array(array).__dlpack__(max_version=max_version)
    if copy:
        array = jax.device_put(array, may_alias=False)
    is_old = max_version is None or max_version[0] < _VERSION[0]
    # With no stream to hold back, the call itself waits.
    handle = None if stream == _NO_ORDERING else stream or _DEFAULT_STREAM
    with _library.handle_of(array) as buffer:
        tensor = _library.export_tensor(buffer, is_old=is_old, stream=handle, is_copy=bool(copy))
    return _new_capsule(
        tensor, _library.capsule_name(is_old=is_old, is_used=False), _library.capsule_destructor()
    )


def _choose_device(source: Any, device: Any) -> Any:
    """One of Troupe's devices, or None if the array is JAX's to import."""
    if isinstance(device, jax.sharding.Sharding):
        device, *others = device.device_set
        return device if _is_ours(device) and not others else None
    if device is not None or not hasattr(source, "__dlpack_device__"):
        return device if _is_ours(device) else None
    place = tuple(source.__dlpack_device__())
    matches = (device for device in jax.local_devices() if _is_ours(device) and _place_of(device) == place)
    return next(matches, None)


def _for_our_devices(theirs: Callable[..., jax.Array]) -> Callable[..., jax.Array]:
    def from_dlpack(external_array: Any, device: Any = None, copy: bool | None = None) -> jax.Array:
        ours = _choose_device(external_array, device)
        if ours is None or not hasattr(external_array, "__dlpack__"):
            return theirs(external_array, device, copy)
        array = _import(external_array, ours, is_committed=device is not None, forbid_copy=copy is False)
        if array.dtype != (dtype := jax.dtypes.canonicalize_dtype(array.dtype)):
            return _jax_internals.narrow(array, dtype)
        return jax.device_put(array, may_alias=False) if copy else array

    return from_dlpack


def _import(source: Any, device: Any, *, is_committed: bool, forbid_copy: bool) -> jax.Array:
    stream = _DEFAULT_STREAM if source.__dlpack_device__()[0] == _CUDA else None
    try:
        capsule = source.__dlpack__(stream=stream, max_version=_VERSION)
    except TypeError:  # The producer is older than DLPack 1.
        capsule = source.__dlpack__(stream=stream)
    is_old = bool(_has_name(capsule, _library.capsule_name(is_old=True, is_used=False)))
    tensor = _contents(capsule, _library.capsule_name(is_old=is_old, is_used=False))
    buffer = _library.import_tensor(device, tensor, is_old=is_old, stream=stream, forbid_copy=forbid_copy)
    _rename(capsule, _library.capsule_name(is_old=is_old, is_used=True))
    with _library.offering(buffer) as (sizes, dtype):
        placeholder = np.broadcast_to(np.zeros((), dtype), sizes)
        return _jax_internals.upload(placeholder, device, is_committed=is_committed)

"""Every use of JAX's private names: registering the backend, and the lowerings that JAX keeps by platform."""

import ctypes
import dataclasses
import functools
import threading
from collections.abc import Callable
from pathlib import Path
from types import FunctionType, SimpleNamespace
from typing import Any

import jax
import jax.dlpack
import numpy as np
from jax._src import array as array_module
from jax._src import callback, checkify, compilation_cache, config, core, debugging, dispatch, xla_bridge
from jax._src.interpreters import mlir, pxla
from jax._src.lax import linalg
from jax.extend.mlir import ir
from jax.interpreters import mlir as public_mlir

PLATFORM = "troupe"

# Below the CPU backend's 0, so that JAX chooses Troupe only when it is asked to.
_PRIORITY = -100

# Troupe reads the custom calls and host transfers that these have when they are lowered for CUDA.
_LOWERED_AS_FOR_CUDA = (
    checkify.check_p,
    debugging.debug_callback_p,
    debugging.debug_print_p,
    linalg.cholesky_p,
    linalg.eigh_p,
    linalg.geqrf_p,
    linalg.householder_product_p,
    linalg.lu_p,
    linalg.svd_p,
)

_COMPUTED_ON_THE_HOST = (
    linalg.eig_p,
    linalg.geqp3_p,
    linalg.hessenberg_p,
    linalg.schur_p,
    linalg.tridiagonal_p,
)


def is_requested() -> bool:
    return PLATFORM in (config.jax_platforms.value or "").split(",")


def _client_options() -> dict[str, Any]:
    """`jax.distributed.initialize` leaves its `local_device_ids` in this setting."""
    visible = xla_bridge.CUDA_VISIBLE_DEVICES.value
    if visible == "all" or not jax.distributed.is_initialized():
        return {}
    return {"visible_devices": [int(index) for index in visible.split(",")]}


def register_backend(library: Path) -> None:
    xla_bridge.register_plugin(
        PLATFORM, priority=_PRIORITY, library_path=str(library), options=_client_options
    )
    # Those who have not asked for Troupe should hear nothing of it. For those who have, JAX still raises.
    factories = xla_bridge._backend_factories
    factories[PLATFORM] = dataclasses.replace(factories[PLATFORM], fail_quietly=True, experimental=False)

    mlir._platforms_with_donation.append(PLATFORM)
    lowerings = mlir._platform_specific_lowerings
    for primitive in _LOWERED_AS_FOR_CUDA:
        lowerings[PLATFORM][primitive] = lowerings["cuda"][primitive]
    for primitive in _COMPUTED_ON_THE_HOST:
        mlir.register_lowering(primitive, functools.partial(_lower_to_host, primitive), platform=PLATFORM)
    mlir.register_lowering(callback.io_callback_p, _lower_io_callback, platform=PLATFORM, cacheable=False)
    emit = functools.partial(_emit_callback, callback.emit_python_callback)
    for module in (callback, public_mlir):
        vars(module)["emit_python_callback"] = emit
    is_cache_used = functools.partial(_is_cache_used, compilation_cache.is_cache_used)
    vars(compilation_cache)["is_cache_used"] = is_cache_used


def _is_cache_used(ask: Callable[[Any], bool], backend: Any) -> bool:
    """JAX keeps its persistent compilation cache for the platforms that it knows by name."""
    return ask(SimpleNamespace(platform="gpu") if backend.platform == PLATFORM else backend)


_thread = threading.local()


def _keep_thread_state() -> None:
    """Otherwise Python makes and destroys its state for a foreign thread at each callback, which is slow."""
    if not hasattr(_thread, "is_kept"):
        _thread.is_kept = True
        ctypes.pythonapi.PyGILState_Ensure()


class _ContextAsForTpu:
    """A module context for which JAX emits a callback as host sends and receives, as it does for a TPU."""

    platforms = ("tpu",)

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def get_backend(self) -> "_ContextAsForTpu":
        return self

    def make_python_callback_from_host_send_and_recv(self, function: Callable[..., Any], *rest: Any) -> Any:
        # The function runs on a feed actor's thread, where a caller's `with jax.enable_x64()` does not hold.
        has_x64 = config.enable_x64.value

        def call(*arguments: Any) -> Any:
            _keep_thread_state()
            if config.enable_x64.value == has_x64:
                return function(*arguments)
            with config.enable_x64(has_x64):
                return function(*arguments)

        return self._context.get_backend().make_python_callback_from_host_send_and_recv(call, *rest)


def _emit_callback(emit: Callable[..., Any], context: Any, *arguments: Any, **options: Any) -> Any:
    if tuple(context.module_context.platforms) == (PLATFORM,):
        context = context.replace(module_context=_ContextAsForTpu(context.module_context))
        # Troupe calls back from each device inside a shard_map, and once with whole arrays outside.
        options |= {"sharding": None, "partitioned": False}
    return emit(context, *arguments, **options)


def _in_order(context: Any, emit: Callable[[Any], tuple[Any, Any]]) -> Any:
    """Calls `emit` with the token of ordered input and output. It returns its results and the next token."""
    effect = callback._OrderedIOEffect
    results, token = emit(context.tokens_in.get(effect))
    context.set_tokens_out(context.tokens_in.update_tokens(mlir.TokenSet({effect: token})))
    return results


def _lower_io_callback(context: Any, *operands: Any, ordered: bool, **parameters: Any) -> Any:
    """As JAX does, but what `device_put` would work out at each call is known here."""
    cpu = jax.local_devices(backend="cpu")[0]
    sharding = jax.sharding.SingleDeviceSharding(cpu)
    shapes = [core.ShapedArray(shape.shape, shape.dtype) for shape in context.avals_in]
    function = parameters["callback"]

    def call(*arrays: Any) -> Any:
        arguments = [
            pxla.batched_device_put(shape, sharding, [array], [cpu])
            for shape, array in zip(shapes, arrays, strict=True)
        ]
        with config.default_device(cpu):
            return function(*arguments)

    def emit(token: Any) -> tuple[Any, Any]:
        results, token, _ = callback.emit_python_callback(
            context,
            call,
            token,
            list(operands),
            context.avals_in,
            context.avals_out,
            has_side_effect=True,
            returns_token=ordered,
        )
        return results, token

    return _in_order(context, emit) if ordered else emit(None)[0]


def feed_primitive(name: str, emit: Callable[[Any, Any, Any], tuple[Any, Any]]) -> Any:
    """An op that keeps its order with ordered callbacks. Its parameter `shapes` gives its results.

    `emit` takes the results' types, the operands and a token, and returns the results and a token.
    """

    def lower(context: Any, *operands: Any, shapes: Any) -> Any:
        del shapes
        types = [
            ir.RankedTensorType.get(shape.shape, mlir.dtype_to_ir_type(shape.dtype))
            for shape in context.avals_out
        ]
        return _in_order(context, functools.partial(emit, types, operands))

    primitive = core.Primitive(name)
    primitive.multiple_results = True
    primitive.def_impl(functools.partial(dispatch.apply_primitive, primitive))
    primitive.def_effectful_abstract_eval(lambda *_, shapes: (shapes, {callback._OrderedIOEffect}))
    mlir.register_lowering(primitive, lower)
    return primitive


def forget_effects() -> None:
    """JAX then does not raise an ended stream's error again when it waits for effects."""
    dispatch.runtime_tokens.clear()


def _lower_to_host(primitive: Any, context: Any, *operands: Any, **parameters: Any) -> Any:
    """Lowers a primitive to a callback that gives it to JAX's CPU backend."""

    def compute(*arrays: Any) -> list[Any]:
        with jax.default_device(jax.local_devices(backend="cpu")[0]):
            return [np.asarray(result) for result in primitive.bind(*arrays, **parameters)]

    results, _, _ = callback.emit_python_callback(
        context,
        compute,
        None,
        list(operands),
        context.avals_in,
        context.avals_out,
        has_side_effect=False,
        returns_token=False,
    )
    return results


def wrap_array_method(name: str, wrap: Callable[[Callable[..., Any]], Callable[..., Any]]) -> None:
    original = getattr(array_module.ArrayImpl, name)
    setattr(array_module.ArrayImpl, name, functools.wraps(original)(wrap(original)))


def wrap_from_dlpack(wrap: Callable[[Callable[..., Any]], Callable[..., Any]]) -> None:
    """Changes the function itself, since a program may have imported it before JAX loaded the plugin."""
    function = jax.dlpack.from_dlpack
    original = FunctionType(function.__code__, function.__globals__, argdefs=function.__defaults__)
    function.__globals__["_troupe_from_dlpack"] = wrap(original)

    def forward(external_array: Any, device: Any = None, copy: bool | None = None) -> Any:
        return globals()["_troupe_from_dlpack"](external_array, device, copy)

    function.__code__ = forward.__code__


def upload(array: np.ndarray[Any, Any], device: Any, *, is_committed: bool) -> jax.Array:
    """As `device_put`, but the array reaches the plugin as it is, with its type and its strides."""
    with config.enable_x64(True):
        shape = core.ShapedArray(array.shape, array.dtype)
        sharding = jax.sharding.SingleDeviceSharding(device)
        uploaded: jax.Array = pxla.batched_device_put(shape, sharding, [array], [device], is_committed)
    return uploaded


def narrow(array: jax.Array, dtype: Any) -> jax.Array:
    """Converts an array of 64 bits, even while JAX does without those."""
    with config.enable_x64(True):
        return array.astype(dtype)

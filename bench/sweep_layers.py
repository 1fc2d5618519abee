"""The sweep's cases from neural networks. Each but the dense layers gives its result and its gradients."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from bench.sweep_cases import Case, case, convolve, floats

halves = partial(floats, dtype="bfloat16")


def with_gradients(function: Callable[..., jax.Array]) -> Callable[..., Any]:
    def both(*arguments: jax.Array) -> Any:
        result, pull_back = jax.vjp(function, *arguments)
        return result, pull_back(result)

    return both


def attend_to_some(queries: jax.Array, keys: jax.Array, values: jax.Array) -> jax.Array:
    return jax.nn.dot_product_attention(queries, keys, values, mask=keys[:, None, None, :, 0, 0] > -1)


def attention() -> Iterator[Case]:
    causal = partial(jax.nn.dot_product_attention, is_causal=True)
    kinds: list[tuple[str, Callable[..., jax.Array], tuple[int, ...], int]] = [
        ("causal", causal, (2, 2048, 16, 128), 4),
        ("window", partial(causal, local_window_size=(255, 0)), (4, 1024, 8, 64), 8),
        ("full", jax.nn.dot_product_attention, (64, 197, 12, 64), 12),
        ("masked", attend_to_some, (32, 384, 12, 64), 12),
    ]
    for name, function, queries, key_heads in kinds:
        keys = halves(*queries[:2], key_heads, queries[3])
        yield case(name, with_gradients(function), halves(*queries), keys, keys)


def trained_convolutions() -> Iterator[Case]:
    for layout, stride, images, kernel in [
        ("NHWC", 1, (64, 56, 56, 64), (3, 3, 64, 64)),
        ("NHWC", 2, (64, 28, 28, 256), (3, 3, 256, 256)),
        ("NHWC", 2, (64, 28, 28, 512), (1, 1, 512, 1024)),
        ("NHWC", 2, (32, 224, 224, 3), (7, 7, 3, 64)),
        ("NHWC", 1, (32, 56, 56, 96), (7, 7, 1, 96)),
        ("NHWC", 1, (32, 28, 28, 256), (3, 3, 8, 256)),
        ("NCHW", 1, (32, 128, 28, 28), (3, 3, 128, 128)),
        ("NWC", 1, (8, 2048, 1024), (4, 1, 1024)),
        ("NDHWC", 1, (4, 32, 32, 32, 32), (3, 3, 3, 32, 32)),
    ]:
        function = with_gradients(partial(convolve, stride=stride, layout=layout))
        yield case(f"{layout}/{stride}", function, halves(*images), halves(*kernel))


def perceptron(x: jax.Array, weights: jax.Array, activation: Callable[..., jax.Array]) -> jax.Array:
    return x + (activation(x @ weights + weights[0]) @ weights.T + weights[:, 0])


def dense_layers() -> Iterator[Case]:
    for activation, dtype in [(jax.nn.gelu, "bfloat16"), (jax.nn.relu, "float32")]:
        function = partial(perceptron, activation=activation)
        yield case(
            activation.__name__, function, floats(8192, 1024, dtype=dtype), floats(1024, 4096, dtype=dtype)
        )
    for dtype in ("bfloat16", "float32"):
        yield case("unaligned", jnp.matmul, floats(2049, 1023, dtype=dtype), floats(1023, 50257, dtype=dtype))


FAMILIES: dict[str, Callable[[], Iterator[Case]]] = {
    family.__name__: family for family in (attention, trained_convolutions, dense_layers)
}

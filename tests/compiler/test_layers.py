"""Convolutions and the epilogues of products, which a GPU's libraries run, against JAX's CPU backend."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from .arrays import floats


def small_integers(*shape):
    """Sums of their products are exact in TF32."""
    return np.random.default_rng(shape).integers(-2, 3, shape).astype(np.float32)


FORWARD, OF_INPUT, OF_FILTER = "library convolution of", "input gradient of", "filter gradient of"

# The sizes of an input and of the kernel, the options, and the passes that the plan must have.
CONVOLUTIONS = {
    "same": ((9, 10, 8), (3, 3, 8, 16), {}, [FORWARD, OF_FILTER]),
    "strided, padded unevenly": (
        (10, 11, 8),
        (3, 3, 8, 8),
        {"window_strides": (2, 3)},
        [FORWARD, OF_INPUT, OF_FILTER],
    ),
    "cropped and dilated": (
        (13, 12, 8),
        (2, 3, 8, 9),
        {"window_strides": (1, 2), "padding": ((-1, 4), (7, -2)), "rhs_dilation": (3, 1)},
        [FORWARD, OF_INPUT, OF_FILTER],
    ),
    "transposed": (
        (6, 7, 8),
        (4, 3, 8, 8),
        {"padding": ((2, 2), (4, 0)), "lhs_dilation": (2, 3)},
        [FORWARD, OF_INPUT, OF_FILTER],
    ),
    "grouped, features first": (
        (12, 9, 9),
        (6, 4, 3, 3),
        {"dimension_numbers": ("NCHW", "OIHW", "NCHW"), "feature_group_count": 3, "window_strides": (2, 1)},
        [FORWARD, OF_INPUT, OF_FILTER],
    ),
    "depthwise, causal": (
        (40, 16),
        (11, 1, 16),
        {"padding": ((10, 0),), "feature_group_count": 16},
        [FORWARD, OF_FILTER],
    ),
    "depthwise, with few taps": (
        (6, 30),
        (6, 1, 4),
        {"dimension_numbers": ("NCW", "OIW", "NWC"), "feature_group_count": 6, "rhs_dilation": (2,)},
        [],
    ),
    "three dimensions, exact": (
        (5, 6, 7, 8),
        (2, 3, 2, 8, 8),
        {"padding": "VALID", "window_strides": (1, 1, 2), "precision": "highest"},
        [FORWARD, OF_INPUT, OF_FILTER],
    ),
}


@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_convolution(program, gpu, name):
    sizes, kernel_sizes, options, passes = CONVOLUTIONS[name]
    spatial = "DHW"[-(len(sizes) - 1) :]
    defaults = {
        "window_strides": (1,) * len(spatial),
        "padding": "SAME",
        "dimension_numbers": (f"N{spatial}C", f"{spatial}IO", f"N{spatial}C"),
    }

    def function(x, kernel):
        result, pull_back = jax.vjp(lambda *a: lax.conv_general_dilated(*a, **defaults | options), x, kernel)
        return result, *pull_back(jnp.sign(result))

    batch = 4096 if gpu == "cuda" else 8
    compiled = program(function, small_integers(batch, *sizes), small_integers(*kernel_sizes))
    plan = compiled.plan(gpu)
    assert [words for words in (FORWARD, OF_INPUT, OF_FILTER) if words in plan] == passes
    compiled.check(gpu, tolerance=0)


def test_depthwise_in_two_dimensions_without_a_library(program, platform):
    options = {"dimension_numbers": ("NHWC", "HWIO", "NCHW"), "feature_group_count": 5}

    def function(x, kernel):
        result, pull_back = jax.vjp(
            lambda *a: lax.conv_general_dilated(*a, (2, 1), ((1, 2), (0, -1)), **options), x, kernel
        )
        return result, *pull_back(jnp.sign(result))

    compiled = program(function, small_integers(2, 7, 8, 5), small_integers(3, 2, 1, 5))
    compiled.check(platform, tolerance=0, options=["--disable-passes", "convolutions"])


def narrow(function):
    return lambda *arguments: function(*(x.astype(jnp.bfloat16) for x in arguments)).astype(jnp.float32)


def twice_used(x, w, b, r):
    product = x @ w
    return (product + b) * product


EPILOGUES = {
    "bias": (lambda x, w, b, r: x @ w + b, ", plus a bias"),
    "residual": (lambda x, w, b, r: r + (x @ w + b), ", plus a bias, plus a matrix"),
    "relu": (lambda x, w, b, r: jax.nn.relu(x @ w + b), ", plus a bias, ReLU"),
    "bias after relu": (lambda x, w, b, r: jax.nn.relu(x @ w) + b, ", ReLU"),
    "gelu": (narrow(lambda x, w, b, r: jax.nn.gelu(x @ w + b)), ", plus a bias, GELU"),
    "gelu in f32": (lambda x, w, b, r: jax.nn.gelu(x @ w + b), ", plus a bias"),
    "bias by rows": (lambda x, w, b, r: x @ w + b[:, None], ""),
    "product used twice": (twice_used, ""),
}


@pytest.mark.parametrize("name", EPILOGUES)
def test_epilogue(program, gpu, name):
    function, words = EPILOGUES[name]
    x, bias = small_integers(2, 48, 40), floats(48)
    x[0, 1, 2], bias[3] = np.nan, -np.inf
    compiled = program(function, x, small_integers(40, 48) / 4, bias, floats(2, 48, 48))
    (line,) = [line for line in compiled.plan(gpu).splitlines() if " product of " in line]
    assert [word for word in ("bias", "matrix", "ReLU", "GELU") if (word in line) != (word in words)] == []
    compiled.check(gpu, tolerance=1e-2 if name == "gelu" else 1e-6)

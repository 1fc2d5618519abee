"""C functions behind `jax.ffi.ffi_call`."""

import ctypes
import subprocess
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jax_plugins import troupe

# It is not linked to Troupe.
SOURCE = """
#include <troupe.h>

troupe_error *add_places(void *context, const troupe_call *call) {
  const troupe_array *scale = troupe_call_attribute(call, "scale");
  if (!scale) {
    return call->create_error(TROUPE_INVALID_ARGUMENT, "it needs a scale");
  }
  float *values = call->results[0].data;
  for (int place = 0; place < 6; place++) {
    values[place] += place * *(double *)scale->data;
  }
  return NULL;
}
"""


@pytest.fixture(scope="module", autouse=True)
def registered(tmp_path_factory):
    if "on gpu" in jax.devices()[0].client.platform_version:
        pytest.skip("the function is for the CPU")
    library = tmp_path_factory.mktemp("functions") / "functions.so"
    headers = Path(__file__).parents[2] / "api"
    command = ["gcc", "-shared", "-fPIC", f"-I{headers}", "-x", "c", "-", "-o", library]
    subprocess.run(command, input=SOURCE, text=True, check=True)
    troupe.register_function("add_places", ctypes.CDLL(library).add_places)


def add_places(x, layout=(0, 1), **attributes):
    layouts = {"input_layouts": [layout], "output_layouts": layout}
    shape = jax.ShapeDtypeStruct(x.shape, x.dtype)
    return jax.ffi.ffi_call("add_places", shape, input_output_aliases={0: 0}, **layouts)(x, **attributes)


def test_a_function_runs_in_a_loop():
    x = jnp.ones((2, 3))
    looped = jax.jit(
        lambda x: jax.lax.fori_loop(0, 4, lambda _, y: add_places(y, scale=np.float32(0.5)), x) + x
    )
    np.testing.assert_array_equal(looped(x), [[2, 4, 6], [8, 10, 12]])


def test_it_sees_its_arrays_in_the_layout_that_it_asks_for():
    np.testing.assert_array_equal(add_places(jnp.zeros((2, 3)), (1, 0), scale=1.0), [[0, 2, 4], [1, 3, 5]])


def test_its_error_reaches_python():
    with pytest.raises(jax.errors.JaxRuntimeError, match="custom call @add_places: it needs a scale"):
        add_places(jnp.zeros((2, 3))).block_until_ready()

"""Arrays on their way to and from the device."""

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from jax_plugins import troupe

TYPES = [
    *["bool", "int2", "int4", "int8", "int16", "int32", "int64"],
    *["uint2", "uint4", "uint8", "uint16", "uint32", "uint64"],
    *["bfloat16", "float16", "float32", "float64", "complex64", "complex128"],
    *["float4_e2m1fn", "float8_e3m4", "float8_e4m3", "float8_e4m3fn", "float8_e4m3fnuz"],
    *["float8_e4m3b11fnuz", "float8_e5m2", "float8_e5m2fnuz", "float8_e8m0fnu"],
]


def test_every_type_is_read_as_itself():
    with jax.enable_x64():
        arrays = [np.array([1, 2, 3]).astype(name) for name in TYPES]
        results, values = jax.jit(lambda xs: (xs, [x.astype(np.complex64) for x in xs]))(arrays)
        for array, result, value in zip(arrays, results, values, strict=True):
            assert_array_equal(np.asarray(result), array, strict=True)
            assert_array_equal(value, array.astype(np.complex64))


def test_negative_narrow_integers_keep_their_sign():
    values = np.array([-8, -1, 7]).astype(ml_dtypes.int4)
    widened, negated = jax.jit(lambda x: (x.astype(np.int32), -x))(values)
    assert_array_equal(widened, [-8, -1, 7])
    assert_array_equal(np.asarray(negated).astype(np.int32), [-8, 1, -7])


@pytest.mark.parametrize("rows", [5, 700])
def test_strided_host_arrays(rows):
    whole = np.arange(rows * 600, dtype=np.float32).reshape(rows, 20, 30)
    views = [whole.T, whole[::-1, ::2], whole[:, 3], whole[:0], np.broadcast_to(whole[:, :1], whole.shape)]
    for view in views:
        assert_array_equal(jax.device_put(view), view, strict=True)


@pytest.mark.parametrize("size", [4, 1 << 20])
def test_a_host_array_may_change_as_soon_as_it_has_been_put(size):
    source = np.ones(size, np.int32)
    array = jax.device_put(source)
    source[:] = 0
    assert np.asarray(array).all()


def test_donation_deletes_the_argument_and_reuses_its_memory():
    step = jax.jit(lambda x: x + 1, donate_argnums=0)
    first = jax.device_put(np.zeros(1000, np.float32))
    second = step(first).block_until_ready()
    assert first.is_deleted()
    with pytest.raises(RuntimeError, match="deleted"):
        np.asarray(first)
    with pytest.raises((RuntimeError, ValueError), match="deleted"):
        step(first)
    assert_array_equal(step(second), np.full(1000, 2))


def test_an_array_has_an_address_that_donation_passes_on():
    first = jax.device_put(np.zeros(1000, np.float32))
    address = first.unsafe_buffer_pointer()
    assert (first + 1).unsafe_buffer_pointer() != address
    assert jax.jit(lambda x: x + 1, donate_argnums=0)(first).unsafe_buffer_pointer() == address
    assert isinstance(jax.device_put(np.zeros(0)).unsafe_buffer_pointer(), int)


def test_an_array_may_be_donated_and_read_in_one_call():
    array = jax.device_put(np.arange(3, dtype=np.int32))
    doubled, same = jax.jit(lambda x, y: (x * 2, y[::-1]), donate_argnums=0)(array, array)
    assert array.is_deleted()
    assert_array_equal(doubled, [0, 2, 4])
    assert_array_equal(same, [2, 1, 0])


def test_memory_is_counted_and_given_back():
    size = 300 << 20
    device = jax.devices()[0]
    troupe.trim_memory()
    before = device.memory_stats()
    array = jnp.zeros(size, np.uint8).block_until_ready()
    during = device.memory_stats()
    assert during["peak_bytes_in_use"] >= during["bytes_in_use"] >= size
    array.delete()
    troupe.trim_memory()
    assert device.memory_stats()["bytes_reserved"] < before["bytes_reserved"] + size // 2


def test_arrays_pass_between_troupe_and_xla():
    on_xla = jax.device_put(np.arange(3), jax.devices("cpu")[0])
    on_troupe = jax.device_put(on_xla + 1, jax.devices()[0])
    assert on_troupe.device.platform == "troupe"
    assert_array_equal(jax.device_put(on_troupe * 2, on_xla.device) + on_xla, [2, 5, 8])

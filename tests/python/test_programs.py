"""JAX's transformations and libraries, and what becomes of programs that cannot run."""

import inspect

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg
from jax import lax
from numpy.testing import assert_allclose, assert_array_equal

MATRIX = np.random.default_rng(0).normal(size=(4, 4)).astype(np.float32)


def test_grad_vmap_and_control_flow():
    def power(x):
        def step(product, is_used):
            return lax.cond(is_used, lambda: product * x, lambda: product), None

        return lax.scan(step, 1.0, np.array([True, False, True, True]))[0]

    points = np.array([0.5, 2, -3], np.float32)
    assert_array_equal(jax.jit(jax.vmap(jax.grad(power)))(points), 3 * points**2)


def test_random_numbers_are_those_of_xla():
    draw = jax.jit(lambda: jax.random.bits(jax.random.split(jax.random.key(7))[1], (5,)))
    with jax.default_device(jax.devices("cpu")[0]):
        expected = draw()
    assert draw().device.platform == "troupe"
    assert_array_equal(draw(), expected)


def test_x64():
    with jax.enable_x64():
        assert jax.jit(lambda x: x + 2**-40)(np.float64(1)).item() == 1 + 2**-40


def test_factorisations_and_transforms():
    @jax.jit
    def factor(a):
        square = jnp.matmul(a, a.T, precision="highest")
        return (
            jnp.linalg.cholesky(square),
            jnp.linalg.inv(a),
            jnp.linalg.eigvalsh(square),
            jnp.linalg.svd(a[:3], compute_uv=False),
            jnp.linalg.qr(a)[0],
            jnp.fft.rfft(a),
        )

    a = MATRIX.astype(np.float64)
    expected = (
        np.linalg.cholesky(a @ a.T),
        np.linalg.inv(a),
        np.linalg.eigvalsh(a @ a.T),
        np.linalg.svd(a[:3], compute_uv=False),
        np.linalg.qr(a)[0],
        np.fft.rfft(a),
    )
    for result, wanted in zip(factor(MATRIX), expected, strict=True):
        assert_allclose(result, wanted, rtol=1e-3, atol=1e-4)


def test_factorisations_that_the_host_serves():
    @jax.jit
    def factor(a):
        return jnp.linalg.eig(a), jax.scipy.linalg.schur(a), jax.scipy.linalg.hessenberg(a)

    with jax.enable_x64():
        a = MATRIX.astype(np.float64)
        (values, vectors), (triangle, basis), hessenberg = jax.device_get(factor(a))
    assert_allclose(a @ vectors, vectors * values, atol=1e-12)
    assert_allclose(basis @ triangle @ basis.T, a, atol=1e-12)
    assert_allclose(hessenberg, scipy.linalg.hessenberg(a), atol=1e-12)


def test_a_compiled_program_shows_its_text():
    assert "sine" in jax.jit(jnp.sin).lower(MATRIX).compile().as_text()


def test_a_foreign_custom_call_is_refused_with_its_name_and_source_line():
    def foreign(x):
        return jax.ffi.ffi_call("my_kernel", jax.ShapeDtypeStruct(x.shape, x.dtype))(x)

    with pytest.raises(jax.errors.JaxRuntimeError, match="my_kernel") as caught:
        jax.jit(foreign)(MATRIX)
    assert f"test_programs.py:{inspect.getsourcelines(foreign)[1] + 1}" in str(caught.value)


def test_running_out_of_memory_fails_that_call_alone():
    with pytest.raises(jax.errors.JaxRuntimeError, match="RESOURCE_EXHAUSTED"):
        jnp.zeros((1 << 21, 1 << 21), np.uint8).block_until_ready()
    assert jax.jit(lambda x: x + 1)(1) == 2


def test_questions_without_an_answer_leave_the_process_alive():
    compiled = jax.jit(jnp.sin).lower(MATRIX).compile()
    assert compiled.cost_analysis() is None
    assert compiled.memory_analysis() is None
    assert jax.profiler.device_memory_profile()
    assert compiled.output_formats.layout.major_to_minor == (0, 1)


def test_a_pallas_kernel_is_refused_by_name():
    from jax.experimental import pallas

    def copy(source, destination):
        destination[...] = source[...]

    with pytest.raises(Exception, match=r"(?i)pallas"):
        pallas.pallas_call(copy, out_shape=jax.ShapeDtypeStruct(MATRIX.shape, MATRIX.dtype))(MATRIX)

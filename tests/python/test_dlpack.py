"""DLPack both ways: with NumPy where Troupe runs on the CPU, and with PyTorch where it runs on a GPU."""

import gc
import time
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest

CUDA = 2


def is_on_gpu():
    return jnp.zeros(1).__dlpack_device__()[0] == CUDA


@pytest.fixture
def on_cpu():
    if is_on_gpu():
        pytest.skip("NumPy does not share a GPU's memory")


@pytest.fixture
def torch():
    if not is_on_gpu():
        pytest.skip("needs a GPU")
    return pytest.importorskip("torch")


class OldProducer:
    """It knows no version of DLPack but that before 1."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def wait_until_gone(reference):
    deadline = time.monotonic() + 60
    while reference() is not None:
        assert time.monotonic() < deadline, "the memory is never let go"
        gc.collect()
        time.sleep(0.001)


@pytest.mark.usefixtures("on_cpu")
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int32", "float16", "float32", "complex64"])
@pytest.mark.parametrize("dress", [lambda array: array, OldProducer])
def test_numpy_arrays_go_in_and_out_without_a_copy(dtype, dress):
    source = np.arange(600).astype(dtype).reshape(20, 30)
    imported = jax.dlpack.from_dlpack(dress(source), copy=False)
    assert imported.device.platform == "troupe"
    assert imported.unsafe_buffer_pointer() == source.ctypes.data
    np.testing.assert_array_equal(imported.T, source.T)
    exported = np.from_dlpack(dress(imported))
    assert exported.ctypes.data == source.ctypes.data
    assert (exported.dtype, exported.shape, exported.flags.writeable) == (source.dtype, source.shape, False)


VIEWS = {
    "transposed": lambda array: array.T,
    "misaligned": lambda array: array.reshape(-1)[1:],
    "stepped": lambda array: array[3::2, 5:17:3],
}


@pytest.mark.parametrize("view", [*VIEWS.values(), lambda array: array[::-1]])
def test_other_numpy_arrays_are_copied(view):
    source = view(np.arange(600, dtype=np.float32).reshape(20, 30))
    device = jax.devices()[0]
    imported = jnp.from_dlpack(source, device=device)
    assert imported.committed
    np.testing.assert_array_equal(imported + 1, source + 1)
    with pytest.raises(ValueError, match="needs a copy"):
        jnp.from_dlpack(source, device=device, copy=False)


@pytest.mark.parametrize("source", [np.arange(5.0), np.float32(3)[...], np.zeros((0, 3), np.int32)], ids=str)
def test_wide_scalar_and_empty_arrays(source):
    imported = jnp.from_dlpack(source, device=jax.devices()[0])
    assert imported.dtype == jax.dtypes.canonicalize_dtype(source.dtype)
    np.testing.assert_array_equal(np.from_dlpack(imported, device="cpu"), source)


@pytest.mark.usefixtures("on_cpu")
def test_a_copy_is_made_when_it_is_asked_for():
    source = np.ones(100, np.float32)
    imported = jnp.from_dlpack(source, copy=True).block_until_ready()
    source[0] = 5
    exported = np.from_dlpack(imported, copy=True)
    exported[1] = 5
    assert float(imported.sum()) == 100


@pytest.mark.usefixtures("on_cpu")
def test_memory_lasts_as_long_as_either_side_needs_it():
    source = np.ones(1000, np.float32)
    reference = weakref.ref(source)
    imported = jnp.from_dlpack(source)
    exported = np.from_dlpack(imported)
    unused_capsule = imported.__dlpack__()
    del source, imported
    gc.collect()
    assert reference() is not None
    del exported, unused_capsule
    wait_until_gone(reference)


@pytest.mark.usefixtures("on_cpu")
def test_donation_overwrites_no_shared_memory():
    add_one = jax.jit(lambda x: x + 1, donate_argnums=0)
    source = np.zeros(1000, np.float32)
    own = add_one(jnp.from_dlpack(source))
    exported = np.from_dlpack(own)
    assert float(add_one(own)[0]) == 2
    assert (source[0], exported[0]) == (0, 1)


def test_arrays_of_other_backends_are_still_jaxs_own_affair():
    cpu = jax.devices("cpu")[0]
    imported = jnp.from_dlpack(np.arange(3, dtype=np.int32), device=cpu)
    assert imported.device == cpu
    np.testing.assert_array_equal(np.from_dlpack(imported), [0, 1, 2])


def test_the_function_may_be_imported_before_the_plugin_is_loaded(python):
    outcome = python("""
        import jax
        from jax.dlpack import from_dlpack
        print(from_dlpack(jax.numpy.ones(8)).device.platform)
    """)
    assert outcome.stdout == "troupe\n"


def test_a_type_that_dlpack_packs_is_refused():
    with pytest.raises(RuntimeError, match="cannot carry s4"):
        jnp.zeros(4, jnp.int4).__dlpack__()


@pytest.mark.parametrize("dtype", ["bool", "int32", "bfloat16", "float32", "complex64"])
def test_pytorch_tensors_go_in_and_out_without_a_copy(torch, dtype):
    source = torch.arange(600, device="cuda").to(getattr(torch, dtype)).reshape(20, 30)
    imported = jnp.from_dlpack(source, copy=False)
    assert imported.unsafe_buffer_pointer() == torch.from_dlpack(imported).data_ptr() == source.data_ptr()
    assert torch.equal(torch.from_dlpack(imported.T), source.T)


@pytest.mark.parametrize("view", [*VIEWS.values(), lambda tensor: tensor[1, :, None].expand(30, 4)])
@pytest.mark.parametrize("dtype", ["bool", "float32"])
def test_other_pytorch_tensors_are_copied(torch, view, dtype):
    source = view((torch.arange(600, device="cuda") % 7).to(getattr(torch, dtype)).reshape(20, 30))
    np.testing.assert_array_equal(jnp.from_dlpack(source), source.cpu().numpy())


@pytest.mark.parametrize("has_own_stream", [False, True])
def test_slow_work_on_either_side_is_waited_for(torch, has_own_stream):
    slow_identity = jax.jit(lambda x: jax.lax.fori_loop(0, 40, lambda _, y: y @ jnp.eye(len(x)), x))
    with torch.cuda.stream(torch.cuda.Stream() if has_own_stream else torch.cuda.default_stream()):
        for turn in range(1, 5):
            source = torch.zeros(2048, 2048, device="cuda")
            torch.cuda._sleep(20_000_000)
            source += turn
            assert bool((torch.from_dlpack(slow_identity(jnp.from_dlpack(source))) == turn).all())

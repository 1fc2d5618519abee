"""JAX's persistent compilation cache, and its serialised executables."""

import os

SCRIPT = """
import jax, jax.numpy as jnp, numpy as np
from jax.sharding import NamedSharding, PartitionSpec as P

events = []
jax.monitoring.register_event_listener(lambda name, **_: events.append(name))
x = np.arange(8, dtype=np.float32)

second = jax.devices()[1]
step = jax.jit(lambda x: jax.lax.fori_loop(0, 3, lambda _, x: 2 * x, x), donate_argnums=0)
argument = jax.device_put(x, second)
doubled = step(argument)
assert doubled.device == second and argument.is_deleted()
np.testing.assert_array_equal(doubled, 8 * x)

mesh = jax.sharding.Mesh(np.array(jax.devices()[::-1]), "i")
total = jax.shard_map(lambda x: x + jax.lax.psum(x, "i"), mesh=mesh, in_specs=P("i"), out_specs=P("i"))
summed = jax.jit(total)(jax.device_put(x, NamedSharding(mesh, P("i"))))
assert summed.sharding == NamedSharding(mesh, P("i"))
np.testing.assert_array_equal(summed, x + np.tile(x[:4] + x[4:], 2))

print(events.count("/jax/compilation_cache/cache_hits"), events.count("/jax/compilation_cache/cache_misses"))
"""


def test_a_later_process_needs_no_compiler(python, tmp_path):
    settings = {
        "JAX_COMPILATION_CACHE_DIR": str(tmp_path),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        "JAX_RAISE_PERSISTENT_CACHE_ERRORS": "1",
        "TROUPE_DEVICE_COUNT": "2",
        "TROUPE_CACHE_DIR": "",
    }
    assert python(SCRIPT, **settings).stdout == "0 2\n"
    assert python(SCRIPT, **settings, PATH=os.devnull).stdout == "2 0\n"


def test_a_serialised_executable_stays_on_its_device(python):
    script = """
        import jax, numpy as np
        from jax.experimental.serialize_executable import deserialize_and_load, serialize

        second = jax.devices()[1]
        x = jax.device_put(np.float32([1, 2]), second)
        loaded = deserialize_and_load(*serialize(jax.jit(lambda x: x + 1).lower(x).compile()),
                                      execution_devices=[second])
        assert loaded(x).device == second
        assert "add" in loaded.as_text()
        print(loaded(x))
    """
    assert python(script, TROUPE_DEVICE_COUNT="2").stdout == "[2. 3.]\n"


def test_a_cached_program_calls_the_callbacks_of_its_own_process(python, tmp_path):
    script = """
        import os, jax, numpy as np

        def scale(x):
            return x * np.float32(os.environ["FACTOR"])

        print(jax.jit(lambda x: jax.pure_callback(scale, x, x + 1))(np.float32(2)))
    """
    settings = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    for factor, product in [("2", "6.0\n"), ("5", "15.0\n")]:
        assert (
            python(script, FACTOR=factor, JAX_RAISE_PERSISTENT_CACHE_ERRORS="1", **settings).stdout == product
        )

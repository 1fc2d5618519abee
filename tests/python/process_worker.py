"""One of the two processes of test_processes.py. It takes its index, a port, and "ends" or "dies"."""

import os
import signal
import sys
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from jax_plugins.troupe import _library, put


def loss(weights, inputs, targets):
    return jnp.mean((jnp.tanh(inputs @ weights[0]) @ weights[1] - targets) ** 2)


def step(weights, inputs, targets):
    gradients = jax.grad(loss)(weights, inputs, targets)
    return [weight - 0.1 * gradient for weight, gradient in zip(weights, gradients, strict=True)]


def spread(array, sharding):
    return jax.make_array_from_callback(array.shape, sharding, lambda index: array[index])


def train(weight_sharding, batch_sharding):
    random = np.random.default_rng(0)
    shapes = [(256, 512), (512, 8), (16, 256), (16, 8)]
    arrays = [random.normal(size=shape).astype(np.float32) / 8 for shape in shapes]
    weights = [spread(array, weight_sharding) for array in arrays[:2]]
    batch = [spread(array, batch_sharding) for array in arrays[2:]]
    compiled = jax.jit(step, out_shardings=weight_sharding, donate_argnums=0)
    for _ in range(5):
        weights = compiled(weights, *batch)
    return weights


def check_training(mesh):
    alone = jax.sharding.SingleDeviceSharding(jax.local_devices()[0])
    expected = train(alone, alone)
    for weight_spec in (P(), P("batch")):
        weights = train(NamedSharding(mesh, weight_spec), NamedSharding(mesh, P("batch")))
        for weight, wanted in zip(weights, expected, strict=True):
            whole = multihost_utils.process_allgather(weight, tiled=True)
            np.testing.assert_allclose(whole, wanted, rtol=1e-4, atol=1e-6)
    print("the weights match")


def collectives(mesh):
    def body(x):
        count = len(mesh.devices)
        return (
            jax.lax.psum(x, "batch"),
            jax.lax.psum(x.astype(jnp.int16), "batch"),
            jax.lax.pmax(x, "batch"),
            jax.lax.psum_scatter(x, "batch", scatter_dimension=1, tiled=True),
            jax.lax.all_to_all(x, "batch", 1, 0, tiled=True),
            jax.lax.ppermute(x, "batch", [(i, (i + 1) % count) for i in range(count)]),
        )

    return jax.jit(jax.shard_map(body, mesh=mesh, in_specs=P("batch"), out_specs=P("batch")))


def check_collectives(mesh):
    count = len(mesh.devices)
    x = np.arange(count * count, dtype=np.float32).reshape(count, count)
    sums = np.tile(x.sum(0), (count, 1))
    expected = [
        sums,
        sums,
        np.tile(x[-1], (count, 1)),
        x.sum(0)[:, None],
        x.T.reshape(-1, 1),
        np.roll(x, 1, 0),
    ]
    argument = spread(x, NamedSharding(mesh, P("batch")))
    program = collectives(mesh)
    for result, wanted in zip(program(argument), expected, strict=True):
        for shard in result.addressable_shards:
            np.testing.assert_array_equal(shard.data, wanted[shard.index])
    print("the collectives match", flush=True)
    return lambda: program(argument)


def check_program_of_one_process():
    devices = jax.local_devices(0)
    sharding = NamedSharding(Mesh(devices, ("batch",)), P())
    shards = [jax.device_put(np.float32(1), device) for device in devices if device in jax.local_devices()]
    argument = jax.make_array_from_single_device_arrays((), sharding, shards, dtype=np.float32)
    result = jax.jit(lambda x: x + 1)(argument)
    assert [shard.data for shard in result.addressable_shards] == [2] * len(shards)


def outlive_peer(call):
    start = time.monotonic()
    results = call()
    try:
        # Loading this waits for the collective, which must end all the same.
        jax.block_until_ready(jnp.cumsum(np.ones(77, np.float32)))
        jax.block_until_ready(results)
    except jax.errors.JaxRuntimeError as error:
        print(f"failed after {time.monotonic() - start:.2f} s: {error}", flush=True)
    os._exit(0)  # JAX's own shutdown would wait for the peer.


def main(index, port, fate):
    if plugin := os.environ.get("TROUPE_TEST_PLUGIN"):
        _library.PATH = Path(plugin)
    address = f"127.0.0.1:{port}"
    own_devices = [2 * index, 2 * index + 1] if plugin else [0]
    jax.distributed.initialize(address, 2, index, own_devices, coordinator_bind_address=address)
    jax.config.update("jax_default_matmul_precision", "highest")
    assert (jax.default_backend(), jax.process_index(), jax.process_count()) == ("troupe", index, 2)
    assert jax.local_devices() == [device for device in jax.devices() if device.process_index == index]
    assert jax.device_count() == 2 * len(own_devices)
    with pytest.raises(ValueError, match="in this process"):
        put(np.zeros(1), device=jax.local_devices(1 - index)[0])
    mesh = Mesh(jax.devices(), ("batch",))
    call = check_collectives(mesh)
    if fate == "ends":
        check_program_of_one_process()
        check_training(mesh)
    elif index == 0:
        sys.stdin.read()  # Until the peer is dead.
        outlive_peer(call)
    else:
        signal.pause()


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3])

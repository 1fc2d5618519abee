"""`jit` over sharded arrays. Each script runs in a process of its own, on four devices."""

import textwrap

PRELUDE = """
import jax, jax.numpy as jnp, numpy as np
from jax import lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec as P
from numpy.testing import assert_allclose, assert_array_equal

mesh = Mesh(np.array(jax.devices())[[2, 0, 3, 1]].reshape(2, 2), ("a", "b"))
x = np.arange(64, dtype=np.int32).reshape(8, 8)

def put(array, *spec):
    return jax.device_put(array, NamedSharding(mesh, P(*spec)))

def assert_sharded(array, *spec):
    assert array.sharding.is_equivalent_to(NamedSharding(mesh, P(*spec)), array.ndim), array.sharding
"""


def run(python, script):
    return python(PRELUDE + textwrap.dedent(script), TROUPE_DEVICE_COUNT="4").stdout


def test_results_report_the_shardings_that_reach_them(python):
    script = """
        def outcomes(rows, columns):
            doubled = lax.fori_loop(0, 3, lambda _, state: 2 * state, rows)
            uneven = lax.with_sharding_constraint(rows[1:], NamedSharding(mesh, P("b")))
            return rows @ columns, doubled.T, rows.sum(0), rows.reshape(4, 16), uneven.argmax(0), uneven

        results = jax.jit(outcomes)(put(x, "a"), put(x, None, "b"))
        expected = x @ x, 8 * x.T, x.sum(0), x.reshape(4, 16), x[1:].argmax(0), x[1:]
        specs = ("a", "b"), (None, "a"), (), ("a",), (), ()
        for result, value, spec in zip(results, expected, specs, strict=True):
            assert_array_equal(result, value)
            assert_sharded(result, *spec)
    """
    run(python, script)


def test_no_result_is_cut_by_part_of_an_axis(python):
    script = """
        mesh = Mesh(jax.devices(), ("a",))
        for uses_shardy in True, False:
            jax.config.update("jax_use_shardy_partitioner", uses_shardy)
            for shape, spec in ((2, 4, 8), ()), ((2, 32), ()), ((4, 16), ("a",)):
                result = jax.jit(lambda rows: rows.reshape(shape) + 1)(put(x, "a"))
                assert_array_equal(result, x.reshape(shape) + 1)
                assert_sharded(result, *spec)
    """
    run(python, script)


def test_what_comes_from_the_host_reaches_every_shard(python):
    script = """
        from jax.experimental import io_callback
        from jax_plugins import troupe

        def turn(_, state):
            return io_callback(np.transpose, state, state, ordered=True) + state

        def ask_host(tiles):
            negated = jax.pure_callback(np.negative, tiles, tiles)
            return 2 * negated + tiles, lax.fori_loop(0, 2, turn, tiles), troupe.infeed(like=tiles) + tiles

        results = jax.jit(ask_host)(put(x, "a", "b"))
        troupe.put(x.T, device=mesh.devices[0, 0])
        for result, value in zip(results, (-x, 2 * (x + x.T), x + x.T), strict=True):
            assert_array_equal(result, value)
            assert_sharded(result, "a", "b")
    """
    run(python, script)


def test_a_whole_array_is_cut_both_shifted_and_not(python):
    script = """
        def both(whole):
            return whole[2:6], whole + 1

        part, rest = jax.jit(both, out_shardings=NamedSharding(mesh, P("a")))(put(x))
        assert_array_equal(part, x[2:6])
        assert_array_equal(rest, x + 1)
    """
    run(python, script)


def test_an_unused_parameter_keeps_its_sharding(python):
    script = """
        second = jax.jit(lambda _, kept: kept, keep_unused=True)
        assert_array_equal(second(put(x, "a"), put(x, None, "b")), x)
    """
    run(python, script)


def test_a_manual_region_leaves_its_other_axes_to_the_partitioner(python):
    script = """
        @jax.shard_map(mesh=mesh, in_specs=P("a"), out_specs=P("a"), axis_names={"a"})
        def region(rows):
            moved = lax.with_sharding_constraint(rows, P("b"))
            return lax.psum(moved, "a") * rows.sum(1, keepdims=True) + lax.axis_index("a")

        expected = np.tile(x[:4] + x[4:], (2, 1)) * x.sum(1, keepdims=True) + np.arange(8)[:, None] // 4
        for uses_shardy in True, False:
            jax.config.update("jax_use_shardy_partitioner", uses_shardy)
            with jax.set_mesh(mesh):
                assert_array_equal(jax.jit(region)(put(x, "a", "b")), expected)
    """
    run(python, script)


def test_a_training_step_agrees_under_each_plan(python, root):
    script = f"""
        import sys
        sys.path.append({str(root / "bench")!r})
        from workloads import sharded

        program = sharded.make_program("mlp_train", "small")
        with jax.default_device(jax.devices("cpu")[0]):
            expected = jax.tree.leaves(jax.jit(program[0])(*program[1]))
        for plan in sharded.PLANS:
            lowered, shardings = sharded.shard("mlp_train", program, plan, "troupe")
            results = lowered.compile()(*jax.device_put(program[1], shardings))
            assert sharded.relative_error(results, expected) < 5e-3, plan
    """
    run(python, script)

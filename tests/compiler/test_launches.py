"""Small launches that ride along with the next, and short kernels that start early."""

import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax


def whole(*shape):
    return np.random.default_rng(shape).integers(100, size=shape, dtype=np.int32)


def centred_product(x, weights):
    return centred_product_and_its_factor(x, weights)[1]


def centred_product_and_its_factor(x, weights):
    centred = (x - x.max()) * (x + x.sum())
    return centred, (centred[:, None] * weights).sum(0)


def remember_and_recall(memory, row, position):
    memory = lax.dynamic_update_slice(memory, row[None], (position, 0, 0))
    scores = jnp.einsum("khd,hd->hk", memory, row)
    return memory, scores - scores.max(1, keepdims=True)


def launches(program):
    plan = program.plan("shim")
    return plan[: plan.index("== Buffers")].count("\nlaunch")


@pytest.mark.parametrize(
    ("function", "arguments", "options", "count"),
    [
        (centred_product, [whole(2048), whole(2048, 64)], {}, 1),
        (centred_product_and_its_factor, [whole(2048), whole(2048, 64)], {}, 2),
        (remember_and_recall, [whole(512, 6, 64), whole(6, 64), np.int32(5)], {"donate_argnums": 0}, 1),
    ],
    ids=["each team does all of it", "a result cannot be done by each", "each team does its share"],
)
def test_a_small_launch_rides_along(program, platform, function, arguments, options, count):
    made = program(function, *arguments, **options)
    made.check(platform)
    assert launches(made) == count


def test_only_a_short_kernel_starts_early_and_fetches_what_it_reads_whole(program):
    def source(length):
        made = program(lambda x, table: x * table[7], np.zeros(length, np.int8), np.zeros(1 << 20, np.int8))
        return made.troupe("explain", "--platform", "shim")

    assert "  TR_PREFETCH(0, 4096, " in source(4096)
    assert source(4096).count("  TR_PREFETCH(") == 1
    assert "TR_AWAIT_INPUTS" not in source(1 << 24)


def test_columns_that_are_pooled_side_by_side_keep_their_order(program, platform):
    made = program(lambda x: (x.argmax(0), x.argmin(0)), whole(2048, 64))
    made.check(platform)
    assert "8 x block" in made.plan("shim")

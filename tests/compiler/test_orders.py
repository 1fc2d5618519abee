"""Each way of sorting, scanning and scattering, at a size that brings it out, against JAX's CPU backend."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from .arrays import whole


def bits(*shape):
    return np.random.default_rng(shape).integers(-(2**31), 2**31, size=shape, dtype=np.int32)


def hostile(*shape):
    """Floats with many ties, both zeros, both infinities and NaNs of both signs."""
    random = np.random.default_rng(shape)
    special = random.choice(np.float32([0, -0.0, np.inf, -np.inf, np.nan, -np.nan, 1, -1]), shape)
    return np.where(random.random(shape) < 0.2, special, random.standard_normal(shape, np.float32))


def exactly(x):
    return lax.bitcast_convert_type(x, jnp.int32)


def sort_with_order(x, axis=-1):
    values, order = lax.sort_key_val(x, lax.broadcasted_iota(int, x.shape, axis % x.ndim), axis)
    return exactly(values), order


def top(count):
    def take(x):
        values, positions = lax.top_k(x, count)
        return exactly(values), positions

    return take


def last_wins(table, places, rows):
    """JAX's CPU backend applies updates in their order."""
    return table.at[places].set(rows, mode="drop")


def counts_in_a_loop(places):
    def step(turn, counts):
        return counts.at[(places + counts[turn]) % 50].add(1)

    return lax.fori_loop(0, 4, step, jnp.zeros(50, int))


def sorts_in_a_loop(x):
    return lax.fori_loop(0, 3, lambda _, x: jnp.cumsum(jnp.sort(x)) % 101, x)


CASES = {
    "short rows by counting": (sort_with_order, [hostile(40, 37)], "reduce [40,37] [37]"),
    "one row by counting": (sort_with_order, [hostile(601)], "reduce [1,601] [601]"),
    "columns by counting": (lambda x: sort_with_order(x, 1), [hostile(3, 11, 5)], "reduce [15,11] [11]"),
    "rows of one tile": (sort_with_order, [hostile(3, 1001)], "rank [3,1,"),
    "rows of several tiles": (sort_with_order, [hostile(5, 4099)], "rank [5,3,"),
    "rows that fill the device": (
        lambda x: jnp.sort(x.astype(jnp.uint8)),
        [whole(4, 8192)],
        "map [4,4,16,32,4]",
    ),
    "the highest digits beside a tile's filling": (
        lambda x: jnp.argsort((127 - x).astype(jnp.int8)),
        [whole(70001, limit=3)],
        "rank [1,35,",
    ),
    "half floats, descending": (
        lambda x: jnp.argsort(x.astype(jnp.bfloat16), descending=True),
        [hostile(2500)],
        "rank",
    ),
    "two keys in tiles": (lambda x, y: jnp.lexsort((x, y)), [bits(6000), whole(6000, limit=50)], "merge [5,"),
    "two keys, of a prime length": (lambda x: jnp.lexsort((x % 7, x % 5), 0), [whole(4099, 2)], "merge"),
    "top k by groups": (top(7), [hostile(3, 5003)], "reduce [3,157] [32]"),
    "top k among ties": (lambda x: lax.top_k(-x, 20), [whole(2, 1500, limit=40)], "reduce [2,188] [8]"),
    "top k of the lowest integer": (
        lambda x: lax.top_k(jnp.where(x == 0, 5, -(2**31)), 9),
        [whole(2, 301, limit=100)],
        "reduce",
    ),
    "scans by a warp": (lambda x: (x.cumsum(1), lax.cummax(x, 0, reverse=True)), [whole(70, 1000)], "x warp"),
    "a scan in chunks": (lambda x: x.cumsum(1), [whole(2, 3001)], "scan [2,12,1] [256]"),
    "a scan in chunks of chunks": (jnp.cumsum, [whole(263000)], "scan [1,5,1] [256]"),
    "a scan down long columns": (lambda x: x.cumsum(0), [whole(7001, 300)], "scan [1,219,300] [32]"),
    "atomic integers": (
        lambda x, ids: [(at.add(x), at.min(x), at.max(x)) for at in [jnp.arange(40).at[ids - 2]]],
        [bits(3000), whole(3000, limit=45)],
        "scatter [3000]",
    ),
    "atomic extremes": (
        lambda table, x, ids: [
            exactly(jnp.nan_to_num(y, nan=7)) for y in (table.at[ids].max(x), table.at[ids].min(x))
        ],
        [hostile(900), hostile(3000), whole(3000, limit=900)],
        "scatter [3000]",
    ),
    "crowded atomics": (
        lambda x, ids: [(at.add(x), at.min(x)) for at in [jnp.arange(-60, 60).reshape(40, 3).at[ids]]],
        [bits(23003, 3), whole(23003, limit=38)],
        "scatter [5,16384]",
    ),
    "the last of each key": (last_wins, [bits(50, 3), whole(400, limit=55), bits(400, 3)], "scatter [400]"),
    "the last of each key, gathered": (last_wins, [bits(500), whole(400, limit=550), bits(400)], "map [500]"),
    "the last of each key in a long table": (
        last_wins,
        [bits(1_100_000), whole(900, limit=55) * 21000, bits(900)],
        "rank",
    ),
    "atomics in a loop": (counts_in_a_loop, [whole(300)], "one kernel"),
    "atomics in a loop for each lane": (jax.vmap(counts_in_a_loop), [whole(70, 40)], "one kernel"),
    "sorts and scans in a loop": (sorts_in_a_loop, [whole(100)], "one kernel"),
}


@pytest.mark.parametrize("name", CASES)
def test_results_agree(program, platform, name):
    function, arguments, words = CASES[name]
    program(function, *arguments).check_case(platform, words)


def test_binned_sums_round_once_and_keep_special_values(program, platform):
    if platform == "cpu":
        pytest.skip("the CPU adds in order")
    random = np.random.default_rng(0)
    keys = random.integers(-9, 2060, 40000, dtype=np.int32)
    scales = 2.0 ** np.linspace(-149, 110, 2069).round()
    terms = (random.integers(-(2**12), 2**12, keys.size) * scales[keys + 9]).astype(np.float32)
    table = np.full(2048, -0.0, np.float32)
    table[100::2] = terms[:974]
    specials = [[], [-0.0], [0.0], [1, -1], [np.inf, 1], [-np.inf], [np.inf, -np.inf], [np.nan], [3e38, 3e38]]
    keys[(keys >= 0) & (keys < len(specials))] = 2048
    special_keys = [key for key, values in enumerate(specials) for _ in values]
    keys[: len(special_keys)] = special_keys
    terms[: len(special_keys)] = np.concatenate(specials)
    expected = table.astype(np.float64)
    inside = (keys >= 0) & (keys < table.size)
    with np.errstate(all="ignore"):
        np.add.at(expected, keys[inside], terms[inside])
        expected = expected.astype(np.float32)

    def add(table, keys, terms):
        sums = table.at[keys].add(terms, wrap_negative_indices=False)
        return jnp.where(jnp.isnan(sums), -1, exactly(sums))

    made = program(add, table, keys, terms)
    made.check(platform, [np.where(np.isnan(expected), -1, expected.view(np.int32))])
    assert "reduce [2048] [36]" in made.plan(platform)

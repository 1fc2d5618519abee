"""Each way of making a kernel, at a size that brings it out, against JAX's CPU backend."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.scipy.linalg import lu_factor, solve_triangular

from .arrays import floats, whole


def definite(batch, size, dtype=np.float32):
    factor = floats(batch, size, size) + (1j * floats(batch, size, size).mT if dtype == np.complex64 else 0)
    return (factor @ factor.conj().mT + size * np.eye(size)).astype(dtype)


def collatz(start):
    def step(state):
        return jnp.where(state[0] % 2, 3 * state[0] + 1, state[0] // 2), state[1] + 1

    return lax.while_loop(lambda state: state[0] > 1, step, (start, 0))[1]


def mix(x, turns):
    """Every element comes to depend on every other, and a lost turn or barrier changes all of them."""

    def step(turn, x):
        return jnp.roll(x, 1, -1) * 3 + x + (x.sum(-1, keepdims=True) >> 7) + turn

    return lax.fori_loop(0, turns, step, x)


def running_argmax(x):
    return lax.scan(lambda x, _: ((x * 7 + 3) % 51, x.argmax()), x, length=3)


def nested(x, turns):
    def outer(turn, state):
        x, total = state
        x = lax.cond(turn % 3 == 1, lambda x: x[::-1] + total, lambda x: mix(x, turns + turn), x)
        return x, total * 5 + x[turn]

    return lax.fori_loop(0, 5, outer, (x, 1))


def around_a_library_call(x, turns, signal):
    def outer(_, state):
        return mix(state[0], turns), jnp.fft.fft(state[1]) / 4

    return lax.fori_loop(0, 3, outer, (x, signal))


def recurrent(weights, xs):
    def step(h, x):
        h = jnp.tanh(jnp.dot(h, weights, precision="highest") + x)
        return h, h

    return lax.scan(step, jnp.zeros(xs.shape[1:]), xs)


STRAIGHT = {
    "a tiny triangle with many columns": (
        solve_triangular,
        [definite(2, 8), floats(2, 8, 3000)],
        "solve [2,3000]",
    ),
    "a few deep, tiny products": (
        lambda x: jnp.matmul(x.mT, x, precision="highest"),
        [floats(3, 4096, 8)],
        "reduce",
    ),
    "rows on warps": (jax.nn.softmax, [floats(300, 100)], "x warp"),
    "rows on blocks": (jax.nn.softmax, [floats(20, 4100)], "x block"),
    "rows and columns": (lambda x: (x.sum(0), x.max(1), x * 2), [whole(1024, 256)], "reduce"),
    "a prime number of columns": (lambda x: x.sum(0), [whole(9, 4099)], "[4099] [9]"),
    "split sum": (lambda x: x.sum(), [whole(70001)], "[18] [4096]"),
    "split argmax": (lambda x: (x.argmax(), x.reshape(-1, 35).argmin(0)), [whole(70000, limit=9)], "reduce"),
    "a vector times a matrix": (
        lambda x, w: (x[:, None] * w).sum(0) + 1,
        [whole(700), whole(700, 528)],
        "[528] [700]",
    ),
    "stencil": (lambda x: x.at[1:-1, 1:-1].set(x[2:, 1:-1] - x[1:-1, :-2]), [whole(66, 68)], "map [66,68]"),
    "odd count": (
        lambda x, y: (jnp.cos(x) + y, jnp.cos(x) * 2),
        [floats(301, 67), floats(67)],
        "20167 x thread",
    ),
    "tiled transpose": (lambda x: x.transpose(0, 2, 1) + 1, [whole(3, 100, 77)], "x thread"),
    "narrow transpose": (lambda x: x.transpose(0, 2, 1) + 1, [whole(2, 3001, 5)], "x thread"),
    "pieces of odd rows": (lambda x: jnp.concatenate([x, x * 2], 1), [whole(6309, 5)], "map [6309,5]"),
    "pieces": (
        lambda x: jnp.concatenate([x * k for k in range(7)], 1)[:, ::-1],
        [whole(30, 9)],
        "map [30,9]",
    ),
    "segments": (
        lambda x, ids: jax.ops.segment_sum(x.astype(float), ids - 2, 40),
        [whole(3000, 64), whole(3000, limit=45)],
        "segments",
    ),
    "narrow segments": (
        lambda x, ids: jnp.zeros(9).at[ids].add(x),
        [whole(3001), whole(3001, limit=3)],
        "segments",
    ),
    "segments applied in turn": (
        lambda ids: jnp.ones(9, int).at[ids].apply(lambda x: 3 * x + 1),
        [whole(301, limit=7)],
        "segments",
    ),
    "cholesky on a thread": (jnp.linalg.cholesky, [definite(9, 5)], "cholesky"),
    "cholesky on half a warp": (jnp.linalg.cholesky, [definite(5, 13, np.complex64)], "cholesky"),
    "cholesky of two rows a lane": (jnp.linalg.cholesky, [definite(9, 51)], "cholesky"),
    "lu on a thread": (lu_factor, [floats(9, 4, 4)], "lu"),
    "lu on lanes": (lu_factor, [floats(9, 21, 19)], "lu"),
    "solve": (
        lambda a, b: solve_triangular(a, b, trans="C"),
        [definite(9, 11, np.complex64), floats(9, 11, 3).astype(np.complex64)],
        "solve",
    ),
}

LOOPS = {
    "a thread": (collatz, [np.int32(27)], "1 x thread"),
    "a thread for each lane": (jax.vmap(collatz), [whole(700)], "700 x thread"),
    "a warp": (mix, [whole(30), np.int32(9)], "1 x warp"),
    "a block": (mix, [whole(700), np.int32(9)], "1 x block"),
    "a block for each row": (recurrent, [floats(64, 64) / 8, floats(5, 4, 64)], "4 x block"),
    "a cluster": (mix, [whole(1 << 15), np.int32(3)], "1 x cluster"),
    "a cluster that keeps order": (running_argmax, [whole(20001, limit=50)], "1 x cluster"),
    "yields of a thread": (mix, [whole(2), np.int32(900)], "1 x thread"),
    "yields of a warp": (mix, [whole(2, 30), np.int32(90)], "2 x warp"),
    "yields inside a branch": (nested, [whole(40), np.int32(20)], "1 x "),
    "yields inside a loop thunk": (
        around_a_library_call,
        [whole(2), np.int32(300), floats(16).astype(np.complex64)],
        "is a library call",
    ),
}

CASES = STRAIGHT | LOOPS


@pytest.mark.parametrize("name", CASES)
def test_results_agree(program, platform, name):
    function, arguments, words = CASES[name]
    program(function, *arguments).check_case(platform, words)


def test_a_long_loop_yields_and_resumes(program, platform):
    if platform == "shim":
        pytest.skip("the shim's time slice is so short that all its loops yield")
    program(nested, whole(40), np.int32(200000)).check(platform)


def test_a_split_sum_adds_its_initial_value_once(program, platform):
    x = whole(70000)
    program(lambda x: lax.reduce(x, 7, lax.add, [0]), x).check(platform, [np.int32(x.sum() + 7)])


def test_a_backward_stride_sees_the_stores_of_the_turn_before(program, platform):
    """NVRTC 13.0 moves those stores out of the loop, if it is shown the negative factor in the address."""

    def step(_, state):
        x, start = state
        by_data = x[15 - 3 * (start % 3)]
        by_layout = lax.dynamic_update_slice(jnp.zeros(8, int), x[::3][:4], [start]).sum()
        return (by_data + by_layout + jnp.arange(16)) % 101, start

    made = program(lambda *state: lax.fori_loop(0, 5, step, state), whole(16), np.int32(2))
    made.check(platform, options=["--disable-passes", "warp-teams,block-teams"])


def test_a_doubled_value_overflows_before_it_is_added_to(program, platform):
    x = np.tile(np.float32([-3e38, 1, -0.0, 2]), 64)
    made = program(lambda x, y: (jnp.isinf(x + x + y), jnp.signbit(x + x)), x, -x)
    made.check(platform, [np.tile([True, False, False, False], 64), np.tile([True, False, True, False], 64)])


def test_a_long_chain_of_nested_branches_compiles(program):
    def step(turn, x):
        for link in range(40):
            x = lax.cond(
                turn > link, lambda x: lax.cond(x[0] > 9, jnp.negative, lambda x: x, x), lambda x: x, x
            )
        return x + turn

    program(lambda x: lax.fori_loop(0, 50, step, x), whole(5)).check("cpu")


def test_donating_a_common_scalar_keeps_the_teams_apart(program, platform):
    def loop(x, count):
        return lax.fori_loop(0, 50, lambda _, state: (state[0] * 3 + state[1], state[1] + 1), (x, count))

    made = program(loop, whole(4096, 16), np.int32(3), donate_argnums=(0, 1))
    options = ["--disable-passes", "cluster-teams,grid-teams"]
    made.check(platform, options=options)
    if platform == "shim":
        assert int(re.search(r"one kernel, (\d+) x", made.plan(platform, options))[1]) > 1


def test_blocks_of_one_warp_read_their_pooled_totals_before_the_next_turn_writes(program, platform):
    def step(turn, x):
        return jnp.full(64, (jnp.concatenate([x, jnp.arange(32)]).sum() + turn) % 13)

    made = program(lambda x: lax.fori_loop(0, 4, step, x), whole(64))
    made.check(platform, options=["--disable-passes", "thread-teams,warp-teams,block-teams,grid-teams"])


@pytest.mark.parametrize(("side", "dtype"), [(1, "float32"), (2, "float64"), (3, "float32"), (4, "float64")])
def test_tiny_eigh_decomposes_hard_matrices(program, platform, side, dtype):
    random = np.random.default_rng(side)
    limits = np.finfo(dtype)
    spectra = random.choice([0, 1, 1 + 1e-5, 1 + 1e-11, -1, 1e-9, 0.3], (600, side))
    spectra[::2] = random.standard_normal((300, side))
    bases = np.linalg.qr(random.standard_normal((600, side, side)))[0]
    bases[::7] = np.eye(side)
    scales = random.choice([1, limits.max / 16, limits.tiny / limits.eps], (600, 1))
    matrices = (bases * (spectra * scales)[:, None] @ bases.mT).astype(dtype)
    given = np.where(np.tri(side, dtype=bool), matrices, np.nan)
    given[5, 0, 0] = np.inf
    with jax.enable_x64():
        made = program(lambda x: lax.linalg.eigh(x, symmetrize_input=False), given)
    made.troupe("run", "--platform", platform, "--inputs", "inputs.npz", "--outputs", "outputs.npz")
    vectors, values = np.load(made.folder / "outputs.npz").values()
    assert np.isnan(values[5]).all()
    others = np.arange(600) != 5
    vectors, values = vectors[others], (values / scales)[others]
    errors = [
        values - np.sort(spectra)[others],
        vectors.mT @ vectors - np.eye(side),
        vectors * values[:, None] @ vectors.mT - (matrices / scales[..., None])[others],
    ]
    assert max(np.abs(error).max() for error in errors) < 50 * limits.eps
    assert ("library" in made.plan(platform)) == (platform == "cpu")

"""Attention as programs spell it, with its gradient, against JAX's CPU backend.

Arguments and results are f32, and the work between is in a narrow float.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

BF16 = jnp.bfloat16


def floats(*shape, seed=0):
    return np.random.default_rng((seed, *shape)).standard_normal(shape, np.float32)


def factors(platform, queries=24, keys=24, heads=4, key_heads=None, width=8, value_width=None):
    """Queries, keys, values and the result's gradient. A card fuses only large batches."""
    if platform == "cuda":
        queries, keys = 8 * queries + queries % 8, 8 * keys + keys % 8
    batch = math.ceil(2**20 / (queries * keys * heads)) if platform == "cuda" else 2
    key_heads, value_width = key_heads or heads, value_width or width
    return [
        floats(batch, queries, heads, width, seed=1),
        floats(batch, keys, key_heads, width, seed=2),
        floats(batch, keys, key_heads, value_width, seed=3),
        floats(batch, queries, heads, value_width, seed=4),
    ]


def with_gradient(attend, dtype=BF16):
    def function(q, k, v, gradient, *others):
        narrow = [x.astype(dtype) for x in (q, k, v)]
        result, pull_back = jax.vjp(lambda *factors: attend(*factors, *others), *narrow)
        return [x.astype(jnp.float32) for x in (result, *pull_back(gradient.astype(result.dtype)))]

    return function


def plain(change=lambda scores: scores, softmax=jax.nn.softmax):
    def attend(q, k, v, *others):
        scores = jnp.einsum("bqhd,bkhd->bhqk", q, k, preferred_element_type=jnp.float32)
        weights = softmax(change(scores * q.shape[-1] ** -0.5, *others))
        return jnp.einsum("bhqk,bkhd->bqhd", weights.astype(q.dtype), v)

    return attend


def diagonals(scores):
    return jnp.arange(scores.shape[-1]) - jnp.arange(scores.shape[-2])[:, None]


def causal(scores):
    return jnp.where(diagonals(scores) <= 0, scores, -1e30)


def all_narrow(q, k, v):
    """As Flax has it."""
    positions = jnp.arange(q.shape[1])
    mask = (positions[:, None] >= positions).astype(jnp.float32)
    scores = jnp.einsum("...qhd,...khd->...hqk", q / jnp.sqrt(q.shape[-1]).astype(q.dtype), k)
    weights = jax.nn.softmax(jnp.where(mask, scores, jnp.finfo(q.dtype).min))
    return jnp.einsum("...hqk,...khd->...qhd", weights, v)


def by_matmuls(q, k, v):
    q, k, v = (x.swapaxes(1, 2) for x in (q, k, v))
    scores = q @ k.mT / math.sqrt(q.shape[-1])
    scores = jnp.where(jnp.tril(jnp.ones(scores.shape[-2:])) == 0, -jnp.inf, scores)
    return (jax.nn.softmax(scores.astype(jnp.float32)).astype(q.dtype) @ v).swapaxes(1, 2)


def with_merged_groups(q, k, v):
    batch, length, heads, width = q.shape
    grouped = q.reshape(batch, length, k.shape[2], -1, width)
    scores = jnp.einsum("btkgd,bskd->btkgs", grouped, k).reshape(batch, length, heads, -1)
    weights = jax.nn.softmax(scores.astype(jnp.float32) / 4).astype(q.dtype)
    return jnp.einsum("btkgs,bskd->btkgd", weights.reshape(*grouped.shape[:-1], -1), v).reshape(q.shape)


@jax.custom_jvp
def softmax_with_own_rule(x):
    return jax.nn.softmax(x)


@softmax_with_own_rule.defjvp
def softmax_rule(primals, tangents):
    y = softmax_with_own_rule(*primals)
    return y, y * (tangents[0] - (y * tangents[0]).sum(-1, keepdims=True))


def softmax_by_hand(x):
    exponentials = jnp.exp(x - x.max(-1, keepdims=True))
    return exponentials / exponentials.sum(-1, keepdims=True)


def standard(**options):
    return lambda q, k, v: jax.nn.dot_product_attention(q, k, v, **options)


def check(program, platform, function, arguments, words, calls=2):
    compiled = program(function, *arguments)
    lines = {line.strip() for line in compiled.plan(platform).splitlines() if " attention of " in line}
    assert len(lines) == calls
    for line in lines:
        assert {word for word in ("in a band", "masked", "with a bias") if word in line} == set(words)
    compiled.check(platform, tolerance=2e-2)


BAND = ["in a band"]
SPELLINGS = {
    "no mask, odd lengths": (plain(), [], {"queries": 19, "keys": 21, "value_width": 16}),
    "causal": (plain(causal), BAND, {}),
    "causal, after a prefix": (
        plain(lambda s: jnp.where(diagonals(s) > s.shape[-1] - s.shape[-2], -jnp.inf, s)),
        BAND,
        {"queries": 17},
    ),
    "causal, by a constant": (
        plain(lambda s: jnp.where(np.tri(*s.shape[-2:], dtype=bool), s, -1e9)),
        BAND,
        {},
    ),
    "causal, by a bias": (plain(lambda s: s + jnp.where(diagonals(s) <= 0, 0, -1e9)), BAND, {}),
    "window": (standard(local_window_size=(5, 0), is_causal=True), BAND, {}),
    "two-sided window": (standard(local_window_size=(5, 3)), ["masked"], {}),
    "shared heads": (standard(is_causal=True), BAND, {"key_heads": 2}),
    "one head of keys": (standard(), [], {"key_heads": 1}),
    "all narrow": (all_narrow, BAND, {}),
    "matmuls": (by_matmuls, BAND, {}),
    "merged groups": (with_merged_groups, [], {"key_heads": 2}),
    "by hand": (plain(lambda s: s - 1e10 * (1 - jnp.tri(s.shape[-1])), softmax_by_hand), BAND, {}),
    "custom derivative": (plain(causal, softmax_with_own_rule), BAND, {}),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_spelling(program, gpu, name):
    attend, words, sizes = SPELLINGS[name]
    check(program, gpu, with_gradient(attend), factors(gpu, **sizes), words)


def test_f16_slices_of_one_array_in_a_loop(program, gpu):
    def function(q, k, v, _):
        def step(joined, _):
            result = plain(causal)(*jnp.split(joined, 3, axis=-1))
            return joined + jnp.tile(result, 3) / 2, None

        joined = jnp.concatenate([q, k, v], axis=-1).astype(jnp.float16)
        return [jax.lax.scan(step, joined, length=3)[0].astype(jnp.float32)]

    check(program, gpu, function, factors(gpu), BAND, calls=1)


def masks_with_empty_rows(arguments):
    batch, queries, keys = *arguments[0].shape[:2], arguments[1].shape[1]
    mask = floats(batch, 1, queries, keys) > 0
    mask[0, :, 3] = False
    return mask


@pytest.mark.parametrize("filling", [-1e9, float(np.finfo(np.float32).min)])
def test_a_row_that_sees_nothing_takes_the_mean(program, gpu, filling):
    arguments = factors(gpu, keys=21)
    attend = plain(lambda scores, mask: jnp.where(mask, scores, filling))
    check(program, gpu, with_gradient(attend), [*arguments, masks_with_empty_rows(arguments)], ["masked"])


def test_a_row_of_minus_infinity_is_nan(program, gpu):
    arguments = factors(gpu)
    attend = with_gradient(plain(lambda scores, mask: jnp.where(mask, scores, -jnp.inf)))

    def function(*arguments):
        result, of_queries, _, of_values = attend(*arguments)
        return result, of_queries, of_values

    check(program, gpu, function, [*arguments, masks_with_empty_rows(arguments)], ["masked"])


def test_a_huge_bias_absorbs_the_products(program, gpu):
    arguments = factors(gpu, keys=21)
    bias = np.where(masks_with_empty_rows(arguments), floats(1), np.finfo(np.float32).min)
    check(program, gpu, with_gradient(plain(jnp.add)), [*arguments, bias], ["with a bias"])


def test_a_bias_with_a_mask_of_keys(program, gpu):
    q, k, *_ = arguments = factors(gpu, key_heads=2)
    bias = floats(1, q.shape[2], 1, k.shape[1])
    mask = floats(len(q), 1, 1, k.shape[1]) > 0
    mask[1] = False
    function = with_gradient(jax.nn.dot_product_attention)
    check(program, gpu, function, [*arguments, bias, mask], ["masked", "with a bias"])


def test_very_low_scores_at_an_odd_length(program, gpu):
    q, k, v, gradient = factors(gpu, keys=21)
    q[..., 0], k[..., 0] = -256, 2
    check(program, gpu, lambda *x: with_gradient(plain())(*x)[::3], [q, k, v, gradient], [])
    check(program, gpu, lambda *x: [jnp.isfinite(with_gradient(plain())(*x)[1])], [q, k, v, gradient], [])


def test_nan_spreads_as_in_the_plain_products(program, gpu):
    q, k, v, gradient = arguments = factors(gpu)
    q[0, 2, 0, 1] = k[0, -2, 1, 1] = v[0, -2, 2, 1] = gradient[0, 2, 3, 1] = np.nan

    def function(*arguments):
        """A card's NaN also reaches the gradients of hidden keys that lie near a row's visible ones."""
        result, of_queries, of_keys, of_values = with_gradient(plain(causal))(*arguments)
        return result, of_queries, of_keys[:, :, :3, 1], of_keys[1:], of_values

    check(program, gpu, function, arguments, BAND)
    v[1, -2, 0, 3] = np.inf
    check(program, gpu, lambda *x: with_gradient(plain(causal))(*x)[:1], arguments, BAND, calls=1)


def test_a_mask_hides_a_key_that_is_nan(program, gpu):
    q, k, v, gradient = factors(gpu)
    mask = np.arange(k.shape[1]) != 5
    k[:, 5] = np.nan
    attend = plain(lambda scores, mask: jnp.where(mask, scores, -1e30))
    check(program, gpu, with_gradient(attend), [q, k, v, gradient, mask], ["masked"])


def wide_weights(q, k, v):
    scores = jnp.einsum("bqhd,bkhd->bhqk", q, k, preferred_element_type=jnp.float32)
    return jnp.einsum("bhqk,bkhd->bqhd", jax.nn.softmax(scores), v)


def with_bias_gradient(q, k, v, gradient):
    attend = with_gradient(plain(jnp.add))
    return [jax.grad(lambda bias: attend(q, k, v, gradient, bias)[0].sum())(q[0, :, 0, 0])]


UNFUSED = {
    "f32": with_gradient(plain(causal), jnp.float32),
    "weights in f32": with_gradient(wide_weights),
    "a filling that does not hide": with_gradient(plain(lambda s: jnp.where(diagonals(s) <= 0, s, -3.0))),
    "a softmax over the queries": with_gradient(plain(softmax=lambda s: jax.nn.softmax(s, axis=-2))),
    "scaled weights": with_gradient(plain(softmax=lambda s: jax.nn.softmax(s) * 2)),
    "a wrong derivative": with_gradient(
        plain(
            softmax=lambda s: (
                (e := jnp.exp(s - jax.lax.stop_gradient(s.max(-1, keepdims=True))))
                / jax.lax.stop_gradient(e.sum(-1, keepdims=True))
            )
        )
    ),
    "the gradient of a bias": with_bias_gradient,
}


@pytest.mark.parametrize("name", UNFUSED)
def test_left_alone(program, name):
    assert " attention of " not in program(UNFUSED[name], *factors("shim")).plan("shim")

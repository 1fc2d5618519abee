"""Models of other architectures than those in `models`: U-Net, experts, graphs and state spaces."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .core import Program, PyTree, Size, workload
from .inputs import integers, normal, weight
from .layers import cross_entropy, layer_norm


def _rms_norm(x: Array) -> Array:
    wide = x.astype(jnp.float32)
    return (wide * lax.rsqrt(jnp.mean(wide**2, -1, keepdims=True) + 1e-6)).astype(x.dtype)


def _group_norm(x: Array, groups: int = 8) -> Array:
    wide = x.astype(jnp.float32).reshape(*x.shape[:-1], groups, -1)
    centred = wide - wide.mean((1, 2, 4), keepdims=True)
    unit = centred * lax.rsqrt(jnp.mean(centred**2, (1, 2, 4), keepdims=True) + 1e-5)
    return unit.reshape(x.shape).astype(x.dtype)


def _convolve(x: Array, kernel: Array, stride: int = 1) -> Array:
    layout = ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(x, kernel, (stride, stride), "SAME", dimension_numbers=layout)


@workload(rtol=5e-2)
def unet_denoise(size: Size, seed: int) -> Program:
    """One denoising step of a diffusion model in bf16: residual blocks at three scales."""
    batch, side, widths = {"small": (2, 8, (8, 16)), "full": (16, 64, (128, 256, 512))}[size]
    rng = np.random.default_rng(seed)

    def residual(x: Array, block: PyTree, time: Array) -> Array:
        first, second, from_time, shortcut = block
        hidden = _convolve(jax.nn.silu(_group_norm(x)), first) + (time @ from_time)[:, None, None]
        return x @ shortcut + _convolve(jax.nn.silu(_group_norm(hidden)), second)

    def fn(params: PyTree, images: Array, time: Array) -> Array:
        x, skips = _convolve(images, params["enter"]), []
        for block, shrink in params["down"]:
            skips.append(residual(x, block, time))
            x = _convolve(skips[-1], shrink, stride=2)
        x = residual(x, params["middle"], time)
        for block in params["up"]:
            x = jnp.concatenate([x.repeat(2, axis=1).repeat(2, axis=2), skips.pop()], axis=-1)
            x = residual(x, block, time)
        return _convolve(jax.nn.silu(_group_norm(x)), params["leave"])

    def make_block(inputs: int, outputs: int) -> PyTree:
        kernels = weight(rng, 3, 3, inputs, outputs), weight(rng, 3, 3, outputs, outputs)
        return *kernels, weight(rng, widths[0], outputs), weight(rng, inputs, outputs)

    scales = list(itertools.pairwise(widths))
    params = {
        "enter": weight(rng, 3, 3, 4, widths[0]),
        "down": [(make_block(fine, fine), weight(rng, 3, 3, fine, coarse)) for fine, coarse in scales],
        "middle": make_block(widths[-1], widths[-1]),
        "up": [make_block(coarse + fine, fine) for fine, coarse in reversed(scales)],
        "leave": weight(rng, 3, 3, widths[0], 4),
    }
    arguments = (params, normal(rng, batch, side, side, 4), normal(rng, batch, widths[0]))
    return fn, jax.tree.map(lambda array: array.astype(jnp.bfloat16), arguments)


@workload(rtol=5e-2)
def experts_gradient(size: Size, seed: int) -> Program:
    """Mixture-of-experts layers: each token goes to two gated networks, as far as they have room.

    Routing reads the input in f32, so that rounding cannot send a token elsewhere.
    """
    tokens, width, experts, layers = {"small": (32, 16, 4, 2), "full": (8192, 512, 16, 4)}[size]
    capacity = 5 * tokens // (2 * experts)
    rng = np.random.default_rng(seed)

    def mix(x: Array, routed: Array, layer: PyTree) -> Array:
        gate, up, down = (layer[name].astype(jnp.bfloat16) for name in ("gate", "up", "down"))
        scores = jax.nn.softmax(jnp.dot(routed, layer["router"], precision="highest"))
        shares, chosen = lax.top_k(scores, 2)
        queue = jnp.cumsum(jax.nn.one_hot(chosen.ravel(), experts, dtype=jnp.int32), axis=0) - 1
        places = jnp.take_along_axis(queue, chosen.reshape(-1, 1), axis=1).reshape(chosen.shape)
        inboxes = jnp.zeros((experts, capacity, width), x.dtype)
        inboxes = inboxes.at[chosen, places].add(_rms_norm(x)[:, None], mode="drop")
        outboxes = (jax.nn.silu(inboxes @ gate) * (inboxes @ up)) @ down
        answers = outboxes.at[chosen, places].get(mode="fill", fill_value=0)
        return x + (answers * shares[..., None]).sum(1).astype(x.dtype)

    def loss(params: PyTree, inputs: Array, targets: Array) -> Array:
        x = inputs.astype(jnp.bfloat16)
        for layer in params:
            x = mix(x, inputs, layer)
        return jnp.mean((x - targets) ** 2)

    def make_experts(inputs: int, outputs: int) -> np.ndarray:
        return weight(rng, experts, inputs, outputs, gain=experts**0.5)

    params = [
        {
            "router": weight(rng, width, experts),
            "gate": make_experts(width, 2 * width),
            "up": make_experts(width, 2 * width),
            "down": make_experts(2 * width, width),
        }
        for _ in range(layers)
    ]
    return jax.value_and_grad(loss), (params, normal(rng, tokens, width), normal(rng, tokens, width))


@workload(rtol=2e-2)
def graph_gradient(size: Size, seed: int) -> Program:
    """A message-passing network that classifies the nodes of a random graph."""
    nodes, edges, width, layers = {"small": (20, 90, 8, 2), "full": (20_000, 200_000, 128, 4)}[size]
    rng = np.random.default_rng(seed)

    def loss(params: PyTree, x: Array, senders: Array, receivers: Array, labels: Array) -> Array:
        degrees = jax.ops.segment_sum(jnp.ones((edges, 1)), receivers, nodes)
        for on_edges, on_nodes, norm in params["layers"]:
            messages = jax.nn.silu(jnp.concatenate([x[senders], x[receivers]], axis=1) @ on_edges)
            heard = jax.ops.segment_sum(messages, receivers, nodes) / jnp.maximum(degrees, 1)
            x = layer_norm(x + jax.nn.silu(jnp.concatenate([x, heard], axis=1) @ on_nodes), *norm)
        return cross_entropy(x @ params["head"], labels)

    def make_layer() -> PyTree:
        norm = 1 + normal(rng, width, std=0.1), normal(rng, width, std=0.1)
        return weight(rng, 2 * width, width), weight(rng, 2 * width, width), norm

    params = {"layers": [make_layer() for _ in range(layers)], "head": weight(rng, width, 10)}
    graph = normal(rng, nodes, width), integers(rng, nodes, edges), integers(rng, nodes, edges)
    return jax.value_and_grad(loss), (params, *graph, integers(rng, 10, nodes))


@workload(rtol=2e-2)
def state_space_gradient(size: Size, seed: int) -> Program:
    """Gated linear recurrences by associative scan, each after a short causal convolution."""
    batch, length, width, layers = {"small": (2, 16, 8, 2), "full": (8, 1024, 512, 3)}[size]
    taps = 4
    rng = np.random.default_rng(seed)

    def chain(earlier: PyTree, later: PyTree) -> PyTree:
        return earlier[0] * later[0], earlier[1] * later[0] + later[1]

    def loss(params: PyTree, x: Array, targets: Array) -> Array:
        layout = ("NWC", "WIO", "NWC")
        for enter, kernel, forget, leave in params:
            signal, gate = jnp.split(_rms_norm(x) @ enter, 2, axis=-1)
            signal = lax.conv_general_dilated(
                signal, kernel, (1,), [(taps - 1, 0)], dimension_numbers=layout, feature_group_count=width
            )
            decay = jnp.exp(-jax.nn.softplus(signal @ forget))
            _, state = lax.associative_scan(chain, (decay, (1 - decay) * signal), axis=1)
            x += (state * jax.nn.gelu(gate)) @ leave
        return jnp.mean((x - targets) ** 2)

    shapes = (width, 2 * width), (taps, 1, width), (width, width), (width, width)
    params = [[weight(rng, *shape) for shape in shapes] for _ in range(layers)]
    data = normal(rng, batch, length, width), normal(rng, batch, length, width)
    return jax.value_and_grad(loss), (params, *data)

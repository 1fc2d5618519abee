"""Fits a line by gradient descent. It is plain JAX: run it with JAX_PLATFORMS=troupe,cpu."""

import jax
import jax.numpy as jnp


def loss(line: jax.Array, x: jax.Array, y: jax.Array) -> jax.Array:
    return jnp.mean((line[0] * x + line[1] - y) ** 2)


@jax.jit
def fit(x: jax.Array, y: jax.Array) -> jax.Array:
    def step(_: jax.Array, line: jax.Array) -> jax.Array:
        gradient: jax.Array = jax.grad(loss)(line, x, y)
        return line - 0.1 * gradient

    fitted: jax.Array = jax.lax.fori_loop(0, 1000, step, jnp.zeros(2))
    return fitted


def main() -> None:
    x = jnp.linspace(-1, 1, 100)
    slope, offset = fit(x, 3 * x + 2).tolist()
    print(f"y = {slope:.2f} x + {offset:.2f}, on {jax.default_backend()}")


if __name__ == "__main__":
    main()

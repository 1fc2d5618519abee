import re

import jax.numpy as jnp
import numpy as np
from jax import lax

COUNT = 1 << 19


def temporary_bytes(program, platform):
    return int(re.search(r"^temporary: (\d+) bytes", program.plan(platform), re.MULTILINE)[1])


def signal():
    return np.random.default_rng(0).standard_normal(COUNT).astype(np.complex64)


def transform_thrice(x):
    return jnp.fft.fft(jnp.fft.fft(jnp.fft.fft(x)))


def test_a_temporary_lodges_in_a_result_that_is_written_later(program, platform):
    subject = program(transform_thrice, signal())
    assert temporary_bytes(subject, platform) == signal().nbytes
    subject.check(platform)


def test_nothing_lodges_in_a_donated_result(program, platform):
    subject = program(lambda x, y: y + transform_thrice(x), signal(), signal(), donate_argnums=1)
    assert temporary_bytes(subject, platform) == 2 * signal().nbytes
    subject.check(platform)


def test_nothing_of_a_loop_lodges_in_a_result_that_one_of_its_turns_writes(program, platform):
    def function(x, turns):
        def turn(number, state):
            moved = transform_thrice(state[0]) / COUNT**1.5
            return moved, lax.cond(number == 1, lambda: moved, lambda: state[1])

        return lax.fori_loop(0, turns, turn, (x, x))[1]

    program(function, signal(), np.int32(3)).check(platform)

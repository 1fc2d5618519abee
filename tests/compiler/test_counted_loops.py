"""What is made of knowing how often a loop turns."""

import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

ROWS, COLUMNS = 7, 300


def rows():
    return np.arange(ROWS * COLUMNS, dtype=np.int32).reshape(ROWS, COLUMNS)


def write_rows(turns, row_of, read_back=False):
    def function(x):
        def turn(number, stack):
            row = x[number] + (stack[-1] if read_back else 0)
            return lax.dynamic_update_index_in_dim(stack, row, row_of(number), 0)

        return lax.fori_loop(0, turns, turn, jnp.full_like(x, 5))

    return function


@pytest.mark.parametrize(
    ("function", "is_filled"),
    [
        (lambda x: lax.scan(lambda total, row: (total + row, total), x[0], x)[1], False),
        (lambda x: lax.scan(lambda total, row: (total + row, total), x[0], x, reverse=True)[1], False),
        (write_rows(ROWS - 1, lambda number: number), True),
        (write_rows(ROWS, lambda number: number + 1), True),
        (write_rows(ROWS, lambda number: number // 2), True),
        (write_rows(ROWS, lambda number: number, read_back=True), True),
    ],
    ids=["a scan", "a reversed scan", "a row short", "shifted rows", "some rows twice", "a row read back"],
)
def test_a_stack_is_filled_only_if_that_can_show(program, platform, function, is_filled):
    made = program(function, rows())
    made.check(platform)
    assert (f"map [{ROWS},{COLUMNS}] ->" in made.plan(platform)) == is_filled


@pytest.mark.parametrize(("turns", "loops"), [(5, 0), (97, 1), (128, 1)])
def test_an_unrolled_loop_does_each_turn_once(program, platform, turns, loops):
    def function(signal, count):
        def turn(number, state):
            return jnp.fft.fft(state[0]) / 4, state[1] * 3 + number

        return lax.fori_loop(0, turns, turn, (signal, count))

    made = program(function, np.arange(16, dtype=np.complex64), np.int32(1))
    made.check(platform)
    thunks = made.plan("shim").partition("== Buffers")[2]
    assert thunks.count("\n  while") == loops
    assert thunks.count("library") >= 5

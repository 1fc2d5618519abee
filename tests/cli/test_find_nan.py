"""--find-nan."""

import inspect

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from .debugging import COMPILED_PLATFORMS, FORMATS, PLATFORMS, save_program

VALUES = np.float32([3, 2, 0.5])


def fused(x):
    safe = jnp.log(x) + 1
    return jnp.tanh(jnp.sqrt(x - 1) * safe).sum()  # sqrt


def in_a_late_turn(x):
    def turn(step, state):
        return state + lax.cond(step % 2 == 0, lambda: jnp.sqrt(x), lambda: jnp.log(40.0 - step * x))  # log

    return lax.fori_loop(0, 50, turn, x)


def carried_to_an_earlier_op(x):
    def turn(_, state):
        grown = jnp.exp(state)
        return grown - grown * 0.5  # sub

    return lax.fori_loop(0, 9, turn, x + 100)


def after_a_discarded_one(x):
    kept = jnp.where(x > 1, jnp.log(x - 1), 0)
    return kept / (x - 0.5)  # div


def in_a_product(x):
    return (x * jnp.inf) @ (x - 1)  # dot_general


def behind_an_integer(x):
    return jnp.argmax(jnp.log(1 - x))  # log


def in_an_endless_loop(x):
    def turn(state):
        return jnp.sqrt(state - 1)  # sqrt

    return lax.while_loop(lambda state: ~(state > 9), turn, x[0])


def from_a_failed_factorisation(x):
    return jnp.linalg.cholesky(jnp.diag(x - 1))  # jit(cholesky)/cholesky


def culprit_of(function):
    lines, first = inspect.getsourcelines(function)
    (number,) = (number for number, line in enumerate(lines) if "  # " in line)
    return f"{lines[number].split('  # ')[1].strip()} at {__file__}:{first + number}: "


@pytest.mark.parametrize("platform", PLATFORMS)
@pytest.mark.parametrize(
    "function",
    [
        fused,
        in_a_late_turn,
        carried_to_an_earlier_op,
        after_a_discarded_one,
        in_a_product,
        behind_an_integer,
        in_an_endless_loop,
        from_a_failed_factorisation,
    ],
)
def test_the_op_that_made_the_nan_is_named(shell, function, platform):
    message = shell.fails("run", *save_program(function, VALUES), "--find-nan", "--platform", platform)
    assert culprit_of(function) in message
    assert message.endswith(" made a NaN\n")


@pytest.mark.parametrize("form", FORMATS)
def test_the_variable_works_for_each_format(shell, form):
    shell.settings["TROUPE_FIND_NAN"] = "1"
    message = shell.fails("run", *save_program(fused, VALUES, form=form))
    assert f"{culprit_of(fused)}sqrt made a NaN" in message
    shell.settings["TROUPE_FIND_NAN"] = "yes"
    assert "not 0 or 1" in shell.fails("run", "program")


@pytest.mark.parametrize("platform", COMPILED_PLATFORMS[:1])
def test_nans_that_are_given_or_discarded_leave_the_results_alone(shell, platform):
    def harmless(x):
        sums = lax.scan(lambda total, row: (total + row, total), 0.0, x)[1]
        return x + 1, sums, jnp.where(x > 1, jnp.log(x - 1), 0), jax.nn.softmax(x[:3]), jnp.full(2, jnp.nan)

    program = save_program(harmless, np.append(VALUES, np.float32([np.nan, 1])))
    plain = shell.succeeds("run", *program, "--platform", platform)
    assert "nan" in plain
    assert shell.succeeds("run", *program, "--platform", platform, "--find-nan") == plain


def test_a_given_nan_does_not_hide_a_new_one(shell):
    message = shell.fails("run", *save_program(fused, np.float32([np.nan, 0.5])), "--find-nan")
    assert culprit_of(fused) in message

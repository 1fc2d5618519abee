"""TROUPE_TRACE and TROUPE_FIND_NAN."""

import json

LOSS = """
    import jax, jax.numpy as jnp, numpy as np

    @jax.jit
    def loss(x):
        with jax.named_scope("head"):
            return jax.lax.fori_loop(0, 3, lambda _, y: jnp.sqrt(y - 1), x).sum()

    print(loss(np.full(4, 99, np.float32)))
    try:
        print(loss(np.full(4, 3, np.float32)))
    except jax.errors.JaxRuntimeError as error:
        print(error)
"""


def test_a_process_leaves_a_trace(python, tmp_path):
    python(LOSS, TROUPE_TRACE=str(tmp_path / "trace.json"))
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [event["name"] for event in events if event["ph"] == "b"].count("jit_loss") == 2
    assert any("jit(loss)/head/" in event["name"] for event in events if event.get("cat") == "kernel")


def test_a_nan_is_named_even_if_the_program_was_cached_without_the_setting(python, tmp_path):
    cache = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    total, nan = python(LOSS, **cache).stdout.splitlines()
    assert nan == "nan"
    for _ in range(2):
        same_total, message = python(LOSS, TROUPE_FIND_NAN="1", **cache).stdout.splitlines()
        assert same_total == total
        assert message.endswith("sqrt at <string>:7: sqrt made a NaN")

"""infeed and outfeed inside jit, with put and get on the host."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import io_callback
from numpy.testing import assert_array_equal

from jax_plugins import troupe


@pytest.fixture(autouse=True)
def fresh_feeds():
    yield
    troupe.reset_feeds()


@jax.jit
def running_sum(start):
    def step(total):
        item = troupe.infeed({"values": start, "scale": jnp.float32(0), "nothing": jnp.zeros((0, 2))})
        total += item["scale"] * item["values"]
        troupe.outfeed({"total": total, "is_large": total[0] > 4})
        return total

    return jax.lax.while_loop(lambda _: True, step, start)


@pytest.mark.parametrize("size", [3, 5000])
def test_a_loop_answers_each_item_until_the_stream_ends(size):
    done = running_sum(jnp.zeros(size))
    values = np.arange(2 * size, 0, -1, dtype=np.float32)[::2]
    for number in range(1, 5):
        with pytest.raises(ValueError, match=rf"is \(f32\[\]\), but the program takes .*f32\[{size}\]"):
            troupe.put(1.0)
        troupe.put({"values": values, "scale": 0.5, "nothing": np.zeros((0, 2))})
        with pytest.raises(ValueError, match="leaves"):
            troupe.get({"total": 0})
        answer = troupe.get({"total": 0, "is_large": 0})
        assert_array_equal(answer["total"], values * np.float32(number / 2), strict=True)
        assert answer["is_large"] == (size * number > 4)
    with pytest.raises(TimeoutError):
        troupe.get(timeout=0.01)
    troupe.close_infeed()
    with pytest.raises(jax.errors.JaxRuntimeError, match="end of stream"):
        done.block_until_ready()
    troupe.close_outfeed()
    with pytest.raises(EOFError):
        troupe.get()


@pytest.mark.parametrize("dtype", [bool, jnp.int4, jnp.uint8, jnp.bfloat16, jnp.float8_e4m3fn, jnp.complex64])
def test_each_kind_of_element_comes_back(dtype):
    array = np.array([[1, -2, 0]]).astype(dtype)
    troupe.put(array)
    jax.jit(lambda: troupe.outfeed(troupe.infeed(array)))()
    assert troupe.get().tobytes() == array.tobytes()


@pytest.mark.parametrize("size", [2, 300_000])
def test_nested_loops_and_branches_feed_arrays_that_they_go_on_using(size):
    def inner(_, total):
        item = troupe.infeed(total)
        troupe.outfeed((item, item, total))
        return total + item

    def outer(turn, total):
        total = jax.lax.fori_loop(0, 3, inner, total)
        return jax.lax.cond(turn % 2 == 1, lambda: total - troupe.infeed(total), lambda: total)

    result = jax.jit(lambda total: jax.lax.fori_loop(0, 4, outer, total))(jnp.zeros(size, int))
    items = iter(np.random.default_rng(0).integers(1000, size=(14, size), dtype=np.int32))
    total = np.zeros(size, np.int32)
    for turn in range(4):
        for _ in range(3):
            troupe.put(item := next(items))
            assert_array_equal(troupe.get(), (item, item, total))
            total += item
        if turn % 2 == 1:
            troupe.put(item := next(items))
            total -= item
    assert_array_equal(result, total)


def test_feeds_and_callbacks_share_a_loop():
    seen = []

    def double(number):
        seen.append(int(number))
        return 2 * number

    def step(_, total):
        number = troupe.infeed(total)
        troupe.outfeed(io_callback(double, jax.typeof(number), number, ordered=True))
        return total + number

    total = jax.jit(lambda: jax.lax.fori_loop(0, 50, step, jnp.int32(0)))()
    for number in range(50):
        troupe.put(number)
    assert [troupe.get() for _ in range(50)] == list(range(0, 100, 2))
    assert (total, seen) == (sum(range(50)), list(range(50)))


def test_a_wrong_item_that_came_before_its_program_is_refused_with_a_warning():
    troupe.put(np.zeros(7, np.int8))
    troupe.put(np.int32(5))
    jax.jit(lambda: troupe.outfeed(troupe.infeed(0) + 1))()
    with pytest.warns(RuntimeWarning, match=r"is \(s8\[7\]\), but the program takes \(s32\[\]\)"):
        assert troupe.get() == 6


def test_ctrl_c_loses_no_item(python):
    python("""
        import os, signal, threading, time
        import jax, numpy as np, pytest
        from jax_plugins import troupe

        @jax.jit
        def echo():
            step = lambda count: (troupe.outfeed(troupe.infeed(np.zeros(900, np.int32))), count + 1)[1]
            return jax.lax.while_loop(lambda _: True, step, 0)

        def put_and_interrupt(number):
            time.sleep(0.01)
            os.kill(os.getpid(), signal.SIGINT)
            troupe.put(np.full(900, number, np.int32))

        def expect_cancel(run):
            with pytest.raises(jax.errors.JaxRuntimeError, match="interrupted"):
                run.block_until_ready()

        signal.signal(signal.SIGINT, signal.default_int_handler)

        # Both feeds are full.
        run, count = echo(), 0
        try:
            while True:
                troupe.put(np.full(900, count, np.int32), timeout=0.2 if count > 30 else 60)
                count += 1
        except TimeoutError:
            with pytest.raises(KeyboardInterrupt):
                os.kill(os.getpid(), signal.SIGINT)
                time.sleep(60)
        expect_cancel(run)
        run = echo()
        assert [troupe.get()[0] for _ in range(count)] == list(range(count))

        # The signal comes while `get` waits for the item.
        with pytest.raises(KeyboardInterrupt):
            threading.Thread(target=put_and_interrupt, args=(count,)).start()
            troupe.get()
        expect_cancel(run)
        echo()
        assert troupe.get(timeout=60)[0] == count
    """)


def test_each_device_has_its_own_feeds(python):
    script = """
        import jax, numpy as np
        from jax_plugins import troupe

        def running_sum(total):
            def step(_, total):
                total += troupe.infeed(total)
                troupe.outfeed(total)
                return total

            return jax.lax.fori_loop(0, 3, step, total)

        def stream():
            for number in range(1, 4):
                for scale, device in enumerate(jax.devices(), 1):
                    troupe.put(np.int32([number * scale]), device=device)
                print(*(troupe.get(device=device, timeout=60) for device in jax.devices()))

        totals = [jax.jit(running_sum)(jax.device_put(np.int32([0]), device)) for device in jax.devices()]
        stream()
        print(*totals)

        rows = jax.P("rows")
        mesh = jax.sharding.Mesh(np.array(jax.devices()), ("rows",))
        spread = jax.shard_map(running_sum, mesh=mesh, in_specs=rows, out_specs=rows, check_vma=False)
        totals = jax.jit(spread)(np.int32([0, 0]))
        stream()
        print(totals)
    """
    sums = "[1] [2]\n[3] [6]\n[6] [12]\n"
    assert python(script, TROUPE_DEVICE_COUNT="2").stdout == f"{sums}[6] [12]\n{sums}[ 6 12]\n"


def test_a_process_ends_while_a_program_waits(python):
    outcome = python("""
        import jax
        from jax_plugins import troupe

        jax.jit(lambda: troupe.infeed(0) + 1)()
    """)
    assert outcome.stderr == ""


def test_the_kalman_example_does_better_than_its_sensor(python, root):
    lines = python(f"import runpy; runpy.run_path('{root}/examples/kalman.py', run_name='__main__')").stdout
    sensor, estimate = (float(line.split(":")[1]) for line in lines.splitlines()[:2])
    assert estimate < sensor / 3

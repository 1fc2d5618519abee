"""How the plugin behaves as a guest in a process. Each test starts one."""


def test_jax_keeps_its_own_backend_unless_asked(python):
    script = """
        import signal, jax
        print(jax.default_backend() != "troupe", jax.devices("troupe")[0], signal.set_wakeup_fd(-1))
    """
    outcome = python(script, JAX_PLATFORMS=None)
    assert outcome.stdout == "True TroupeDevice(id=0) -1\n"
    assert "troupe" not in outcome.stderr.lower()


def test_a_platform_that_cannot_open_is_an_error(python):
    script = """
        import jax
        try:
            jax.devices()
        except RuntimeError as error:
            print(error)
    """
    assert "abacus" in python(script, TROUPE_PLATFORM="abacus").stdout


def test_ctrl_c_cancels_an_endless_loop_and_the_process_can_end_under_another(python):
    script = """
        import os, signal, threading
        import jax, numpy as np

        signal.signal(signal.SIGINT, signal.default_int_handler)
        halve = jax.jit(lambda x: jax.lax.while_loop(lambda x: x != 1, lambda x: x // 2, x))
        assert halve(8) == 1
        endless = halve(0)
        try:
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                np.asarray(endless)
            except jax.errors.JaxRuntimeError:
                threading.Event().wait()
        except KeyboardInterrupt:
            print("interrupted")
        try:
            endless.block_until_ready()
        except jax.errors.JaxRuntimeError as error:
            print(error)
        print(halve(8))
        halve(0)
    """
    assert python(script).stdout == "interrupted\nCANCELLED: the run was interrupted\n1\n"


def test_threads_that_compile_and_threads_that_wait_do_not_deadlock(python):
    """jaxlib's callbacks can need Python's lock, under which it waits for the device's actor to compile."""
    script = """
        from concurrent.futures import ThreadPoolExecutor
        import jax, jax.numpy as jnp, numpy as np

        def work(number):
            slow = jax.jit(lambda x: jax.lax.fori_loop(0, 200_000, lambda _, x: jnp.cos(x), x))
            compiled = slow.lower(jnp.float32(0)).compile()
            return {float(np.asarray(compiled(jnp.float32(number)))) for _ in range(3)}

        results = set().union(*ThreadPoolExecutor(16).map(work, range(200)))
        print({round(result, 3) for result in results})
    """
    assert python(script).stdout == "{0.739}\n"

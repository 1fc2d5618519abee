"""--trace, --profile and --dot."""

import re
import resource
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from .debugging import COMPILED_PLATFORMS, FORMATS, names_in, read_trace, save_program

MATRIX = np.full((300, 300), 0.01, np.float32)


def model(x):
    def turn(_, state):
        with jax.named_scope("mixer"):
            return state @ x

    with jax.named_scope("head"):
        return jnp.tanh(jax.lax.fori_loop(0, 5, turn, x))


def run_model(shell, *words, form="text", platform=COMPILED_PLATFORMS[0]):
    program = save_program(model, MATRIX, form=form)
    return shell.succeeds(words[0], *program, *words[1:], "--platform", platform)


@pytest.mark.parametrize("platform", COMPILED_PLATFORMS)
def test_a_trace_shows_actors_messages_compilations_copies_and_kernels(shell, platform):
    run_model(shell, "run", "--outputs", "plain.npz", platform=platform)
    run_model(shell, "run", "--outputs", "traced.npz", "--trace", "t.json", platform=platform)
    np.testing.assert_array_equal(shell.load("traced.npz"), shell.load("plain.npz"))
    events = read_trace("t.json")
    tracks = {event["args"]["name"] for event in events if event["name"] == "thread_name"}
    assert {"troupe-device", "troupe-compile", "troupe-loader", "troupe-upload"} <= tracks
    assert {"submit", "compile", "load"} <= set(names_in(events, "message")) & set(names_in(events, "send"))
    assert {"import jit_model", "plan jit_model", "load jit_model"} <= set(names_in(events, "compilation"))
    assert {"upload", "download"} <= set(names_in(events, "copy"))
    assert sum("mixer/dot_general at test_traces.py:" in name for name in names_in(events, "library")) == 5
    assert any("head/tanh" in name for name in names_in(events, "kernel"))
    start, end = (event["ts"] for event in events if event.get("cat") == "run")
    assert all(start <= event["ts"] <= end for event in events if event.get("cat") == "kernel")


def test_a_trace_is_whole_when_it_reaches_its_limit(shell):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    words = ["bench", shell.identity("f32"), "--calls", "200", "--trace", "t.json"]
    status, _, errors = shell.finish(*words, "--platform", "interpreter", preexec_fn=limit_files)
    assert (status, errors) == (1, "troupe: the trace t.json ends early, at its limit of 50000 bytes\n")
    assert len(read_trace("t.json")) > 10


def test_a_trace_that_cannot_be_written_is_refused(shell):
    program = shell.identity()
    assert "the trace no/t.json: No such file" in shell.fails("run", program, "--trace", "no/t.json")
    assert "not a regular file" in shell.fails("run", program, "--trace", "/dev/null")


@pytest.mark.parametrize("form", FORMATS)
def test_a_profile_ranks_thunks_by_their_source_names(shell, form):
    table = run_model(shell, "bench", "--profile", "--calls", "3", form=form).split("thunk\n")[1]
    rows = [line.split(maxsplit=5) for line in table.splitlines()]
    times = [float(row[1]) for row in rows]
    assert times == sorted(times, reverse=True)
    assert sum(float(row[0].rstrip("%")) for row in rows) == pytest.approx(100, abs=1)
    (product,) = (row for row in rows if "[library product" in row[5])
    assert product[2] == "5"
    assert "mixer/dot_general at test_traces.py:" in product[5]


def test_the_interpreter_is_one_thunk(shell):
    assert "main [interpret]" in shell.succeeds(
        "bench", shell.identity("f32"), "--profile", "--calls", "2", "--platform", "interpreter"
    )


def test_a_drawing_follows_the_arrays(shell):
    def chain(x, y):
        return jnp.tanh(x @ x) @ y

    save_program(chain, MATRIX, MATRIX)
    drawing = shell.succeeds("explain", "program", "--dot", "--platform", COMPILED_PLATFORMS[0])
    labels = dict(re.findall(r'^(n\d+) \[shape=\w+, label="(.*?)(?: at |\\n)', drawing, re.MULTILINE))
    arrows = [(labels[one], labels[other]) for one, other in re.findall(r"(n\d+) -> (n\d+)", drawing)]
    product, tanh = "jit(chain)/dot_general", "jit(chain)/tanh"
    assert sorted(arrows) == sorted(
        [
            ("parameter 0", product),
            (product, tanh),
            (tanh, product),
            ("parameter 1", product),
            (product, "result 0"),
        ]
    )


def test_a_drawing_frames_loops(shell):
    program = Path(__file__).with_name("running_sum.hlo")
    drawing = shell.succeeds("explain", program, "--dot", "--platform", COMPILED_PLATFORMS[0])
    assert drawing.count("{") == drawing.count("}") > 1
    assert "infeed on channel 0" in drawing

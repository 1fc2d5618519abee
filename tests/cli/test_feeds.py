"""--infeed and --outfeed, and signals that arrive during a run."""

import io
import os
import signal
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

RUNNING_SUM = Path(__file__).with_name("running_sum.hlo")
ENDLESS = Path(__file__).with_name("endless.mlir")
PLATFORMS = ["interpreter", "cpu", "shim"]
FILES = ["--inputs", "in.npz", "--infeed", "feed.npz", "--outputs", "out.npz", "--outfeed", "fed_out.npz"]


def save_feed(turns, items):
    vectors = np.arange(3 * items, dtype=np.float32).reshape(items, 3)
    leaves = [leaf for step in range(items) for leaf in (vectors[step], step, step % 3 == 0)]
    np.savez("in.npz", turns)
    np.savez("feed.npz", *leaves)
    return vectors


@pytest.mark.parametrize("platform", PLATFORMS)
def test_nested_tuples_go_in_and_out_in_order(shell, platform):
    sums = save_feed(turns=200, items=200).cumsum(axis=0)
    shell.succeeds("run", RUNNING_SUM, *FILES, "--platform", platform)
    leaves = shell.load("fed_out.npz")
    assert_array_equal(leaves[0::3], sums, strict=True)
    assert_array_equal(leaves[1::3], np.arange(200) + 1, strict=True)
    assert_array_equal(leaves[2::3], np.arange(200) % 3 == 0, strict=True)
    assert_array_equal(shell.load("out.npz"), sums[-1:])


def test_the_outfeed_is_printed_without_a_file(shell):
    save_feed(turns=2, items=2)
    assert "outfeed arr_4: s64[] = 2\n" in shell.succeeds("run", RUNNING_SUM, *FILES[:4])


def test_bench_feeds_each_call_from_the_start(shell):
    save_feed(turns=2, items=2)
    assert "of 3 calls" in shell.succeeds("bench", RUNNING_SUM, *FILES[:4], "--calls", "3")


def test_an_infeed_that_ends_too_soon(shell):
    save_feed(turns=3, items=2)
    assert "feed.npz: ends after 6 arrays" in shell.fails("run", RUNNING_SUM, *FILES)
    assert "give a file with --infeed" in shell.fails("run", RUNNING_SUM, *FILES[:2])


def test_an_infeed_that_is_not_used_up(shell):
    save_feed(turns=1, items=2)
    status, _, errors = shell.finish("run", RUNNING_SUM, *FILES)
    assert status == 0
    assert "read only 3 of the 6 arrays in feed.npz" in errors


def test_an_item_of_the_wrong_type(shell):
    np.savez("in.npz", 1)
    np.savez("feed.npz", np.zeros(3, np.float32), 0.5, True)
    assert "feed.npz: arr_1: has dtype float64" in shell.fails("run", RUNNING_SUM, *FILES)


@pytest.mark.parametrize("platform", PLATFORMS)
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_an_endless_loop_and_leaves_no_file(shell, platform, number):
    def stop_ignoring():
        signal.signal(number, signal.SIG_DFL)

    words = ["run", ENDLESS, "--outputs", "out.npz", "--outfeed", "/dev/stdout", "--platform", platform]
    with shell.start(*words, preexec_fn=stop_ignoring) as process:
        try:
            assert len(process.stdout.read(390_000)) == 390_000
            process.send_signal(number)
            _, errors = process.communicate(timeout=60)
        finally:
            process.kill()
    assert (process.returncode, errors) == (128 + number, b"")
    assert os.listdir() == []


def test_a_signal_ends_a_run_that_cannot_be_cancelled(shell):
    """The outfeed's pipe is full, so one of Troupe's threads is stuck in a write."""
    with shell.start("run", ENDLESS, "--outputs", "out.npz", "--outfeed", "/dev/stdout") as process:
        try:
            assert process.stdout.read(1)
            process.terminate()
            assert process.wait(timeout=60) == 128 + signal.SIGTERM
        finally:
            process.kill()
    assert os.listdir() == []


def records(*arrays):
    stream = io.BytesIO()
    for array in arrays:
        np.save(stream, array)
    return stream.getvalue()


PIPES = ["run", RUNNING_SUM, "--inputs", "in.npz", "--infeed", "-", "--outfeed", "-"]
ITEM = records(np.float32([1, 2, 3]), 7, True)


@pytest.mark.parametrize("platform", PLATFORMS)
def test_a_filter_answers_each_record_before_the_next_and_ends_with_its_input(shell, platform):
    np.savez("in.npz", 1000)
    with shell.start(*PIPES, "--platform", platform) as process:
        for count in range(1, 4):
            process.stdin.write(ITEM)
            process.stdin.flush()
            sums, number, flag = (np.lib.format.read_array(Unseekable(process.stdout)) for _ in range(3))
            assert_array_equal(sums, np.float32([1, 2, 3]) * count, strict=True)
            assert (number, flag) == (8, True)
        assert process.communicate() == (b"", b"")
    assert process.returncode == 0


class Unseekable:
    def __init__(self, stream):
        self.read = stream.read


def test_a_filter_prints_its_results_apart_from_its_records(shell):
    np.savez("in.npz", 1)
    status, output, errors = shell.finish(*PIPES, stdin=ITEM)
    assert (status, errors) == (0, "arr_0: f32[3] =\n[1, 2, 3]\n")
    assert output == records(np.float32([1, 2, 3]), 8, True)


def test_a_filter_refuses_broken_input(shell):
    np.savez("in.npz", 1000)
    assert "standard input: arr_5" in shell.fails(*PIPES, stdin=ITEM + ITEM[:-1])
    assert "standard input: arr_1" in shell.fails(*PIPES, stdin=records(np.float32([1, 2, 3])))
    assert "shape (2,), but the program wants f32[3]" in shell.fails(
        *PIPES, stdin=records(np.float32([1, 2]))
    )
    assert "has no results" in shell.fails(*PIPES, "--outputs", "out.npz", stdin=ITEM)


def test_a_filter_skips_an_item_of_the_wrong_shape_and_goes_on(shell):
    np.savez("in.npz", 1000)
    status, output, errors = shell.finish(*PIPES, stdin=ITEM + records(np.float32([1, 2]), 7, True) + ITEM)
    assert output == records(np.float32([1, 2, 3]), 8, True, np.float32([2, 4, 6]), 8, True)
    assert "arr_3: has dtype float32 and shape (2,), but the program wants f32[3]" in errors
    assert (status, errors.splitlines()[-1]) == (1, "troupe: items of the wrong shape were skipped: 1")


def test_an_interrupted_filter_answers_whole_items(shell):
    np.savez("in.npz", 10**9)
    Path("items.npy").write_bytes(ITEM * 20_000)
    with open("items.npy", "rb") as items, shell.start(*PIPES, stdin=items) as process:
        first = os.read(process.stdout.fileno(), 1)
        process.terminate()
        output = first + process.communicate(timeout=60)[0]
    assert process.returncode == 128 + signal.SIGTERM
    assert len(output) % len(ITEM) == 0


def test_a_signal_ends_a_filter_that_waits(shell):
    np.savez("in.npz", 1000)
    with shell.start(*PIPES) as process:
        process.stdin.write(ITEM)
        process.stdin.flush()
        assert process.stdout.read(1)
        process.terminate()
        assert process.wait(timeout=60) == 128 + signal.SIGTERM

"""The commands, their options, and their answers to bad programs."""

import re
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest


def program_with(op):
    return f"func.func @main(%x: tensor<2xf32>, %n: tensor<2xi32>) -> tensor<2xf32> {{\n  {op}\n" + (
        "  return %y : tensor<2xf32>\n}\n"
    )


@pytest.mark.parametrize("platform", ["interpreter", "cpu", "shim"])
def test_the_example_finds_square_roots(shell, root, platform):
    shell.succeeds("run", root / "examples/newton.mlir", "--platform", platform, "--outputs", "out.npz")
    roots, steps = shell.load("out.npz")
    np.testing.assert_allclose(roots, np.sqrt(np.arange(1, 9)), rtol=1e-6)
    assert steps == 5


def test_results_are_printed_in_their_shortest_form(shell):
    arrays = {
        "2x3xf32": np.float32([[0.1, 100, -0.0], [1e30, np.nan, -np.inf]]),
        "f64": np.float64(1 / 3),
        "2xbf16": np.array([0.1, 3], ml_dtypes.bfloat16),
        "complex<f32>": np.complex64(1.5 - 2j),
        "2xi1": np.array([True, False]),
        "ui64": np.uint64(2**64 - 1),
        "0x2xi8": np.zeros((0, 2), np.int8),
        "2000xi32": np.arange(2000, dtype=np.int32),
    }
    np.savez("in.npz", *arrays.values())
    assert shell.succeeds("run", shell.identity(*arrays), "--inputs", "in.npz").splitlines() == [
        "arr_0: f32[2,3] =",
        "[[0.1, 100, -0],",
        " [1e+30, nan, -inf]]",
        "arr_1: f64[] = 0.3333333333333333",
        "arr_2: bf16[2] =",
        "[0.1, 3]",
        "arr_3: c64[] = 1.5-2j",
        "arr_4: pred[2] =",
        "[true, false]",
        "arr_5: u64[] = 18446744073709551615",
        "arr_6: s8[0,2] = []",
        "arr_7: s32[2000] =",
        "[0, 1, 2, ..., 1997, 1998, 1999]",
    ]


def test_a_program_can_come_from_a_pipe(shell, root):
    source = (root / "examples/newton.mlir").read_bytes()
    assert "arr_1: s32[] = 5" in shell.succeeds("run", "/dev/stdin", stdin=source)


@pytest.mark.parametrize(
    ("op", "cause"),
    [
        ("%y = stablehlo.add %x, %x ; tensor<2xf32>", "expected"),
        ("%y = stablehlo.add %x, %absent : tensor<2xf32>", "absent"),
        ('%y = "stablehlo.add"(%x, %n) : (tensor<2xf32>, tensor<2xi32>) -> tensor<2xf32>', "s32[2]"),
        ('%y = "stablehlo.levitate"(%x) : (tensor<2xf32>) -> tensor<2xf32>', "levitate"),
        (
            "%y = stablehlo.custom_call @foreign_kernel(%x) : (tensor<2xf32>) -> tensor<2xf32>",
            "foreign_kernel",
        ),
    ],
)
@pytest.mark.parametrize("words", [["run", "--outputs", "out.npz"], ["bench"], ["explain"]], ids=str)
def test_a_bad_program_is_refused_with_file_line_and_cause(shell, op, cause, words):
    message = shell.fails(*words, shell.write("bad.mlir", program_with(op)))
    assert "bad.mlir:2:" in message
    assert cause in message


def test_files_that_hold_no_program(shell):
    np.savez("arrays.npz", 1)
    Path("empty.mlir").touch()
    for name in ["absent.mlir", "empty.mlir", "arrays.npz", "."]:
        assert shell.fails("run", name).startswith(f"troupe: {name}:")


def test_missing_inputs(shell):
    assert "takes 2 arrays: give a file with --inputs" in shell.fails("run", shell.identity("f32", "f32"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "a command is missing"),
        (["dance"], "unknown command 'dance'"),
        (["run"], "needs a program"),
        (["run", "a", "b"], "unexpected argument 'b'"),
        (["devices", "a"], "unexpected argument 'a'"),
        (["run", "a", "--fast"], "unknown option '--fast'"),
        (["run", "a", "-x"], "unknown option '-x'"),
        (["explain", "a", "--outputs", "b"], "unknown option '--outputs'"),
        (["run", "a", "--inputs"], "--inputs needs a value"),
        (["run", "a", "--inputs="], "--inputs needs a value"),
        (["devices", "--devices", "0"], "positive whole number"),
        (["devices", "--devices", "two"], "positive whole number"),
        (["devices", "--devices", "9" * 30], "positive whole number"),
    ],
)
def test_wrong_usage(shell, words, message):
    assert message in shell.fails(*words, status=2)


def test_help_lists_commands_and_options(shell):
    text = shell.succeeds("--help")
    for name in ["run", "bench", "compile", "explain", "check", "devices"]:
        assert shell.succeeds(name, "--help") in text
    assert "--outfeed F.npz" in text
    assert re.fullmatch(r"troupe \d+\.\d+\.\d+\n", shell.succeeds("--version"))


def test_options_override_the_environment(shell):
    def listed(*words):
        return [line.split()[0] for line in shell.succeeds("devices", *words).splitlines()]

    shell.settings = {"TROUPE_PLATFORM": "cpu", "TROUPE_DEVICE_COUNT": "3"}
    assert listed() == ["cpu:0", "cpu:1", "cpu:2"]
    assert listed("--platform", "interpreter", "--devices", "1") == ["interpreter:0"]


def test_the_devices_pass_their_own_test(shell):
    lines = shell.succeeds("devices", "--platform", "cpu", "--devices", "3", "--test").splitlines()
    pairs, collectives, sizes = 6, 6, 2
    assert sum(" ok " in line for line in lines) == (pairs + collectives) * sizes


def test_an_absent_platform_is_an_error_and_no_fall_back(shell):
    shell.settings["CUDA_VISIBLE_DEVICES"] = ""
    assert "cuda" in shell.fails("run", shell.identity("f32"), "--platform", "cuda").lower()
    assert "abacus" in shell.fails("devices", "--platform", "abacus")


def test_bench_invents_inputs(shell):
    program = shell.identity("4xf32", "1000000xi1", "4xi4", "4xbf16", "4xcomplex<f32>")
    text = shell.succeeds("bench", program, "--calls", "7")
    assert re.search(
        r"compile: +[\d.]+ ms\nfirst call: +[\d.]+ ms\nmedian call: [\d.]+ us .* of 7 calls", text
    )
    assert "2000120 bytes of arguments and results" in text


def test_sizes_left_open_come_from_the_inputs(shell):
    program = shell.identity("?x2xi64")
    assert "--inputs" in shell.fails("bench", program)
    np.savez("in.npz", np.arange(6).reshape(3, 2))
    assert "s64[3,2]" in shell.succeeds("run", program, "--inputs", "in.npz")


def test_explain_shows_the_ir_and_the_kernels(shell, root):
    text = shell.succeeds("explain", root / "examples/newton.mlir", "--platform", "cpu")
    assert "while" in text
    assert "TR_KERNEL" in text

"""`troupe compile`, and running what it writes."""

import os
import resource
import shutil
from pathlib import Path

import numpy as np
import pytest
from ml_dtypes import bfloat16
from numpy.testing import assert_allclose, assert_array_equal

SAVED = Path(__file__).parents[1] / "saved"
PROGRAMS = SAVED / "programs"

needs_toolkit = pytest.mark.skipif(not os.environ.get("TROUPE_CUDA_ROOT"), reason="needs the CUDA Toolkit")
each_file_of_layers = pytest.mark.parametrize(
    "path", sorted(SAVED.glob("kept/*/layers.*")), ids=lambda path: path.parent.name
)


def hide_compilers(shell):
    shell.settings |= {"PATH": "", "TROUPE_CACHE_DIR": ""}


def expect_feeds(shell, *words):
    np.savez("in.npz", np.int32(3))
    np.savez("items.npz", *np.eye(3, dtype=np.float32))
    shell.succeeds("run", *words, "--inputs", "in.npz", "--infeed", "items.npz", "--outfeed", "out.npz")
    *sums, count = shell.load("out.npz")
    assert_array_equal(sums, np.tri(3))
    assert count == 3


def expect_libraries(shell, *words):
    np.savez("in.npz", 4 * np.eye(160, dtype=np.float32), np.int32(2))
    shell.succeeds("run", *words, "--inputs", "in.npz", "--outputs", "out.npz")
    matrix, spectrum, table = shell.load("out.npz")
    assert_array_equal(matrix, 4 * np.eye(160))
    assert_allclose(spectrum, np.fft.rfft(matrix), atol=1e-5)
    assert_array_equal(table, [2, 3, 5, 7])


def expect_bounded(shell, *words):
    np.savez("in.npz", np.arange(8, dtype=np.int32), np.int32(3))
    shell.succeeds("run", *words, "--inputs", "in.npz", "--outputs", "out.npz")
    assert_array_equal(shell.load("out.npz"), [[0, 2, 4]])


EXPECTATIONS = {"feeds": expect_feeds, "libraries": expect_libraries, "bounded": expect_bounded}


@pytest.mark.parametrize("platform", ["interpreter", "cpu", "shim", "cuda"])
@pytest.mark.parametrize("name", EXPECTATIONS)
def test_a_saved_program_runs_without_a_compiler(shell, name, platform, use_platform):
    shell.settings["TROUPE_PLATFORM"] = use_platform(platform)
    shutil.copy(next(PROGRAMS.glob(f"{name}.*")), "source")
    assert shell.succeeds("compile", "source", "-o", "saved.troupe") == ""
    os.remove("source")
    hide_compilers(shell)
    EXPECTATIONS[name](shell, "saved.troupe")


@pytest.mark.parametrize("name", EXPECTATIONS)
@pytest.mark.parametrize("platform", ["cpu", "cuda"])
@pytest.mark.parametrize("version", sorted(SAVED.glob("kept/*")), ids=lambda folder: folder.name)
def test_files_of_every_version_still_run(shell, version, platform, name):
    path = version / f"{name}.{platform}.troupe"
    if platform == "cpu" or os.environ.get("TROUPE_PLATFORM") == "cuda":
        EXPECTATIONS[name](shell, path, "--platform", platform)
    elif os.environ.get("TROUPE_CUDA_ROOT"):
        shell.succeeds("explain", path, "--target", "sm_90")
    else:
        pytest.skip("needs the CUDA Toolkit")


@needs_toolkit
@each_file_of_layers
def test_kept_calls_to_a_gpus_libraries_still_load(shell, path):
    thunks = shell.succeeds("explain", path, "--target", "sm_90")
    assert all(f"library {name}" in thunks for name in ("attention", "convolution", "product"))


@each_file_of_layers
def test_kept_calls_to_a_gpus_libraries_still_run(shell, path, use_platform):
    use_platform("cuda")
    random = np.random.default_rng(0)
    shapes = [(1, 512, 4, 64), (8, 32, 32, 64), (3, 3, 64, 64), (512, 512), (512, 512)]
    np.savez("in.npz", *(random.random(shape).astype(bfloat16) for shape in shapes))
    shell.succeeds("run", path, "--inputs", "in.npz", "--outputs", "kept.npz")
    shell.succeeds("run", SAVED / "layers.mlir", "--inputs", "in.npz", "--outputs", "new.npz")
    for kept, new in zip(shell.load("kept.npz"), shell.load("new.npz"), strict=True):
        assert_allclose(
            *(bits.view(bfloat16).astype(np.float32) for bits in (kept, new)), rtol=0.02, atol=0.02
        )


def test_the_current_version_is_kept_and_needs_no_compiler(shell):
    shell.succeeds("compile", PROGRAMS / "bounded.hlo", "-o", "new.troupe")
    version = int.from_bytes(Path("new.troupe").read_bytes()[12:16], "little")
    assert {folder.name for folder in SAVED.glob("kept/*")} == {str(number + 1) for number in range(version)}
    hide_compilers(shell)
    expect_feeds(shell, SAVED / f"kept/{version}/feeds.cpu.troupe", "--platform", "cpu")


def test_a_file_for_another_device_is_refused(shell):
    shell.succeeds("compile", PROGRAMS / "bounded.hlo", "--platform", "cpu", "-o", "cpu.troupe")
    message = shell.fails("run", "cpu.troupe", "--platform", "shim")
    assert "cpu.troupe: it was saved for the platform cpu, and the device is of shim" in message


@needs_toolkit
def test_a_gpu_program_compiles_without_a_gpu(shell):
    shell.settings["CUDA_VISIBLE_DEVICES"] = ""
    shell.succeeds("compile", PROGRAMS / "libraries.mlir", "--target", "sm_90", "-o", "gpu.troupe")
    assert b"\x7fELF" in Path("gpu.troupe").read_bytes()
    assert "Saved for sm_90 with 132" in shell.succeeds("explain", "gpu.troupe", "--target", "sm_90:114")
    assert "is for sm_90, and the device is sm_80" in shell.fails(
        "explain", "gpu.troupe", "--target", "sm_80"
    )
    assert "choose from sm_75" in shell.fails("compile", "gpu.troupe", "--target", "sm_9", "-o", "x.troupe")


def test_cpu_code_names_the_instructions_that_it_needs(shell):
    shell.succeeds("compile", PROGRAMS / "bounded.hlo", "--target", "x86-64-v3", "-o", "v3.troupe")
    shell.succeeds("explain", "v3.troupe", "--target", "x86-64-v4")
    assert "needs AVX instructions" in shell.fails("explain", "v3.troupe", "--target", "x86-64-v2")


def test_a_stand_in_does_not_run_programs(shell):
    message = shell.fails("bench", PROGRAMS / "bounded.hlo", "--platform", "cpu:x86-64")
    assert "can compile and save programs, but not run them" in message


def test_damage_is_named(shell):
    shell.succeeds("compile", PROGRAMS / "bounded.hlo", "-o", "good.troupe")
    good = Path("good.troupe").read_bytes()
    for content, cause in [
        (b"", "not a saved executable"),
        (good[:-1], f"it has {len(good) - 1} bytes, and was saved with {len(good)}"),
        (good[:-1] + bytes([good[-1] ^ 1]), "its checksum is wrong"),
        (good[:12] + b"\x63" + good[13:], "version 99 of the format"),
    ]:
        Path("bad.troupe").write_bytes(content)
        assert cause in shell.fails("run", "bad.troupe")


def test_machine_code_does_not_pass_as_a_source(shell):
    shell.succeeds("compile", PROGRAMS / "bounded.hlo", "-o", "model.troupe")
    os.rename("model.troupe", "model.mlir")
    assert "name ends in .troupe" in shell.fails("run", "model.mlir")


def test_a_failure_leaves_the_older_file(shell):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    shell.write("old.troupe", "old")
    words = ["compile", PROGRAMS / "bounded.hlo", "--platform", "interpreter"]
    assert "File too large" in shell.fails(*words, "-o", "old.troupe", preexec_fn=limit_files)
    assert "No such file" in shell.fails(*words, "-o", "missing/new.troupe")
    assert "with -o" in shell.fails(*words)
    assert "with -o F.troupe" in shell.fails(*words, "-o", "source.mlir")
    assert "fixed sizes" in shell.fails("compile", shell.identity("?xf32"), "-o", "old.troupe")


def test_looking_for_nans_compiles_the_source(shell):
    shell.write(
        "root.mlir",
        "func.func @main(%x: tensor<f32>) -> tensor<f32> {\n"
        "  %root = stablehlo.sqrt %x : tensor<f32>\n  return %root : tensor<f32>\n}\n",
    )
    np.savez("in.npz", np.float32(-1))
    shell.settings["TROUPE_PLATFORM"] = "cpu"
    shell.succeeds("compile", "root.mlir", "-o", "root.troupe")
    assert "nan" in shell.succeeds("run", "root.troupe", "--inputs", "in.npz")
    assert "sqrt" in shell.fails("run", "root.troupe", "--inputs", "in.npz", "--find-nan")


def test_a_large_program_is_planned_once(shell):
    def write_chain(last):
        steps = [f"%v{n + 1} = stablehlo.xor %v{n}, %v{n // 2} : tensor<i32>" for n in range(300)]
        body = "\n".join([*steps, f"%last = stablehlo.{last} %v0, %v0 : tensor<i32>"])
        types = "tensor<i32>, tensor<i32>"
        shell.write(
            "f.mlir",
            f"func.func @main(%v0: tensor<i32>) -> ({types}) {{ {body} return %v300, %last : {types} }}",
        )

    def run(*options):
        before = set(Path("cache/kernels").glob("*"))
        printed = shell.succeeds("run", "f.mlir", "--inputs", "in.npz", *options)
        return printed.split()[-1], len(set(Path("cache/kernels").glob("*")) - before)

    shell.settings |= {"TROUPE_PLATFORM": "cpu", "TROUPE_CACHE_DIR": "cache"}
    np.savez("in.npz", np.int32(5))
    write_chain("add")
    assert run()[0] == "10"
    # Only the whole program's entry is kept, so planning again would bring its kernels' back.
    for path in Path("cache/kernels").iterdir():
        if b"f.mlir" not in path.read_bytes():
            path.unlink()
    assert run() == ("10", 0)
    assert run("--disable-passes", "group")[1] > 0
    write_chain("multiply")
    assert run()[0] == "25"

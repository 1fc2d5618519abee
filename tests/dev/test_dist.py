"""What `./dev dist` writes works from another folder, and serves a C program."""

import shutil
import subprocess

import pytest


def output_of(*words):
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(scope="module")
def moved(root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("moved")
    for part in ["bin", "include", "lib"]:
        shutil.copytree(root / "dist" / part, folder / part)
    return folder


def test_the_command_runs(root, moved):
    assert "1.4142135" in output_of(moved / "bin/troupe", "run", root / "examples/newton.mlir")


@pytest.mark.parametrize("binary", ["bin/troupe", "lib/libtroupe.so", "lib/libtroupe_pjrt.so"])
def test_binaries_use_the_bundled_libraries(moved, binary):
    lines = [
        line for line in output_of("ldd", moved / binary).splitlines() if "zmq" in line or "jemalloc" in line
    ]
    assert len(lines) == 2
    assert all(f"=> {moved}/" in line for line in lines)


def build_example(name, root, moved):
    flags = [f"-I{moved}/include", f"-L{moved}/lib", "-ltroupe", f"-Wl,-rpath,{moved}/lib", "-pthread"]
    output_of("gcc", "-std=c11", "-Wall", "-Werror", root / f"examples/{name}.c", *flags, "-o", moved / name)
    return moved / name


@pytest.mark.parametrize(("name", "output"), [("square", "1 16 81 256\n"), ("embed", "101 105 114 130\n")])
def test_a_c_example_builds_and_runs(root, moved, name, output):
    assert output_of(build_example(name, root, moved)) == output


def test_the_serving_example_answers_every_request(root, moved):
    lines = output_of("env", "TROUPE_DEVICE_COUNT=3", build_example("serve", root, moved)).splitlines()
    assert len(lines) == 3
    assert sum(int(line.split()[2]) for line in lines) == 8 * 200


@pytest.mark.parametrize("library", ["libtroupe.so", "libtroupe_pjrt.so"])
def test_libraries_export_only_their_own_names(moved, library):
    names = output_of("nm", "--dynamic", "--defined-only", "--format=just-symbols", moved / "lib" / library)
    assert [name for name in names.split() if not name.startswith(("troupe_", "GetPjrtApi"))] == []


def test_the_streaming_example_adds_up(root, moved):
    with (root / "examples/running_sum.mlir").open() as program:
        sums = subprocess.check_output([build_example("stream", root, moved)], stdin=program, text=True)
    assert sums == "1\n3\n6\n"

"""The tarball and the wheel that `./dev dist` writes, outside the checkout and in an empty environment."""

import os
import shutil
import subprocess
import sys
import tarfile
import zipfile

import numpy as np
import pytest

MOST_BYTES = 8_000_000
LICENCES = {"libjemalloclocal": "jemalloc", "libminiz": "miniz", "libsodium": "libsodium", "libzmq": "zeromq"}

DOUBLE = """func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
  %twice = stablehlo.add %x, %x : tensor<3xf32>
  return %twice : tensor<3xf32>
}"""


def output_of(*words, stdin=b"", **settings):
    kept = {name: os.environ[name] for name in ("PATH", "TROUPE_PLATFORM") if name in os.environ}
    return subprocess.run(words, input=stdin, env=kept | settings, check=True, stdout=subprocess.PIPE).stdout


def find_archive(root, pattern):
    for path in root.glob(f"dist/{pattern}"):
        return path
    pytest.skip("needs ./dev dist")


@pytest.fixture(scope="module")
def unpacked(root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tarball")
    with tarfile.open(find_archive(root, "troupe-*.tar.gz")) as archive:
        archive.extractall(folder, filter="data")
    (product,) = folder.iterdir()
    return product


@pytest.fixture(scope="module")
def wheel(root):
    return find_archive(root, "jax_troupe-*.whl")


@pytest.fixture
def saved(unpacked, tmp_path):
    output_of(
        unpacked / "bin/troupe", "compile", "/dev/stdin", "-o", tmp_path / "f.troupe", stdin=DOUBLE.encode()
    )
    return tmp_path / "f.troupe"


def expect_doubling(program, saved):
    result = output_of(program, saved, stdin=np.float32([1, 2, 3]).tobytes(), PATH="")
    assert np.frombuffer(result, np.float32).tolist() == [2, 4, 6]


def test_the_library_and_the_plugin_stay_small(unpacked):
    assert sum(path.stat().st_size for path in unpacked.glob("lib/*.so*")) < MOST_BYTES


def test_bundled_libraries_come_with_their_licences(unpacked, wheel):
    in_wheel = zipfile.ZipFile(wheel).namelist()
    for library in unpacked.glob("lib/*.so.*"):
        licence = f"licences/{LICENCES[library.name.split('.')[0]]}.txt"
        assert (unpacked / licence).is_file()
        assert f"jax_plugins/troupe/{licence}" in in_wheel


def test_binaries_do_not_search_the_folders_of_their_build(unpacked):
    for binary in [unpacked / "bin/troupe", *unpacked.glob("lib/*.so*")]:
        assert os.environ["TROUPE_ENV"].encode() not in output_of("readelf", "--dynamic", binary)


@pytest.mark.skipif(not shutil.which("pkg-config"), reason="needs pkg-config")
def test_a_c_program_builds_through_pkg_config(root, unpacked, saved, tmp_path):
    flags = output_of(
        "pkg-config", "--cflags", "--libs", "troupe", PKG_CONFIG_PATH=unpacked / "lib/pkgconfig"
    )
    output_of("gcc", "-Wall", "-Werror", root / "examples/load.c", *flags.split(), "-o", tmp_path / "load")
    expect_doubling(tmp_path / "load", saved)


@pytest.mark.skipif(not shutil.which("cmake"), reason="needs CMake")
def test_a_c_program_builds_through_cmake(root, unpacked, saved, tmp_path):
    output_of("cmake", "-S", root / "examples", "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={unpacked}")
    output_of("cmake", "--build", tmp_path / "build")
    expect_doubling(tmp_path / "build/load", saved)


def test_the_wheel_serves_jax_and_the_command_line(root, wheel, tmp_path):
    output_of(sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", tmp_path)
    python = tmp_path / "bin/python"
    output_of(python, "-m", "pip", "install", "--no-index", "--no-deps", wheel)
    assert b"1.4142135" in output_of(tmp_path / "bin/troupe", "run", root / "examples/newton.mlir")
    script = "import jax; print(jax.default_backend(), jax.numpy.arange(4).sum())"
    assert output_of(python, "-c", script, JAX_PLATFORMS="troupe,cpu") == b"troupe 6\n"


@pytest.mark.skipif(not os.environ.get("TROUPE_CUDA_ROOT"), reason="needs the CUDA Toolkit")
def test_libraries_are_found_in_other_wheels(root, tmp_path):
    """A stub stands for NVIDIA's NVRTC, and is found before any toolkit's."""
    folder = tmp_path / "nvidia/cu13/lib"
    folder.mkdir(parents=True)
    output_of("gcc", "-shared", "-x", "c", "-", "-o", folder / "libnvrtc.so.13")
    shutil.copy(folder / "libnvrtc.so.13", folder / "libnvrtc.so.12")
    words = ["compile", root / "examples/newton.mlir", "--target", "sm_90", "-o", tmp_path / "f.troupe"]
    outcome = subprocess.run(
        [sys.executable, "-c", "import troupe_launcher; troupe_launcher.main()", *words],
        env={"PYTHONPATH": f"{root}/dist/python:{tmp_path}"},
        capture_output=True,
        check=False,
    )
    assert b"it has no nvrtcVersion" in outcome.stderr

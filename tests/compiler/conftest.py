import subprocess

import jax
import numpy as np
import pytest


class Program:
    """A JAX function as a file, which the command line runs and explains."""

    def __init__(self, command, folder, function, arguments, **options):
        self.command, self.folder = command, folder
        self.jitted = jax.jit(function, keep_unused=True, **options)
        self.arguments = arguments
        lowered = self.jitted.trace(*arguments).lower(lowering_platforms=("cuda",))
        (folder / "program.mlir").write_text(lowered.as_text())
        np.savez(folder / "inputs.npz", *arguments)

    def troupe(self, *words):
        words = [self.command, words[0], "program.mlir", *words[1:]]
        result = subprocess.run(words, cwd=self.folder, capture_output=True, text=True, timeout=300)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def plan(self, platform, options=()):
        text = self.troupe("explain", "--platform", platform, *options)
        return text[text.index("== Loops") : text.index("== Kernel") if "== Kernel" in text else None]

    def check(self, platform, expected=None, options=(), tolerance=1e-4):
        files = ["--inputs", "inputs.npz", "--outputs", "outputs.npz"]
        self.troupe("run", "--platform", platform, *options, *files)
        actual = list(np.load(self.folder / "outputs.npz").values())
        with jax.default_device(jax.devices("cpu")[0]):
            expected = expected or jax.tree.leaves(self.jitted(*self.arguments))
        for got, wanted in zip(actual, expected, strict=True):
            if got.dtype.kind in "biu":
                np.testing.assert_array_equal(got, wanted, strict=True)
            else:
                largest = np.max(np.abs(wanted), where=np.isfinite(wanted), initial=0)
                np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance * largest)

    def check_case(self, platform, words):
        """The shim's plan must also hold the words, so that a case goes on testing what it was made for."""
        self.check(platform)
        if platform == "shim":
            assert words in self.plan(platform)


@pytest.fixture
def program(command, tmp_path):
    return lambda function, *arguments, **options: Program(command, tmp_path, function, arguments, **options)


@pytest.fixture(params=["cpu", "shim", "cuda"])
def platform(request, use_platform):
    return use_platform(request.param)


@pytest.fixture(params=["shim", "cuda"])
def gpu(request, use_platform):
    return use_platform(request.param)

"""Tells Troupe where Python's packages keep the libraries that it loads, and is the wheel's `troupe` command.

It stands outside `jax_plugins.troupe`, so that the command does not wait for JAX's import.
"""

import os
import signal
import sys
from pathlib import Path

_VARIABLE = "TROUPE_LIBRARY_PATH"
_PATTERNS = ("nvidia/*/lib", "scipy_openblas32/lib")


def installed_folder() -> Path:
    """The folder with Troupe's bin/ and lib/: its package in the wheel, and otherwise dist/."""
    packages = Path(__file__).resolve().parent
    package = packages / "jax_plugins/troupe"
    return package if (package / "lib").is_dir() else packages.parent


def announce_libraries() -> None:
    """Appends the library folders of NVIDIA's and OpenBLAS's wheels, and of $CUDA_HOME, to the variable."""
    folders = os.environ.get(_VARIABLE, "").split(os.pathsep)
    for packages in filter(os.path.isabs, sys.path):
        for pattern in _PATTERNS:
            folders += sorted(map(str, Path(packages).glob(pattern)))
    if toolkit := os.environ.get("CUDA_HOME"):
        folders += [f"{toolkit}/lib64", f"{toolkit}/lib"]
    os.environ[_VARIABLE] = os.pathsep.join(dict.fromkeys(filter(None, folders)))


def main() -> None:
    announce_libraries()
    # Python ignores these, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(installed_folder() / "bin/troupe", ["troupe", *sys.argv[1:]])

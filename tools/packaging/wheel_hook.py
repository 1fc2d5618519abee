"""Puts the plugin and the command into the wheel. Hatchling runs this, for `./dev dist` and for pip alike."""

import os
import platform
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PACKAGE = "jax_plugins/troupe"


class WheelHook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        staged = Path(os.environ.get("TROUPE_STAGED_DIR") or self._stage())
        libraries = [path for path in (staged / "lib").glob("*.so*") if path.name != "libtroupe.so"]
        for path in [staged / "bin/troupe", *libraries, staged / "licences"]:
            build_data["force_include"][str(path)] = f"{PACKAGE}/{path.relative_to(staged)}"
        glibc = platform.libc_ver()[1].replace(".", "_")
        build_data["tag"] = f"py3-none-manylinux_{glibc}_x86_64"
        build_data["pure_python"] = False

    def _stage(self) -> str:
        """Builds Troupe into a folder that lasts as long as this hook."""
        self._folder = tempfile.TemporaryDirectory()
        dev = Path(self.root, "dev")
        # A clone of pip's is about to go, so Bazel should keep nothing for it.
        ending = ["shutdown"] if Path(self.root, "bazel-bin").exists() else ["clean", "--expunge"]
        # pip's settings are for its own Python, not for those that ./dev installs.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
        try:
            subprocess.run([dev, "stage", self._folder.name], env=environment, check=True)
        finally:
            subprocess.run([dev, "bazel", *ending], env=environment, check=False)
        return self._folder.name

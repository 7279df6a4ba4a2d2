"""Hatchling, with a step that puts compiled loops in the wheel.

`MAXMARGIN_COMPILE` says which: "everyday", the default, is those of everyday fits for this kind of
machine. "all" is every loop, for each instruction set of `target.LEVELS`. "none" leaves them all to
their first use, as an editable install does.
"""

import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

from hatchling import build
from hatchling.build import *  # noqa: F403  All the other hooks are its own.
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_ROOT = Path(__file__).parents[1]
_FOR_A_FIT = (
    "array-api-compat",
    "lazy-loader",
    "numba",
    "numpy",
    "scikit-learn",
    "scipy",
    "threadpoolctl",
)


def _extent() -> str:
    if (extent := os.environ.get("MAXMARGIN_COMPILE", "everyday")) in ("everyday", "all", "none"):
        return extent
    raise ValueError(f"MAXMARGIN_COMPILE must be everyday, all or none, not {extent!r}.")


def get_requires_for_build_wheel(config_settings: Any = None) -> list[str]:  # type: ignore[no-redef]
    project = tomllib.loads((_ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    names = {"everyday": _FOR_A_FIT, "all": ("",), "none": ()}[_extent()]
    needed = [line for line in project["dependencies"] if line.startswith(names)]
    return build.get_requires_for_build_wheel(config_settings) + needed


class CompileHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._folder = tempfile.TemporaryDirectory()
        if version == "editable" or _extent() == "none":
            return
        command = [sys.executable, "-m", "precompile.run", _extent(), self._folder.name]
        # The everyday code only saves time, so a failure there must not stop an install.
        if subprocess.run(command, cwd=_ROOT, check=_extent() == "all").returncode == 0:
            build_data["force_include"][self._folder.name] = "maxmargin/_backends/cpu/compiled"

    def finalize(self, *_: Any) -> None:
        self._folder.cleanup()

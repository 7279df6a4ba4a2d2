"""Runs suites, and prints the tables that docs/benchmarks.md holds."""

import argparse
import importlib
import os
import platform
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from importlib import metadata

import threadpoolctl

from benchmarks.cases import Case
from benchmarks.datasets import MissingData

SUITES = [
    "everyday",
    "sweep",
    "resampling",
    "accuracy",
    "costs",
    "start_up",
    "cluster",
    "limits",
    "growth",
    "sgd",
    "linear",
    "kernel",
    "fields",
    "small",
    "sharp",
    "cores",
    "family",
    "search",
    "multiclass",
    "sparse",
    "sequences",
    "jobs",
    "gpu",
]
PACKAGES = [
    "maxmargin", "numpy", "numba", "scikit-learn", "liblinear-multicore", "rehline",
    "scikit-learn-intelex", "python-crfsuite", "dask",
]  # fmt: skip


def _describe_machine() -> str:
    installed = {package.name.lower(): package.version for package in metadata.distributions()}
    versions = ", ".join(f"{name} {installed[name]}" for name in PACKAGES if name in installed)
    blas = {library.get("architecture") for library in threadpoolctl.threadpool_info()} - {None}
    return (
        f"{os.cpu_count()} cores, {platform.machine()}, BLAS kernels for {', '.join(blas)}; "
        f"Python {platform.python_version()}, {versions}."
    )


def _run_apart(suites: list[str], cases: list[str], cap: float) -> None:
    """Suites fork, which a process can't safely do once another has used Polars or PyTorch."""
    command = [sys.executable, "-m", "benchmarks", f"--cap={cap}", *(f"--case={c}" for c in cases)]
    if failed := [suite for suite in suites if subprocess.run([*command, suite]).returncode]:
        sys.exit(f"These suites failed: {', '.join(failed)}.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="+", choices=[*SUITES, "all"])
    parser.add_argument("--case", action="append", help="run only the cases that start with this")
    parser.add_argument(
        "--cap", type=float, default=10, help="seconds before a linear peer is stopped"
    )
    arguments = parser.parse_args()

    def chosen(cases: list[Case]) -> Iterator[Case]:
        for case in cases:
            if case.name.startswith(tuple(arguments.case or [""])):
                try:
                    loaded = case.load()
                except MissingData as missing:
                    print(f"Skipping {case.name}: {missing}.", file=sys.stderr)
                else:
                    yield replace(case, load=lambda loaded=loaded: loaded)

    suites = SUITES if "all" in arguments.suites else arguments.suites
    if len(suites) > 1:
        _run_apart(suites, arguments.case or [], arguments.cap)
        return
    print(f"\n## {suites[0]}\n\n{_describe_machine()}")
    try:
        importlib.import_module(f"benchmarks.{suites[0]}").run(chosen, arguments.cap)
    except MissingData as missing:
        print(f"Skipping the rest of {suites[0]}: {missing}.", file=sys.stderr)


if __name__ == "__main__":
    main()

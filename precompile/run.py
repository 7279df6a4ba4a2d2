"""`python -m precompile.run EXTENT FOLDER` fills a folder as `store.SHIPPED` should be.

Rehearsals of real fits show which signatures are needed. Code for an instruction set that this
machine lacks can't be rehearsed, so it is compiled for the same signatures.
"""

import multiprocessing
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1] / "src"))

from maxmargin._backends.cpu import store, target
from precompile.rehearsals import EVERYDAY, THE_REST

_MOST_PROCESSES = 4


def _run(job: Callable[[], object]) -> None:
    with warnings.catch_warnings(action="ignore"):
        job()


def _compile_like(path: Path) -> None:
    module, name, *_ = path.name.split(".")
    getattr(import_module(f"maxmargin._backends.cpu.{module}"), name).compile(store.read(path)[0])


def _for_level(level: str | None, job: Callable[[Any], None], items: Iterable[Any]) -> None:
    """Numba reads its target once, so each needs new processes."""
    if level:
        os.environ.update(NUMBA_CPU_NAME=level, NUMBA_CPU_FEATURES=target.features_of(level))
    count = min(os.cpu_count() or 1, _MOST_PROCESSES)
    with ProcessPoolExecutor(count, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(job, items))


def _all_loops() -> set[str]:
    return {
        f"{source.stem}.{name}"
        for source in store.SHIPPED.parent.glob("*.py")
        for name in re.findall(r"^@loop.*\ndef (\w+)", source.read_text("utf-8"), re.MULTILINE)
    }


def main(extent: str, folder: str) -> None:
    os.environ["NUMBA_CACHE_DIR"] = folder
    _for_level(target.LEVEL, _run, EVERYDAY + THE_REST * (extent == "all"))
    rehearsed = sorted(Path(folder).glob("*/*.loop"))
    if extent == "all" and (
        missed := _all_loops() - {path.stem.rpartition(".")[0] for path in rehearsed}
    ):
        sys.exit(f"No rehearsal calls {', '.join(sorted(missed))}. Add one to rehearsals.py.")
    for level in target.LEVELS.keys() - {target.LEVEL} if extent == "all" and target.LEVEL else ():
        _for_level(level, _compile_like, rehearsed)


if __name__ == "__main__":
    main(*sys.argv[1:])

import os
import subprocess
import sys

import numba

from maxmargin._compiled.jit import loop

FIT = """
import numpy, maxmargin
from numba.core import event
with event.install_recorder("numba:compile") as compilations:
    maxmargin.LinearSVC().fit(numpy.eye(4), [0, 1, 0, 1])
print(len(compilations.buffer))
"""


def test_a_later_process_compiles_nothing(tmp_path):
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", FIT]
    first, later = (int(subprocess.check_output(command, env=environment)) for _ in range(2))
    assert first > 0
    assert later == 0


def test_loops_still_run_where_nothing_is_writable(monkeypatch):
    monkeypatch.setattr(numba.core.caching.CacheImpl, "_locator_classes", [])

    @loop()
    def double(value):
        return 2 * value

    assert double(4) == 8
    assert double.stats.cache_path is None

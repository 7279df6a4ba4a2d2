import math
import os
import subprocess
import sys
import time

import numba
from numba.extending import overload

from maxmargin import _clock
from maxmargin._backends.cpu.jit import loop

READ = """
import sys, maxmargin
from numba.core import event
with event.install_recorder("numba:compile") as compilations:
    X, y = maxmargin.read_svmlight(sys.argv[1])
assert y.tolist() == [1, 2]
print(len(compilations.buffer))
"""
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))"


def test_a_later_process_compiles_nothing_and_a_broken_cache_costs_only_time(tmp_path):
    def n_compiled(first=""):
        command = [sys.executable, "-c", first + READ, tmp_path / "rows"]
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
        return int(subprocess.check_output(command, env=environment))

    (tmp_path / "rows").write_text("1 1:1\n2 1:2\n")
    assert n_compiled(FULL_DISK) > 0
    assert n_compiled() > 0
    for index in tmp_path.glob("**/*count_*.nbi"):
        index.write_bytes(b"")
    assert n_compiled() > 0
    assert n_compiled() == 0


def test_loops_still_run_where_nothing_is_writable(monkeypatch):
    monkeypatch.setattr(numba.core.caching.CacheImpl, "_locator_classes", [])

    @loop()
    def double(value):
        return 2 * value

    assert double(4) == 8
    assert double.stats.cache_path is None


def test_the_clock_of_the_limits_stands_still_while_code_compiles(monkeypatch):
    wall = [0.0]
    monkeypatch.setattr(_clock, "_state", (0.0, math.inf))
    monkeypatch.setattr(time, "perf_counter", lambda: wall[0])

    def slow():
        pass

    @overload(slow)
    def compile_slowly():
        wall[0] += 100
        return lambda: 1

    wall[0] += 1
    assert numba.njit(lambda: slow())() == 1
    wall[0] += 2
    assert wall[0] > 100
    assert _clock.now() == 3

import ast
import math
import os
import shutil
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import numba
import pytest
from numba.extending import overload

import maxmargin
from maxmargin import _clock
from maxmargin._backends.cpu import store, target
from maxmargin._backends.cpu.jit import loop
from precompile import rehearsals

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
    for index in tmp_path.glob("**/*count_*.loop"):
        index.write_bytes(index.read_bytes()[:-9] + bytes(9))
    assert n_compiled() > 0
    assert n_compiled() == 0


def test_loops_still_run_where_nothing_is_writable(monkeypatch):
    monkeypatch.setattr(store, "own_folders", lambda: [Path(__file__) / "under a file"])

    @loop()
    def double(value):
        return 2 * value

    assert double(4) == 8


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


SCORE = """
import numpy as np
from numba.core import event
from maxmargin._backends.cpu import lanes, strips
from maxmargin._backends.cpu.rows import Dense
X, coef = np.arange(6.0).reshape(2, 3), np.random.default_rng(0).random((4, lanes.BYTES // 8))
scores, rows = np.empty((coef.shape[1], 2)), np.arange(2, dtype=np.uint32)
with event.install_recorder("numba:compile") as compilations:
    strips.score_strip(Dense(X, np.zeros(3)), rows, coef, np.empty(coef.shape[1]), scores)
assert np.allclose(scores.T, X @ coef[:-1] + coef[-1])
print(len(compilations.buffer))
"""
ONLY_COMPILE = """
from pathlib import Path
from maxmargin._backends.cpu import store, strips
strips.score_strip.compile(store.read(Path({!r}))[0])
"""


class Site:
    """A copy of the package that has no compiled code, for a user who has none either."""

    def __init__(self, folder):
        home = Path(maxmargin.__file__).parent
        shutil.copytree(
            home, folder / "maxmargin", ignore=shutil.ignore_patterns("__pycache__", "compiled")
        )
        self.folder, self.shipped = folder, folder / "maxmargin/_backends/cpu/compiled"

    def run(self, code, cache, level=None):
        variables = {"PYTHONPATH": str(self.folder), "NUMBA_CACHE_DIR": str(self.folder / cache)}
        if level:
            variables |= {"NUMBA_CPU_NAME": level, "NUMBA_CPU_FEATURES": target.features_of(level)}
        return subprocess.check_output([sys.executable, "-c", code], env=os.environ | variables)


def test_a_package_s_code_is_used_unless_it_is_for_another_numba_or_other_source(tmp_path):
    site = Site(tmp_path)
    assert int(site.run(SCORE, site.shipped, target.LEVEL)) > 0
    assert int(site.run(SCORE, "a")) == 0
    assert int(site.run("import numba; numba.__version__ += '.1'" + SCORE, "b")) > 0
    with (site.shipped.parent / "rows.py").open("a") as source:
        source.write("# changed")
    assert int(site.run(SCORE, "c")) > 0


@pytest.mark.skipif(not target.LEVEL, reason="Only x86-64 has levels.")
def test_code_for_another_instruction_set_is_never_loaded(tmp_path):
    site, (other,) = Site(tmp_path), target.LEVELS.keys() - {target.LEVEL}
    site.run(SCORE, "a")
    (own,) = tmp_path.glob("a/*/*.loop")
    site.run(ONLY_COMPILE.format(str(own)), site.shipped, other)
    assert [path.name for path in site.shipped.glob(f"{other}-*/*")] == [own.name]
    assert int(site.run(SCORE, "b")) > 0


def test_a_terminal_is_told_once_that_code_is_being_compiled(monkeypatch, capsys):
    monkeypatch.setattr(store, "own_folders", lambda: [Path(__file__) / "under a file"])
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    store._say_so.cache_clear()
    triple = loop()(lambda value: 3 * value)
    assert (triple(1), triple(0.5)) == (3, 1.5)
    assert capsys.readouterr().err.count("compiling") == 1


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("job", [*rehearsals.EVERYDAY, *rehearsals.THE_REST[-2:]])
def test_a_wheel_s_rehearsals_run_compiled_code(job):
    called = set()

    def note(frame, event, _):
        called.add(Path(frame.f_code.co_filename).parent)

    sys.setprofile(note)  # Numba reports its loops' calls to a profiler.
    try:
        job()
    finally:
        sys.setprofile(None)
    assert store.SHIPPED.parent in called


def test_an_install_s_build_has_all_that_its_rehearsals_import():
    root = Path(rehearsals.__file__).parents[1]
    source = (root / "precompile/backend.py").read_text()
    needed = ast.literal_eval(source.partition("_FOR_A_FIT = ")[2].partition(")")[0] + ")")
    lines = tomllib.loads((root / "pyproject.toml").read_text())["project"]["dependencies"]
    others = [line.split(">")[0].replace("-", "_") for line in lines if not line.startswith(needed)]
    hide = f"import sys; sys.modules.update(dict.fromkeys({others}))\n"
    code = "from precompile.rehearsals import mm; mm.SVC, mm.SVR, mm.LinearSVC, mm.LinearSVR"
    subprocess.run([sys.executable, "-c", hide + code], cwd=root, check=True)

"""Runs every example: the scripts, and the Python and the commands in each page."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import matplotlib
import numpy as np
import polars as pl
import pytest
from sklearn.datasets import dump_svmlight_file

import maxmargin
from tests.samples import noisy

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^ *```(python|sh)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)

matplotlib.use("agg")


def write_stand_ins():
    """Make small files under the names that the pages use for a reader's own data."""
    shutil.copytree(ROOT / "examples", "examples")
    X, y = noisy(60, 3)
    for part in ("train", "test"):
        dump_svmlight_file(X, y, f"a9a.{part}.svm.xz", zero_based=False)
        Path(f"{part}.conll").write_text("The DT B-NP\ncat NN I-NP\nsleeps VBZ B-VP\n\n" * 2)
    Path("parts").mkdir()
    pl.DataFrame(X).with_columns(y=y).write_parquet("parts/0.parquet")
    pl.DataFrame(X).with_columns(state=y, run=np.arange(60) // 6).write_csv("readings.csv")
    tags = [",".join(np.array(["art", "law"])[row[:2] > 0]) for row in X]
    pl.DataFrame(X).with_columns(tags=np.array(tags)).write_csv("articles.csv")
    pl.DataFrame(X).with_columns(grade=y, query=np.arange(60) // 6).write_csv("results.csv")


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=lambda p: p.name
)
@pytest.mark.filterwarnings("ignore:.*edge of the grid")
def test_a_pages_examples_run(page, cli):
    write_stand_ins()
    names = {}
    for language, code in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(compile(textwrap.dedent(code), page.name, "exec"), names)
            continue
        for line in code.splitlines():
            # A command with an address speaks of the reader's own cluster.
            if line.startswith("maxmargin ") and "tcp://" not in line:
                result = cli("", *shlex.split(line, comments=True)[1:])
                assert result.status == 0, result.err


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (name or page.name)
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
@pytest.mark.filterwarnings("ignore:Glyph")
def test_a_script_draws_its_picture(script, in_tmp):
    runpy.run_path(str(script))
    assert Path(f"{script.stem}.png").stat().st_size > 10_000


def test_the_site_builds_without_a_warning(in_tmp):
    for folder in ("docs", "examples"):
        shutil.copytree(ROOT / folder, folder, ignore=shutil.ignore_patterns("generated"))
    for name in ("README.md", "CHANGELOG.md", "LICENSE"):
        shutil.copy(ROOT / name, name)
    command = [sys.executable, "-m", "sphinx", "-qW", "-c", "docs", ".", "site"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr

    pages = {page.stem for page in Path("site/docs/generated").glob("*.html")}
    for name in (top := set(maxmargin.__all__)):
        members = getattr(getattr(maxmargin, name), "__all__", None)
        wanted = [name] if members is None else [f"{name}.{m}" for m in members if m not in top]
        assert pages >= {f"maxmargin.{page}" for page in wanted}

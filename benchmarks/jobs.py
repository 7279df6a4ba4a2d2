"""Whole jobs: one `--auto` command each, scored on every fifth row of a public table."""

import json
import lzma
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks import datasets, tables
from maxmargin._caller import flag


@dataclass(frozen=True)
class Job:
    name: str
    file: str
    options: dict[str, Any]
    metric: str

    def write(self, folder: Path) -> tuple[Path, Path]:
        """Return the files to train on and to test on."""
        raw, name = datasets.path(self.file).read_bytes(), self.file.removesuffix(".xz")
        lines = (raw if name == self.file else lzma.decompress(raw)).splitlines(keepends=True)
        header, rows = (lines[:1], lines[1:]) if name.endswith(".csv") else ([], lines)
        held_out = rows[4::5]
        del rows[4::5]
        (training := folder / f"train.{name}").write_bytes(b"".join(header + rows))
        (test := folder / f"test.{name}").write_bytes(b"".join(header + held_out))
        return training, test


_IDS = ["PassengerId", "Name", "Ticket", "Cabin"]
JOBS = [
    Job("bank", "bank.csv", {"target": "y", "drop": ["duration"]}, "roc_auc"),
    Job("titanic", "titanic.csv", {"target": "Survived", "drop": _IDS}, "accuracy"),
    Job("abalone", "abalone.csv.xz", {"target": "rings", "task": "regress"}, "r2"),
    Job("california", "california_housing.csv.xz", {"target": "median_house_value"}, "r2"),
    Job("thyroid", "thyroid.svm.xz", {"task": "anomaly"}, "roc_auc"),
]


def _run(job: Job, *more: str) -> tuple[dict[str, Any], float]:
    flags = []
    for name, values in job.options.items():
        for value in values if isinstance(values, list) else [values]:
            flags += [flag(name), value]
    with tempfile.TemporaryDirectory() as folder:
        training, test = job.write(Path(folder))
        command = ["-m", "maxmargin", "train", training, "--test", test, "--json", *flags, *more]
        started = time.perf_counter()
        done = subprocess.run([sys.executable, *command], capture_output=True, check=True)
        return json.loads(done.stdout), time.perf_counter() - started


def run(chosen: Callable, cap: float) -> None:
    tables.header("job", "metric", "trivial", "the default", "`--auto`", "seconds")
    for job in JOBS:
        plain, (auto, seconds) = _run(job)[0], _run(job, "--auto")
        scores = (own[job.metric] for own in (auto["baseline"], plain["metrics"], auto["metrics"]))
        cells = (f"{score:z.3f}" for score in scores)
        tables.row(job.name, f"`{job.metric}`", *cells, f"{seconds:.0f}")

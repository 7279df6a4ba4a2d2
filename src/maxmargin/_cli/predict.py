"""`maxmargin predict`."""

import csv
import io
import re
import sys
from pathlib import Path
from typing import IO, Any

from maxmargin._cli import scoring
from maxmargin._cli.dataset import Dataset, spelled_classes
from maxmargin._cli.options import Reading
from maxmargin._cli.output import check_destination
from maxmargin._files import replacing
from maxmargin._formats import load

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


def run(model_path: Path, data_path: Path, reading: Reading, out: Path | None) -> None:
    check_destination(out, "--out", [model_path, data_path])
    model = load(model_path)
    data = scoring.read_for(model, data_path, reading)
    if out is None:
        _write(model, data, sys.stdout)
        return
    with replacing(out) as file:
        text = io.TextIOWrapper(file, encoding="utf-8", newline="", write_through=True)
        _write(model, data, text)
        text.detach()


def _write(model: Any, data: Dataset, file: IO[str]) -> None:
    scores = scoring.class_scores(model, data)
    classes = spelled_classes(model)
    cells = [as_text_cell(label) for label in classes]
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(["prediction", *(["score"] if scores.ndim == 1 else "score_" + classes)])
    columns = scores.reshape(len(scores), -1).T.tolist()
    writer.writerows(
        zip((cells[code] for code in scoring.top_codes(scores)), *columns, strict=True)
    )


def as_text_cell(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    return f"'{text}" if is_formula and not _NUMBER.fullmatch(text) else text

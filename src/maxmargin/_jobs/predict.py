"""`maxmargin predict`."""

import csv
import io
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from maxmargin._files import replacing
from maxmargin._formats import read
from maxmargin._jobs.inputs import files as inputs
from maxmargin._jobs.inputs.dataset import Dataset
from maxmargin._jobs.inputs.tables import resolve
from maxmargin._jobs.options import Reading
from maxmargin._jobs.predictor import Predictor
from maxmargin._jobs.scoring import Scored
from maxmargin._jobs.wording import check_destination, refuse_flags, require_suffix_fits
from maxmargin._model.heads import Classes, Outlier
from maxmargin._terminal import printable

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")

Column = tuple[str, Iterable[Any]]


def run(
    model_path: Path, data_path: Path, reading: Reading, out: Path | None, keep: Sequence[str]
) -> None:
    check_destination(out, "--out", [model_path, data_path])
    require_suffix_fits(out, "--out", "CSV", ".csv")
    model = read(model_path, Predictor.of)
    separator = "\t" if out and out.suffix.lower() == ".tsv" else ","
    with _destination(out) as file:
        writer = csv.writer(file, delimiter=separator, lineterminator="\n")
        for k, (data, answers) in enumerate(_parts(model, data_path, reading)):
            taken = dict(answers)
            kept = ((name + "_in" * (name in taken), cells) for name, cells in _kept(data, keep))
            names, columns = zip(*answers, *kept, strict=True)
            rows = zip(*columns, strict=True)
            if k == 0:
                writer.writerow(map(printable if file.isatty() else str, map(as_text_cell, names)))
            writer.writerows((map(printable, row) for row in rows) if file.isatty() else rows)


@contextmanager
def _destination(out: Path | None) -> Iterator[IO[str]]:
    if out is None:
        yield sys.stdout
        return
    with replacing(out) as file:
        text = io.TextIOWrapper(file, encoding="utf-8", newline="", write_through=True)
        try:
            yield text
        finally:
            text.detach()


def _parts(
    model: Predictor, path: Path, reading: Reading
) -> Iterator[tuple[Dataset, list[Column]]]:
    if model.structure is not None:
        from maxmargin._jobs.inputs import sequences as sequence_input
        from maxmargin._jobs.tasks import tagging  # Only these need an estimator.

        tagged = sequence_input.for_model(model, path, reading, None, labelled=False)
        cells = [as_text_cell(label) for label in model.spelled_classes]
        codes = tagging.predicted_codes(model, tagged)
        yield tagged.data, [("prediction", [cells[code] for code in codes])]
        return
    for data in inputs.stream_for_model(model, path, reading, None, labelled=False):
        yield data, _answers(model, data)


def _answers(model: Predictor, data: Dataset) -> list[Column]:
    scored, head = Scored.of(model, data), model.model.head
    if not isinstance(head, Classes):
        scores = [("score", scored.outputs[:, 0].tolist())] * isinstance(head, Outlier)
        return [("prediction", head.answers(scored.outputs).tolist()), *scores]
    classes = model.spelled_classes
    cells = [as_text_cell(label) for label in classes]
    if head.sharpness is not None:
        names = [f"probability_{label}" for label in classes]
        values = head.probabilities(scored.outputs)
    else:
        values = scored.scores
        names = ["score"] if values.ndim == 1 else [f"score_{label}" for label in classes]
    figures = zip(names, values.reshape(len(values), -1).T.tolist(), strict=True)
    return [("prediction", [cells[code] for code in scored.predicted]), *figures]


def _kept(data: Dataset, keep: Sequence[str]) -> list[Column]:
    if data.written is None:
        refuse_flags({"--keep": keep or None}, "applies only to tables")
    names = [resolve(wanted, data.written.columns, "--keep") for wanted in keep]
    return [
        (name, ["" if cell is None else as_text_cell(str(cell)) for cell in data.written[name]])
        for name in names
    ]


def as_text_cell(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    return f"'{text}" if is_formula and not _NUMBER.fullmatch(text) else text

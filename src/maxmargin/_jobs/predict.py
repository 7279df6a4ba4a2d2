"""The job `predict`. It streams, and starts without scikit-learn or Numba."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from maxmargin._backends.cuda import require_device
from maxmargin._caller import note
from maxmargin._jobs.answering import preparing
from maxmargin._jobs.destinations import check_destination, require_suffix_fits
from maxmargin._jobs.inputs import files
from maxmargin._jobs.inputs.columns import resolve
from maxmargin._jobs.inputs.dataset import Dataset
from maxmargin._jobs.options import Reading, given, refuse
from maxmargin._jobs.predictor import Predictor
from maxmargin._jobs.sheets import write
from maxmargin._jobs.tasks import task_of
from maxmargin._jobs.tasks.base import Column
from maxmargin._jobs.wording import counted
from maxmargin._types import Data, Floats


@dataclass(frozen=True)
class Wanted:
    """What to write beside each answer, and of which rows."""

    keep: list[str] | None = None
    explain: int | None = None
    top: int | None = None


def predict(
    model_path: Path,
    path: Path,
    reading: Reading,
    wanted: Wanted,
    out: Path | None,
    device: str | None,
    scale_file: Path | None,
) -> None:
    """Write the answers to a file, or else to standard output."""
    check_destination(out, "out", [model_path, path, scale_file])
    require_suffix_fits(out, "out", "CSV or a workbook", ".csv or .xlsx")
    model = Predictor.of_any(model_path, scale_file)
    if device is not None:
        require_device(device)
        model = model.on(device)
    if model.structure is not None:
        refuse(given(wanted, "explain", "top"), "does not apply to sequences")
    blocks = _blocks(model, path, reading, wanted)
    write([_highest(blocks, wanted.top)] if wanted.top else (own for own, _ in blocks), out)


def _blocks(
    model: Predictor, path: Path, reading: Reading, wanted: Wanted
) -> Iterator[tuple[list[Column], Floats | None]]:
    """Yield each block's columns, and its rows' priorities if those are needed."""
    task, n_at_odds = task_of(model).settled_by(None), 0
    with preparing(model) as prepare:
        for data in files.stream_for_model(model, path, reading, None, labelled=False):
            answers = task.answer(model, features := prepare(data), data)
            if answers.probabilities is not None:
                n_at_odds += int((answers.probabilities.argmax(axis=1) != answers.predicted).sum())
            columns = [*task.columns(answers), *[("line", data.lines)] * bool(wanted.top)]
            columns += _reasons(model, features, wanted.explain) if wanted.explain else []
            taken = dict(columns)
            columns += [(n + "_in" * (n in taken), c) for n, c in _kept(data, wanted.keep or [])]
            if wanted.top:
                yield columns, task.priority(answers)
            else:
                yield _with_blank_rows(columns, data), None
    if n_at_odds:
        why = "the threshold" if model.model.head.threshold else "class weights"
        note(
            f"for {counted(n_at_odds, 'row')}, the prediction is not the likeliest class. The "
            f"probabilities say how often each class occurs, but the predictions follow {why}."
        )


def _with_blank_rows(columns: list[Column], data: Dataset) -> list[Column]:
    """Leave a row for each that was skipped, so that the answers fit beside the file's rows."""
    if not data.skipped:
        return columns
    places = np.searchsorted(data.lines, data.skipped)
    return [(name, np.insert(values.astype(object), places, "")) for name, values in columns]


def _highest(blocks: Iterable[tuple[list[Column], Floats | None]], n_rows: int) -> list[Column]:
    """Keep the best rows so far. Of equal ones, the earlier comes first."""
    best: list[Column] = []
    priorities = np.empty(0)
    for columns, own in blocks:
        if best:
            columns = [(n, np.append(a, b)) for (n, a), (_, b) in zip(best, columns, strict=True)]
        priorities = np.append(priorities, own)  # type: ignore[arg-type]
        order = np.argsort(-priorities, kind="stable")[:n_rows]
        best, priorities = [(name, values[order]) for name, values in columns], priorities[order]
    return best


def _reasons(model: Predictor, features: Data, count: int) -> list[Column]:
    from maxmargin._jobs.explain import Explainer

    names, parts = Explainer.of(model).largest(features, count)
    pairs = [
        ((f"reason_{k + 1}", names[:, k]), (f"part_{k + 1}", parts[:, k]))
        for k in range(names.shape[1])
    ]
    return [column for pair in pairs for column in pair]


def _kept(data: Dataset, keep: Sequence[str]) -> list[Column]:
    if data.written is None:
        refuse({"keep": keep or None}, "applies only to tables")
        return []
    known, names = data.written.columns, list[str]()
    for wanted in keep:
        names += (
            known if wanted == "all" and "all" not in known else [resolve(wanted, known, "keep")]
        )
    cells = ((name, data.written[name].to_list()) for name in names)
    return [(n, np.array(["" if c is None else str(c) for c in own], object)) for n, own in cells]

"""`maxmargin inspect`."""

from pathlib import Path

from maxmargin._formats import read
from maxmargin._jobs.describe import column_lines, model_facts, model_lines
from maxmargin._jobs.predictor import Predictor
from maxmargin._jobs.wording import listing, print_json, print_lines


def run(path: Path, as_json: bool) -> None:
    model = read(path, Predictor.of)
    if as_json:
        print_json(model_facts(model))
        return
    base = ", indexed from 0" if model.source.get("zero_based") else ""
    print_lines([
        ("Features", f"{model.n_features:,}{base}"),
        *column_lines(model),
        *([("Classes", listing(model.spelled_classes))] if model.classes is not None else []),
        *model_lines(model),
    ])  # fmt: skip

"""`maxmargin inspect`."""

from pathlib import Path

from maxmargin._cli.dataset import spelled_classes
from maxmargin._cli.describe import column_lines, model_facts, model_lines
from maxmargin._cli.output import listing, print_json, print_lines
from maxmargin._estimators.pipelines import final_step
from maxmargin._formats import load
from maxmargin._model.source import source_of


def run(path: Path, as_json: bool) -> None:
    model = load(path)
    if as_json:
        print_json(model_facts(model))
        return
    base = ", indexed from 0" if source_of(model).get("zero_based") else ""
    print_lines([
        ("Features", f"{final_step(model).n_features_in_:,}{base}"),
        *column_lines(model),
        *([("Classes", listing(spelled_classes(model)))] if hasattr(model, "classes_") else []),
        *model_lines(model),
    ])  # fmt: skip

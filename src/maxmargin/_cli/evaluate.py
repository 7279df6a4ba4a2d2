"""`maxmargin evaluate`."""

from pathlib import Path

from maxmargin._cli import scoring
from maxmargin._cli.options import Reading
from maxmargin._cli.output import counted, print_json, print_lines
from maxmargin._formats import load


def run(model_path: Path, data_path: Path, reading: Reading, as_json: bool) -> None:
    model = load(model_path)
    data = scoring.read_for(model, data_path, reading)
    accuracy = scoring.accuracy(model, data)
    if as_json:
        print_json({"n_rows": len(data.y), "accuracy": accuracy})
    else:
        rows = counted(len(data.y), "row")
        print_lines([("Data", f"{data.name}: {rows}"), ("Accuracy", f"{accuracy:.2%}")])

"""`maxmargin export`."""

from pathlib import Path

from maxmargin._formats import export, load
from maxmargin._jobs.wording import check_destination, print_lines


def run(model_path: Path, to: str, out: Path) -> None:
    check_destination(out, "--out", [model_path])
    export(load(model_path), out, to)
    print_lines([("Saved", f"{out}, for {to}")])

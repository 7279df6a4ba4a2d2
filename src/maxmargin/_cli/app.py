"""The commands and their flags. Work is imported on demand, so that `--help` is instant."""

from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

import maxmargin
from maxmargin._jobs import options

Options = TypeVar("Options")

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _flag(panel: str, help: str, *names: str, **settings: Any) -> Any:
    if names and names[0].startswith("--"):  # A switch, whose type would only confuse.
        settings["metavar"] = " "
    return typer.Option(*names, help=help, rich_help_panel=panel, show_default=False, **settings)


def _gather(kind: type[Options], arguments: dict[str, Any]) -> Options:
    return kind(**{field.name: arguments[field.name] for field in fields(kind)})  # type: ignore[arg-type]


Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")]
Data = Annotated[Path, typer.Argument(metavar="DATA", help="A data file, which may be compressed.")]
Json = Annotated[bool, _flag("Results", "Print one JSON object.", "--json")]
Format = Annotated[
    options.Format | None, _flag("Reading", "svmlight, table or conll.", metavar="NAME")
]
MaxFeatures = Annotated[
    int | None,
    _flag("Reading", "The largest svmlight index to accept.", min=1, max=2**31 - 2, metavar="N"),
]
Sep = Annotated[str | None, _flag("Reading", "The separator between cells.", metavar="CHAR|tab")]
Decimal = Annotated[str | None, _flag("Reading", "The decimal mark.", metavar=".|,")]
Encoding = Annotated[str | None, _flag("Reading", "The text's encoding.", metavar="NAME")]
Header = Annotated[
    bool | None, _flag("Reading", "The first row names the columns.", "--header/--no-header")
]
Sheet = Annotated[str | None, _flag("Reading", "The workbook's sheet.", metavar="NAME|N")]
Report = Annotated[
    Path | None, _flag("Results", "Write a report with pictures.", metavar="FILE.html")
]


def _column(help: str) -> Any:
    return _flag("Data (COL is a name, a position from 1, or 'last')", help, metavar="COL")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"maxmargin {maxmargin.__version__}")
        raise typer.Exit


@app.callback()
def _main(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_show_version)
    ] = False,
) -> None:
    """Fast support vector machines that prove how close they are to the optimum."""


# fmt: off
@app.command()
def train(
    data: Annotated[list[Path], typer.Argument(metavar="DATA", help="Training files.")],
    out: Annotated[Path | None, _flag("Results", "Save the model here.", metavar="MODEL")] = None,
    cv: Annotated[int | None, _flag(
        "Results", "Cross-validate on K folds.", min=2, metavar="K")] = None,
    test: Annotated[Path | None, _flag("Results", "Score on this file.", metavar="FILE")] = None,
    as_json: Json = False,
    report: Report = None,
    target: Annotated[str | None, _column("The column to predict.")] = None,
    weight: Annotated[str | None, _column("A column of row weights.")] = None,
    sequence: Annotated[str | None, _column("Tag runs of rows that share this column.")] = None,
    numeric: Annotated[list[str] | None, _column("Treat as numbers. May be repeated.")] = None,
    categorical: Annotated[list[str] | None, _column("Treat as categories. Likewise.")] = None,
    text: Annotated[list[str] | None, _column("Treat as free text. Likewise.")] = None,
    drop: Annotated[list[str] | None, _column("Leave out. Likewise.")] = None,
    scale: Annotated[bool | None, _flag(
        "Model", "Scale the features (default: in tables).", "--scale/--no-scale")] = None,
    format: Format = None,
    sep: Sep = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    header: Header = None,
    sheet: Sheet = None,
    max_features: MaxFeatures = None,
    C: Annotated[float | None, _flag("Model", "The weight of the loss (default 1).", "-C")] = None,
    hard_margin: Annotated[bool, _flag(
        "Model", "Allow no violation of the margin.", "--hard-margin")] = False,
    tune: Annotated[bool, _flag(
        "Model", "Choose C, and gamma, by cross-validation.", "--tune")] = False,
    probability: Annotated[bool, _flag("Model", "Add probabilities.", "--probability")] = False,
    loss: Annotated[options.Loss | None, _flag(
        "Model", "hinge (default), squared_hinge or smooth_hinge.", metavar="NAME")] = None,
    margin: Annotated[float | None, _flag("Model", "The score to reach (default 1).")] = None,
    smoothing: Annotated[float | None, _flag("Model", "The width of a smooth loss.")] = None,
    multi_class: Annotated[options.MultiClass | None, _flag(
        "Model", "ovr, ovo, crammer_singer or weston_watkins.", metavar="NAME")] = None,
    class_weight: Annotated[options.ClassWeight | None, _flag(
        "Model", "Give each class the same total weight.")] = None,
    kernel: Annotated[options.Kernel | None, _flag(
        "Model", "linear (default), rbf, poly or sigmoid.", metavar="NAME")] = None,
    gamma: Annotated[str | None, _flag(
        "Model", "The kernel's scale (default scale).", metavar="X|scale|auto")] = None,
    degree: Annotated[int | None, _flag("Model", "For poly: the degree (default 3).")] = None,
    coef0: Annotated[float | None, _flag("Model", "For poly and sigmoid: the constant.")] = None,
    solver: Annotated[options.Solver | None, _flag(
        "Solver", "auto (default), newton, coordinate or sgd.", metavar="NAME")] = None,
    tol: Annotated[float | None, _flag("Solver", "The relative duality gap to prove.")] = None,
    max_time: Annotated[float | None, _flag(
        "Solver", "Stop training after this long, folds and all.", metavar="SECONDS")] = None,
    seed: Annotated[int | None, _flag(
        "Solver", "Seeds the folds and the solver.", min=0, max=2**32 - 1, metavar="N")] = None,
    jobs: Annotated[int | None, _flag(
        "Solver", "The number of threads (default: all cores).", metavar="N")] = None,
    scheduler: Annotated[str | None, _flag(
        "Solver", "Train on a Dask cluster, new or running.", metavar="local|ADDRESS")] = None,
    learning_rate: Annotated[float | None, _flag(
        "Solver", "For sgd: a constant rate (default: automatic).")] = None,
    batch_size: Annotated[str | None, _flag(
        "Solver", "For sgd: the rows in a step (default 1).", metavar="N|all")] = None,
    epochs: Annotated[int | None, _flag(
        "Solver", "For sgd: the most passes over the rows.", min=1, metavar="N")] = None,
) -> None:
    """Train a model, and tell how good it is."""
    arguments = locals().copy()
    from maxmargin._jobs.train import run

    job, reading = _gather(options.TrainingJob, arguments), _gather(options.Reading, arguments)
    run(job, reading, _gather(options.Columns, arguments), _gather(options.Recipe, arguments))
# fmt: on


@app.command()
def predict(
    model: Model,
    data: Data,
    out: Annotated[
        Path | None, _flag("Results", "Write here, not to stdout.", metavar="FILE")
    ] = None,
    keep: Annotated[list[str] | None, _column("Copy to the output. May be repeated.")] = None,
    format: Format = None,
    sep: Sep = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    header: Header = None,
    sheet: Sheet = None,
    max_features: MaxFeatures = None,
) -> None:
    """Write a prediction for each row, as CSV."""
    reading = _gather(options.Reading, locals())
    from maxmargin._jobs.predict import run

    run(model, data, reading, out, keep or [])


@app.command()
def evaluate(
    model: Model,
    data: Data,
    target: Annotated[str | None, _column("The labels, if not named as in training.")] = None,
    report: Report = None,
    as_json: Json = False,
    format: Format = None,
    sep: Sep = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    header: Header = None,
    sheet: Sheet = None,
    max_features: MaxFeatures = None,
) -> None:
    """Score a model on labelled rows."""
    reading = _gather(options.Reading, locals())
    from maxmargin._jobs.evaluate import run

    run(model, data, reading, target, report, as_json)


@app.command()
def inspect(model: Model, as_json: Json = False) -> None:
    """Describe a model."""
    from maxmargin._cli.inspect import run

    run(model, as_json)


@app.command()
def export(
    model: Model,
    to: Annotated[options.Runtime, _flag("Results", "The format to write.")],
    out: Annotated[Path, _flag("Results", "The file to write.", metavar="FILE")],
) -> None:
    """Write a model for another program to serve."""
    from maxmargin._cli.export import run

    run(model, str(to), out)

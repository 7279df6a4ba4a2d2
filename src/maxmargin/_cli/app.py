"""The commands and their flags. Work is imported on demand, so that `--help` is instant."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

import maxmargin
from maxmargin._cli.output import complain, print_json, respell, usage_errors
from maxmargin._jobs import options
from maxmargin._jobs.wording import in_two_columns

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


Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")]
Data = Annotated[Path, typer.Argument(metavar="DATA", help="A data file, or - for standard input.")]
Json = Annotated[bool, _flag("Results", "Print one JSON object.", "--json")]
Format = Annotated[
    options.Format | None, _flag("Reading", "svmlight, table or conll.", metavar="NAME")
]
MaxFeatures = Annotated[
    int | None,
    _flag("Reading", "The largest svmlight index to accept.", min=1, max=2**31 - 2, metavar="N"),
]
ZeroBased = Annotated[
    bool | None, _flag("Reading", "svmlight indices count from 0.", "--zero-based/--no-zero-based")
]
Sep = Annotated[str | None, _flag("Reading", "The separator between cells.", metavar="CHAR|tab")]
Decimal = Annotated[str | None, _flag("Reading", "The decimal mark.", metavar=".|,")]
Encoding = Annotated[str | None, _flag("Reading", "The text's encoding.", metavar="NAME")]
Header = Annotated[
    bool | None, _flag("Reading", "The first row names the columns.", "--header/--no-header")
]
Sheet = Annotated[str | None, _flag("Reading", "The workbook's sheet.", metavar="NAME|N")]
Missing = Annotated[
    list[str] | None,
    _flag("Reading", "Means no value. May be repeated. With '', NA is a value.", metavar="TEXT"),
]
SkipRows = Annotated[
    int | None, _flag("Reading", "The number of lines above the table.", min=0, metavar="N")
]
ScaleFile = Annotated[
    Path | None,
    _flag("Reading", "For a LIBSVM or LIBLINEAR model: svm-scale's ranges.", metavar="FILE"),
]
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
    report: Report = None,
    as_json: Json = False,
    auto: Annotated[bool, _flag(
        "Goal", "Find a good model, within --max-time (default 60).", "--auto")] = False,
    task: Annotated[options.Task | None, _flag(
        "Goal", "classify, regress, anomaly, multilabel or rank (default: by the target).",
        metavar="NAME")] = None,
    positive: Annotated[str | None, _flag(
        "Goal", "Of two classes, the one that is sought.", metavar="LABEL")] = None,
    min_recall: Annotated[float | None, _flag(
        "Goal", "Set the threshold to find this share of them.", metavar="X")] = None,
    min_precision: Annotated[float | None, _flag(
        "Goal", "Set the threshold so that this share of finds is right.", metavar="X")] = None,
    interval: Annotated[float | None, _flag(
        "Goal", "For numbers: add ends that hold this share of new targets.", metavar="X")] = None,
    normal: Annotated[str | None, _flag(
        "Goal", "For anomalies: learn only from rows with this label.", metavar="LABEL")] = None,
    cv: Annotated[int | None, _flag(
        "Validation", "Cross-validate on K folds.", metavar="K")] = None,
    test: Annotated[Path | None, _flag("Validation", "Score on this file.", metavar="FILE")] = None,
    holdout: Annotated[float | None, _flag(
        "Validation", "Keep this share of the rows to score on.", metavar="SHARE")] = None,
    metric: Annotated[str | None, _flag(
        "Validation", "What to go by: a scikit-learn scorer, such as f1.", metavar="NAME")] = None,
    group: Annotated[str | None, _flag(
        "Validation", "Keep rows that share this column together. For rank, the queries.",
        metavar="COL")] = None,
    time: Annotated[str | None, _flag(
        "Validation", "Score only on rows that are later in this column.", metavar="COL")] = None,
    target: Annotated[list[str] | None, _column(
        "The column to predict. Repeat it for labels that are 0 or 1.")] = None,
    weight: Annotated[str | None, _column("A column of row weights.")] = None,
    sequence: Annotated[str | None, _column("Tag runs of rows that share this column.")] = None,
    numeric: Annotated[list[str] | None, _column("Treat as numbers. May be repeated.")] = None,
    categorical: Annotated[list[str] | None, _column("Treat as categories. Likewise.")] = None,
    text: Annotated[list[str] | None, _column("Treat as free text. Likewise.")] = None,
    drop: Annotated[list[str] | None, _column("Leave out. Likewise.")] = None,
    day_first: Annotated[bool | None, _flag(
        "Reading", "01/02/2024 is in February.", "--day-first/--no-day-first")] = None,
    ignore_case: Annotated[bool | None, _flag(
        "Reading", "Aa and aa are one value.", "--ignore-case/--no-ignore-case")] = None,
    scale: Annotated[bool | None, _flag(
        "Model", "Scale the features (default: in tables).", "--scale/--no-scale")] = None,
    ranks: Annotated[bool | None, _flag(
        "Model", "Give a table's numbers as their ranks.", "--ranks/--no-ranks")] = None,
    format: Format = None,
    sep: Sep = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    header: Header = None,
    sheet: Sheet = None,
    missing: Missing = None,
    skip_rows: SkipRows = None,
    max_features: MaxFeatures = None,
    zero_based: ZeroBased = None,
    C: Annotated[float | None, _flag("Model", "The weight of the loss (default 1).", "-C")] = None,
    hard_margin: Annotated[bool, _flag(
        "Model", "Allow no violation of the margin.", "--hard-margin")] = False,
    tune: Annotated[bool, _flag(
        "Model", "Choose C, and gamma, by cross-validation.", "--tune")] = False,
    probability: Annotated[bool, _flag("Model", "Add probabilities.", "--probability")] = False,
    class_prior: Annotated[options.ClassPrior | None, _flag(
        "Model", "Leave the class weights in the probabilities, or take them out.")] = None,
    loss: Annotated[options.Loss | None, _flag(
        "Model", "squared_hinge (a linear classifier's default), hinge or smooth_hinge. For "
        "numbers, epsilon_insensitive or squared_epsilon_insensitive.", metavar="NAME")] = None,
    penalty: Annotated[options.Penalty | None, _flag(
        "Model", "l2 (default), or to drop features l1 or elasticnet.", metavar="NAME")] = None,
    l1_ratio: Annotated[float | None, _flag(
        "Model", "For elasticnet: the share of l1 (default 0.5).")] = None,
    epsilon: Annotated[float | None, _flag(
        "Model", "For numbers: errors up to this size cost nothing.")] = None,
    quantile: Annotated[float | None, _flag("Model", "For numbers: predict this quantile.")] = None,
    transform: Annotated[options.Transform | None, _flag(
        "Model", "For numbers: learn the target's sqrt or log.", metavar="NAME")] = None,
    floor: Annotated[bool | None, _flag(
        "Model", "For numbers: never answer below 0.", "--floor/--no-floor")] = None,
    nu: Annotated[float | None, _flag(
        "Model", "The share of anomalies (default 0.05), or of errors in a nu model.")] = None,
    margin: Annotated[float | None, _flag("Model", "The score to reach (default 1).")] = None,
    smoothing: Annotated[float | None, _flag("Model", "The width of a smooth loss.")] = None,
    multi_class: Annotated[options.MultiClass | None, _flag(
        "Model", "ovr, ovo, crammer_singer or weston_watkins.", metavar="NAME")] = None,
    class_weight: Annotated[options.ClassWeight | None, _flag(
        "Model", "Give each class the same total weight.")] = None,
    kernel: Annotated[options.Kernel | None, _flag(
        "Model", "linear (default), rbf, laplacian, poly, sigmoid, chi2, intersection or tanimoto.",
        metavar="NAME")] = None,
    gamma: Annotated[str | None, _flag(
        "Model", "The kernel's scale (default scale), or one for each column, as in 1,0.5,2.",
        metavar="X|scale|auto")] = None,
    degree: Annotated[int | None, _flag("Model", "For poly: the degree (default 3).")] = None,
    coef0: Annotated[float | None, _flag("Model", "For poly and sigmoid: the constant.")] = None,
    max_support: Annotated[int | None, _flag(
        "Model", "The most support vectors, for a small, quick model.", metavar="N")] = None,
    sample: Annotated[int | None, _flag(
        "Model", "Learn from only this many of the rows.", metavar="N")] = None,
    solver: Annotated[options.Solver | None, _flag(
        "Solver", "auto (default), newton, coordinate or sgd.", metavar="NAME")] = None,
    tol: Annotated[float | None, _flag("Solver", "The relative duality gap to prove.")] = None,
    max_time: Annotated[float | None, _flag(
        "Solver", "Stop training after this long, folds and all.", metavar="SECONDS")] = None,
    seed: Annotated[int | None, _flag(
        "Solver", "Seeds the folds and the solver.", min=0, max=2**32 - 1, metavar="N")] = None,
    jobs: Annotated[int | None, _flag(
        "Solver", "The number of threads (default: all cores).", metavar="N")] = None,
    device: Annotated[str | None, _flag(
        "Solver", "cpu (default), a GPU such as cuda or cuda:1, or auto.", metavar="NAME")] = None,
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
    flags = {name: value for name, value in locals().items() if name not in ("data", "as_json")}
    from maxmargin._jobs import summary, train

    with usage_errors():
        job = options.TrainingJob.of(data, flags, verbose=sys.stderr.isatty())
        _, findings = train.train(replace(job, respell=respell))
    if not as_json:
        saved = [("Saved", str(out or "no model: add --out MODEL to keep it"))]
        print(summary.text(findings, respell, saved + [("Report", str(report))] * bool(report)))
        return
    print_json(facts := summary.facts(findings))
    for name, role in facts.get("columns", {}).items():
        if "count as one" in role or (role.startswith("left out") and "as asked" not in role):
            complain("note", f'column "{name}": {role}.')
# fmt: on


@app.command()
def predict(
    model: Model,
    data: Data,
    out: Annotated[
        Path | None, _flag("Results", "Write CSV, TSV or xlsx here, not to stdout.", metavar="FILE")
    ] = None,
    keep: Annotated[
        list[str] | None, _column("Copy to the output, or 'all'. May be repeated.")
    ] = None,
    explain: Annotated[
        int | None, _flag("Results", "Add each row's N main reasons.", min=1, metavar="N")
    ] = None,
    top: Annotated[
        int | None, _flag("Results", "Write only the N top rows, in order.", min=1, metavar="N")
    ] = None,
    device: Annotated[
        str | None,
        _flag(
            "Solver", "For a kernel: cpu, cuda or auto (default: as in training).", metavar="NAME"
        ),
    ] = None,
    format: Format = None,
    sep: Sep = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    header: Header = None,
    sheet: Sheet = None,
    missing: Missing = None,
    skip_rows: SkipRows = None,
    max_features: MaxFeatures = None,
    zero_based: ZeroBased = None,
    scale_file: ScaleFile = None,
) -> None:
    """Write a prediction for each row."""
    reading = options.gather(options.Reading, locals())
    from maxmargin._jobs.predict import Wanted, predict

    with usage_errors():
        predict(model, data, reading, Wanted(keep, explain, top), out, device, scale_file)


@app.command()
def evaluate(
    model: Model,
    data: Data,
    target: Annotated[str | None, _column("The target, if not named as in training.")] = None,
    group: Annotated[str | None, _column("The groups or queries, likewise.")] = None,
    report: Report = None,
    as_json: Json = False,
    format: Format = None,
    sep: Sep = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    header: Header = None,
    sheet: Sheet = None,
    missing: Missing = None,
    skip_rows: SkipRows = None,
    max_features: MaxFeatures = None,
    zero_based: ZeroBased = None,
    scale_file: ScaleFile = None,
) -> None:
    """Score a model on labelled rows."""
    reading = options.gather(options.Reading, locals())
    from maxmargin._jobs import evaluate, summary

    with usage_errors():
        findings = evaluate.evaluate(
            model, data, reading, target, report, group, scale_file, respell
        )
    print_json(summary.facts(findings)) if as_json else print(summary.text(findings, respell, []))


@app.command()
def inspect(model: Model, as_json: Json = False) -> None:
    """Describe a model."""
    from maxmargin._jobs.describe import inspection, model_facts
    from maxmargin._jobs.predictor import Predictor

    found = Predictor.of_any(model)
    print_json(model_facts(found)) if as_json else print(in_two_columns(inspection(found)))


@app.command()
def export(
    model: Model,
    to: Annotated[options.Runtime, _flag("Results", "The format to write.")],
    out: Annotated[Path, _flag("Results", "The file to write.", metavar="FILE")],
    dtype: Annotated[
        options.Precision, _flag("Results", "For onnx and c: the precision.")
    ] = options.Precision.float64,
    scale_file: ScaleFile = None,
) -> None:
    """Write a model for another program to serve."""
    from maxmargin._jobs.destinations import check_destination

    with usage_errors():
        check_destination(out, "out", [model, scale_file])
    maxmargin.export(maxmargin.load(model, scale=scale_file), out, str(to), dtype=str(dtype))
    print(in_two_columns([("Saved", f"{out}, for {to}")]))

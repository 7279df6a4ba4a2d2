"""The HTML report: one file, with no script and no link to anything outside it."""

from collections.abc import Callable
from pathlib import Path

import jinja2

import maxmargin
from maxmargin._files import replacing
from maxmargin._jobs import summary
from maxmargin._jobs.describe import layout_lines, model_lines
from maxmargin._jobs.figures import metric_of, span, title
from maxmargin._jobs.findings import Findings
from maxmargin._jobs.report import choosing, pictures, sentences
from maxmargin._jobs.report.columns import readings
from maxmargin._jobs.report.errors import worst_rows
from maxmargin._jobs.report.influence import influences
from maxmargin._jobs.report.lift import by_tenths
from maxmargin._jobs.wording import under
from maxmargin._terminal import share

_MOST_CLASSES, _WIDEST_CONFUSION = 200, 30
# The table of classes has these, over all rows and not as a mean of folds.
_IN_CLASS_TABLE = ("precision", "recall", "f1")


def write_report(findings: Findings, path: Path | None, respell: Callable[[str], str]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."), autoescape=True,
        undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True,
    )  # fmt: skip
    environment.filters["share"] = share
    best, details = findings.best, findings.details
    names = [name for name in best.names if name not in _IN_CLASS_TABLE or name == best.metric]
    columns, n_classes = influences(findings), len(details.get("classes", ()))
    page = environment.get_template("page.html.jinja").render(
        title=sentences.headline(findings),
        opening=sentences.opening(findings, columns),
        cautions=[respell(text).replace("`", "") for text in sentences.cautions(findings)],
        scored=best.where,
        is_nested=best.kind == "cv" and findings.selected and findings.selected.is_nested,
        metrics=[(title(name), metric_of(name).meaning) for name in names],
        scores=summary.score_columns(best, names),
        spans=[span(name, best.interval(name)) for name in names if best.kind != "train"],
        lift=by_tenths(best),
        sought=sentences.sought(findings),
        details=details,
        n_listed=min(n_classes, _MOST_CLASSES),
        has_confusion="confusion_matrix" in details and n_classes <= _WIDEST_CONFUSION,
        trivial_model=findings.task.trivial_model,
        error_pictures=pictures.of_errors(findings),
        calibration_pictures=pictures.of_calibration(findings),
        worst=worst_rows(findings, [column.name for column in columns]),
        influences=columns,
        influence_method=sentences.influence_method(findings),
        column_pictures=pictures.of_columns(findings, columns),
        readings=readings(findings),
        n_columns=len(findings.model.columns or ()),
        method=[
            summary.data_line(findings),
            *layout_lines(findings.model),
            *under("Notes", [respell(text).replace("`", "") for text in findings.notes]),
            *summary.class_lines(findings),
            *summary.chosen_lines(findings, respell),
            *summary.score_lines(findings),
        ],
        tried=choosing.tried(findings),
        model_pictures=pictures.of_model(findings),
        is_proven=findings.model.model.proof.converged and findings.model.model.proof.gap >= 0,
        proof=model_lines(findings.model),
        proof_pictures=pictures.of_proof(findings),
        version=maxmargin.__version__,
    )
    if path is not None:
        with replacing(path) as file:
            file.write(page.encode())
    return page

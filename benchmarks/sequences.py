"""Chains beside python-crfsuite. Both sides' times include taking in the same Python features."""

import tempfile
from collections.abc import Callable
from functools import partial

import numpy as np

import maxmargin
from benchmarks import cases, datasets, tables
from benchmarks.timing import Timed, alternating, timed
from maxmargin._data.conll import Windows

PEER_CAP = 400
# Each algorithm, with the numbers of epochs that are tried. None is its own stopping rule.
ALGORITHMS = {
    "ap": (3, 10, 30),
    "pa": (3, 10, 30),
    "arow": (3, 10),
    "l2sgd": (3, 10, 30),
    "lbfgs": (None,),
}


def _ocr() -> list:
    words, letters, folds = datasets.ocr_letters()
    X = [[["bias", *map(str, np.flatnonzero(image))] for image in word] for word in words]
    y = [list(map(str, word)) for word in letters]
    return [
        [side[k] for k in np.flatnonzero(is_in)]
        for is_in in (folds != 1, folds == 1)
        for side in (X, y)
    ]


def _conll() -> list:
    parts = []
    for sentences in map(datasets.conll2000, ("train", "test")):
        parts.append([[["bias", *item] for item in sentence] for sentence in Windows(sentences, 2)])
        parts.append([[token[-1] for token in sentence] for sentence in sentences])
    return parts


CASES = [cases.Case("OCR letters", _ocr, 0.1), cases.Case("CoNLL-2000", _conll, 0.1)]


def _crfsuite(X: list, y: list, algorithm: str, n_epochs: int | None):
    import pycrfsuite

    trainer, tagger = pycrfsuite.Trainer(algorithm, verbose=False), pycrfsuite.Tagger()
    trainer.set_params({"max_iterations": n_epochs} if n_epochs else {})
    for features, labels in zip(X, y, strict=True):
        trainer.append(features, labels)
    with tempfile.NamedTemporaryFile() as file:
        trainer.train(file.name)
        tagger.open(file.name)
    return tagger


def _cell(run: Timed) -> str:
    return str(run) if run.was_capped else f"{run}, {run.result:.2%}"


def _run_case(case: cases.Case) -> None:
    X, y, X_test, y_test = case.load()

    def accuracy(answers: list) -> float:
        return float(np.mean(np.concatenate(answers) == np.concatenate(y_test)))

    def theirs(*setting) -> Timed:
        job = partial(_crfsuite, X, y, *setting)
        return timed(job, lambda tagger: accuracy(list(map(tagger.tag, X_test))), PEER_CAP)

    def ours() -> Timed:
        fit = maxmargin.StructuredSVM(C=case.C).fit
        warm_up = partial(fit, X[::99], y[::99])
        return timed(partial(fit, X, y), lambda m: accuracy(m.predict(X_test)), warm_up=warm_up)

    tables.header(case.name, "epochs", "time and accuracy")
    runs = {}
    for algorithm, ladder in ALGORITHMS.items():
        runs |= {(algorithm, n_epochs): theirs(algorithm, n_epochs) for n_epochs in ladder}
        epochs = " / ".join(str(n_epochs or "default") for n_epochs in ladder)
        cells = " / ".join(_cell(runs[algorithm, n_epochs]) for n_epochs in ladder)
        tables.row(f"CRFsuite, `{algorithm}`", epochs, cells)
    best = max(runs, key=lambda setting: runs[setting].result or 0)
    rival, own = alternating(partial(theirs, *best), ours, first=runs[best])
    tables.row(f"`StructuredSVM(C={case.C})`", "default", _cell(own))
    print(
        f"\nCRFsuite's most accurate run, `{best[0]}`, takes {tables.speedup(own, rival)} our "
        f"time, and we are {100 * (own.result - rival.result):+.2f} points from it."
    )


def run(chosen: Callable, cap: float) -> None:
    for case in chosen(CASES) if tables.is_installed("pycrfsuite") else ():
        _run_case(case)

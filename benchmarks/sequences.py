"""Chains beside python-crfsuite. Both sides' times include taking in the same Python features."""

import tempfile
from collections.abc import Callable
from functools import partial

import numpy as np

import maxmargin
from benchmarks import cases, datasets, tables
from benchmarks.timing import timed
from maxmargin._data.conll import Windows

PEER_CAP = 400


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


def _crfsuite(X: list, y: list, path: str):
    import pycrfsuite

    trainer, tagger = pycrfsuite.Trainer(verbose=False), pycrfsuite.Tagger()
    for features, labels in zip(X, y, strict=True):
        trainer.append(features, labels)
    trainer.train(path)
    tagger.open(path)
    return tagger


def _run_case(case: cases.Case) -> None:
    X, y, X_test, y_test = case.load()

    def accuracy(answers: list) -> str:
        return f"{np.mean(np.concatenate(answers) == np.concatenate(y_test)):.2%}"

    fit = maxmargin.StructuredSVM(C=case.C).fit
    ours = timed(
        partial(fit, X, y),
        lambda m: accuracy(m.predict(X_test)),
        warm_up=partial(fit, X[::99], y[::99]),
    )
    if not tables.is_installed("pycrfsuite"):
        tables.row(case.name, case.C, f"{ours}, {ours.result}", "not run", "")
        return
    with tempfile.NamedTemporaryFile() as file:
        theirs = timed(
            partial(_crfsuite, X, y, file.name),
            lambda tagger: accuracy(list(map(tagger.tag, X_test))),
            PEER_CAP,
        )
    tables.row(
        case.name,
        case.C,
        f"{ours}, {ours.result}",
        theirs if theirs.was_capped else f"{theirs}, {theirs.result}",
        tables.speedup(ours, theirs),
    )


def run(chosen: Callable, cap: float) -> None:
    tables.header("case", "C", "StructuredSVM", "python-crfsuite", "ratio")
    for case in chosen(CASES):
        _run_case(case)

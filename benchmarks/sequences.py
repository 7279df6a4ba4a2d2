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
# The numbers of epochs that each side tries. None is an algorithm's own stopping rule.
EPOCHS = (3, 10, 30, 60)
ALGORITHMS = {"ap": EPOCHS, "pa": EPOCHS, "arow": EPOCHS[:2], "l2sgd": EPOCHS, "lbfgs": (None,)}
CS = (0.1, 0.3, 1.0)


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
        parts.append(
            [[["bias", *item] for item in sentence] for sentence in Windows(sentences, [0, 1])]
        )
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

    def ours(C: float, n_epochs: int) -> Timed:
        fit = maxmargin.StructuredSVM(C=C, max_iter=n_epochs).fit
        warm_up = partial(fit, X[::99], y[::99])
        return timed(partial(fit, X, y), lambda m: accuracy(m.predict(X_test)), warm_up=warm_up)

    tables.header(case.name, "epochs", "time and accuracy")
    peers = _climb("CRFsuite, `{}`", ALGORITHMS, theirs)
    own = _climb("`StructuredSVM(C={:g})`", dict.fromkeys(CS, EPOCHS), ours)
    best = max(peers, key=lambda setting: (peers[setting].result or 0, -peers[setting].seconds))
    as_good = [setting for setting, run in own.items() if run.result >= peers[best].result]
    if not as_good:
        print(f"\nNone of our runs is as accurate as CRFsuite's best, `{best[0]}`.")
        return
    quickest = min(as_good, key=lambda setting: own[setting].seconds)
    rival, us = alternating(partial(theirs, *best), partial(ours, *quickest), first=peers[best])
    print(
        f"\nCRFsuite's most accurate run, `{best[0]}`, takes {rival} s. We first match it at "
        f"C={quickest[0]:g} and {quickest[1]} epochs, in {us} s: {tables.speedup(us, rival)}."
    )


def _climb(title: str, ladders: dict, job: Callable[..., Timed]) -> dict[tuple, Timed]:
    """Run each setting for each of its numbers of epochs, and print a row for it."""
    runs = {}
    for setting, ladder in ladders.items():
        runs |= {(setting, n_epochs): job(setting, n_epochs) for n_epochs in ladder}
        epochs = " / ".join(str(n_epochs or "default") for n_epochs in ladder)
        cells = " / ".join(_cell(runs[setting, n_epochs]) for n_epochs in ladder)
        tables.row(title.format(setting), epochs, cells)
    return runs


def run(chosen: Callable, cap: float) -> None:
    for case in chosen(CASES) if tables.is_installed("pycrfsuite") else ():
        _run_case(case)

import dataclasses
import errno
import json
import os
import pickle
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import SplineTransformer

from maxmargin import LinearSVC, load, save
from maxmargin._formats import native
from tests.formats.models import CODES, MODELS, X, answers, fitted

COEF, INTERCEPT = "model.scorer.coef", "model.scorer.intercept"


def _shown(value):
    if dataclasses.is_dataclass(value):
        return {key: _shown(part) for key, part in vars(value).items()}
    return repr(value.toarray() if hasattr(value, "toarray") else value)


@pytest.fixture
def path(tmp_path):
    save(LinearSVC().fit(X, CODES), tmp_path / "m.model")
    return tmp_path / "m.model"


@pytest.mark.parametrize("name", MODELS)
def test_a_model_comes_back_whole(name, path):
    model, X = fitted(name), MODELS[name][1]
    save(model, path)
    loaded = load(path)
    assert answers(loaded, X) == answers(model, X)
    assert repr(loaded) == repr(model)
    before, after = (vars(m[-1] if isinstance(m, Pipeline) else m) for m in (model, loaded))
    assert {key: _shown(value) for key, value in after.items()} == {
        key: _shown(value) for key, value in before.items()
    }


@pytest.mark.parametrize(
    "labels",
    [
        np.array([3, 7, 250], dtype=np.uint8),
        np.array([b"a", b"b", b"\xff"]),
        np.array(["", "=1+1", "男"], dtype=object),
        np.array(["2020-01", "2021-01", "2022-01"], dtype="datetime64[M]"),
    ],
    ids=lambda labels: labels.dtype.name,
)
def test_labels_and_column_names_keep_their_type(labels, path):
    frame = pd.DataFrame(X, columns=list("abcd"))
    save(LinearSVC().fit(frame, labels[CODES]), path)
    assert load(path).classes_.dtype == labels.dtype
    assert load(path).classes_.tolist() == labels.tolist()
    assert load(path).feature_names_in_.tolist() == list("abcd")


def test_any_flipped_byte_or_cut_is_an_error(path):
    content = path.read_bytes()
    for at in [*range(200), *range(200, len(content), 13), len(content) - 1]:
        for damaged in (content[:at], content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(ValueError, match=r"m.model: .*damaged"):
                load(path)


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_a_pickle_is_not_run(path, tmp_path, protocol):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    path.write_bytes(pickle.dumps(Trap(), protocol))
    with pytest.raises(ValueError, match="is a pickle"):
        load(path)
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda doc, arrays: doc.update(format_version=99), "version 99.*Upgrade"),
        (lambda doc, arrays: arrays.update({COEF: np.ones((3, 9))}), "coef is"),
        (lambda doc, arrays: arrays.update({INTERCEPT: np.ones(2)}), "intercept is"),
        (lambda doc, arrays: arrays.update({INTERCEPT: np.full(3, np.nan)}), "NaN"),
        (lambda doc, arrays: arrays.pop("model.head.classes"), "head.classes"),
        (lambda doc, arrays: doc["model"]["object"].update(kind="os.system"), "unknown"),
        (lambda doc, arrays: doc["model"]["object"]["state"].update(predict=1), "predict"),
    ],
)
def test_a_well_sealed_file_that_makes_no_sense_is_refused(path, edit, message):
    with safetensors.safe_open(path, "numpy") as file:
        document = json.loads(file.metadata()["maxmargin"])
    arrays = safetensors.numpy.load_file(path)
    edit(document, arrays)
    path.write_bytes(native.seal(document, arrays))
    with pytest.raises(ValueError, match=message):
        load(path)


def test_a_full_disk_leaves_the_earlier_file_and_no_litter(path, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match=r"No space.*m\.model"):
        save(LinearSVC(C=2).fit(X, CODES), path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_being_killed_while_saving_leaves_the_earlier_file(path):
    before = path.read_bytes()
    script = (
        "import os, sys, maxmargin; model = maxmargin.load(sys.argv[1]).set_params(C=2);"
        "os.fsync = lambda _: os.kill(os.getpid(), 9); maxmargin.save(model, sys.argv[1])"
    )
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == -signal.SIGKILL
    assert path.read_bytes() == before


def test_being_terminated_while_saving_leaves_no_litter_either(path):
    before = path.read_bytes()
    script = (
        "import os, signal, sys, maxmargin; model = maxmargin.load(sys.argv[1]).set_params(C=2);"
        "os.fsync = lambda _: signal.raise_signal(15); maxmargin.save(model, sys.argv[1])"
    )
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == -signal.SIGTERM
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("handler", [signal.SIG_DFL, print])
def test_saving_leaves_the_handler_of_sigterm_as_it_was(handler, path):
    before = signal.signal(signal.SIGTERM, handler)
    save(load(path), path)
    assert signal.signal(signal.SIGTERM, before) is handler


def test_what_cannot_be_saved_is_refused(path):
    with pytest.raises(NotFittedError):
        save(LinearSVC(), path)
    with pytest.raises(TypeError, match="SplineTransformer"):
        save(make_pipeline(SplineTransformer(), LinearSVC()).fit(X, CODES), path)

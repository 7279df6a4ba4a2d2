"""Stored files of every format version. `python -m tests.formats.test_fixtures` adds missing ones.

Beside each model are its answers, and in `attributes/` its fitted attributes, both as the release
that wrote it gave them.
"""

import json
import re

import pytest
import safetensors
import scipy.sparse

import maxmargin
from maxmargin._formats.kinds import KINDS, VALUES
from maxmargin._formats.native import FORMAT_VERSION
from tests.formats import commands, models

CURRENT = models.FIXTURES / f"version_{FORMAT_VERSION}"
every_file = pytest.mark.parametrize(
    "file", sorted(models.FIXTURES.glob("*/*.model")), ids=lambda f: f"{f.parent.name}/{f.stem}"
)


def _answers(file):
    if file.stem in commands.ROWS:
        return commands.answers(file.stem, file)
    return models.answers(maxmargin.load(file), models.MODELS[file.stem][1])


def _attributes(file):
    return json.loads(json.dumps(models.attributes(maxmargin.load(file))))


def _attributes_file(file):
    return file.parent / "attributes" / f"{file.stem}.json"


def assert_holds(found, expected, place=""):
    """A later release may say more, but never anything else."""
    if isinstance(expected, dict) and "values" in expected and "cells" in found:
        *places, values = (part["values"] for part in found["cells"])
        dense = scipy.sparse.coo_array((values, places), found["shape"])
        assert_holds(dense.toarray().tolist(), expected["values"], place)  # It is now sparse.
    elif isinstance(expected, dict):
        for key, value in expected.items():
            assert key in found, f"{place}.{key} has gone"
            assert_holds(found[key], value, f"{place}.{key}")
    elif isinstance(expected, list):
        for k, pair in enumerate(zip(found, expected, strict=True)):
            assert_holds(*pair, f"{place}[{k}]")
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, abs=1e-9, nan_ok=True), place
    else:
        assert (type(found), found) == (type(expected), expected), place


@every_file
def test_a_stored_model_answers_as_it_did(file):
    assert_holds(_answers(file), json.loads(file.with_suffix(".json").read_text()))


@every_file
def test_a_stored_model_has_the_attributes_that_it_had(file):
    assert_holds(_attributes(file), json.loads(_attributes_file(file).read_text()))


@every_file
def test_a_stored_model_can_be_saved_again(file, tmp_path):
    maxmargin.save(maxmargin.load(file), tmp_path / file.name)
    assert_holds(_answers(tmp_path / file.name), _answers(file))
    assert_holds(_attributes(tmp_path / file.name), _attributes(file))


def test_every_kind_of_model_has_a_fixture():
    files, stored = list(CURRENT.glob("*.model")), set()
    assert {file.stem for file in files} == {*models.MODELS, *commands.ROWS}
    for file in files:
        with safetensors.safe_open(file, "numpy") as opened:
            stored.update(re.findall(r'"kind": "(\w+)"', opened.metadata()["maxmargin"]))
    assert stored == {*KINDS, *VALUES}


def add_missing():
    (CURRENT / "attributes").mkdir(parents=True, exist_ok=True)
    for name in (*models.MODELS, *commands.ROWS):
        file = CURRENT / f"{name}.model"
        if not file.exists():
            if name in commands.ROWS:
                commands.write(name, file)
            else:
                maxmargin.save(models.fitted(name), file)
        records = {file.with_suffix(".json"): _answers, _attributes_file(file): _attributes}
        for record, find in records.items():
            if not record.exists():
                record.write_text(json.dumps(find(file)) + "\n")


if __name__ == "__main__":
    add_missing()

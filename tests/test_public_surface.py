"""Every public name, so that none comes or goes by accident.

`python -m tests.test_public_surface` prints today's list.
"""

import enum
import inspect
import json
import tempfile
from pathlib import Path

import typer
from sklearn.pipeline import Pipeline

import maxmargin
from maxmargin._cli import app
from maxmargin._jobs import options
from tests.formats import commands, models

# Between them, these jobs print every key. Each trains on a file, and tests on the same one.
JOBS = [
    ("two.svm", "--cv 2"),
    ("flowers.csv", "--target species"),
    ("words.conll", "--cv 2"),
    ("three.svm", "--task anomaly --auto"),
    ("three.svm", "--task rank"),
    ("three.svm", "--task multilabel --penalty l1"),
]


def _signature(function):
    parameters = inspect.signature(function).parameters.values()
    for position, parameter in enumerate(p for p in parameters if p.name != "self"):
        place = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else f"position {position}"
        yield f"{parameter.replace(annotation=parameter.empty)}, {place}"


def _names(module):
    for name in module.__all__:
        path, value = f"{module.__name__}.{name}", getattr(module, name)
        yield path
        if inspect.ismodule(value):
            yield from _names(value)
            continue
        if not (inspect.isclass(value) and issubclass(value, Warning)):
            yield from (f"{path}({argument})" for argument in _signature(value))
        ours = [kind for kind in getattr(value, "__mro__", ()) if "maxmargin" in kind.__module__]
        for member in {m for kind in ours for m in vars(kind) if m == "__call__" or m[0] != "_"}:
            if not member.endswith("_request"):  # scikit-learn adds these.
                yield f"{path}.{member}"
                if inspect.isfunction(method := getattr(value, member)):
                    yield from (f"{path}.{member}({argument})" for argument in _signature(method))


def _flags():
    for name, command in typer.main.get_command(app).commands.items():
        for parameter in command.params:
            for flag in (*parameter.opts, *parameter.secondary_opts):
                yield f"maxmargin {name} {flag}"
    for kind in vars(options).values():
        if isinstance(kind, enum.EnumType):
            yield from (f"maxmargin {kind.__name__.lower()} choice {choice}" for choice in kind)


def _attributes(model):
    if isinstance(model, Pipeline):
        yield from (line for step in model for line in _attributes(step))
    elif "maxmargin" in type(model).__module__:
        for name in dir(model):
            if name.endswith("_") and not name.startswith("_") and hasattr(model, name):
                yield f"fitted {type(model).__name__}.{name}"
                yield from _attributes(getattr(model, name))


def _json_keys(folder):
    for name, flags in JOBS:
        rows, model = commands.INPUTS / name, folder / "surface.model"
        calls = {
            "train": (rows, *flags.split(), "--test", rows, "--out", model),
            "evaluate": (model, rows),
            "inspect": (model,),
        }
        for command, arguments in calls.items():
            keys = json.loads(commands.run(command, *arguments, "--json"))
            yield from (f"maxmargin {command} --json key {key}" for key in keys)


def surface():
    fitted = (line for name in models.MODELS for line in _attributes(models.fitted(name)))
    with tempfile.TemporaryDirectory() as folder:
        return sorted({*_names(maxmargin), *_flags(), *fitted, *_json_keys(Path(folder))})


def test_the_list_of_public_names_is_current():
    listed = set(Path(__file__).with_name("public_surface.txt").read_text().splitlines())
    found = set(surface())
    assert found == listed, "Update the list. If a name has gone, say so in CHANGELOG.md."


if __name__ == "__main__":
    print("\n".join(surface()))

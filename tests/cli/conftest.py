import json
import sys
import warnings
from dataclasses import dataclass

import pytest

from maxmargin._cli import main


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def column(self):
        """The first cell of each data row."""
        assert self.status == 0, self.err
        return [line.split(",")[0] for line in self.out.splitlines()[1:]]


@pytest.fixture
def cli(in_tmp, capsys, monkeypatch):
    """Run a command in this process, in an empty folder. The first argument is split at spaces."""

    def run(command, *arguments):
        monkeypatch.setattr(sys, "argv", ["maxmargin", *command.split(), *map(str, arguments)])
        monkeypatch.setenv("COLUMNS", "300")
        with warnings.catch_warnings():
            warnings.simplefilter("always", UserWarning)
            with pytest.raises(SystemExit) as exit:
                main()
        return Result(exit.value.code or 0, *capsys.readouterr())

    return run

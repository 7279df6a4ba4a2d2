import json
import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.early
def test_damaged_files_give_only_clear_errors():
    result = subprocess.run(
        [sys.executable, "-m", "tests.fuzz", "600"],
        env={**os.environ, "NUMBA_BOUNDSCHECK": "1"},
        cwd=Path(__file__).parent.parent,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stderr
    reached = json.loads(result.stdout)
    for step in ("read_svmlight", "read_table", "read_conll", "load", "SVC", "LinearSVC"):
        assert reached[step] >= 10, reached

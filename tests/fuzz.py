"""Feeds damaged files to every parser, and what is read to a fit.

    NUMBA_BOUNDSCHECK=1 python -m tests.fuzz ROUNDS [SEED]

Only a result, or a ValueError that names the file, will do. A large allocation fails too.
"""

import copy
import json
import random
import re
import sys
import tempfile
import tracemalloc
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
import safetensors.numpy

import maxmargin
from maxmargin._formats import native
from tests.formats.models import FIXTURES

TOKENS = [
    b"", b" ", b"\n", b"\r", b"\0", b":", b"#", b"-", b".", b"e", b"qid:", b"qi", b"0", b"-1",
    b"nan", b"1e999", b"1e-999", b"9" * 30, b"2147483647", b"134000000", b"\xff\xfe", b"\x1f\x8b",
    b"SV\n", b'"', b",", b";", b"\t", b"\xe9", b"1e200",
]  # fmt: skip
VALUES = [None, -1, 0, 2**40, 1e300, "", "rbf", [], [0], {}, True, {"float": "nan"}, {"dict": []}]
REACHED = Counter()  # how often each reader and each fit has come to its end
SVM = (
    b"svm_type c_svc\nkernel_type %s\ndegree 2\ngamma 0.5\ncoef0 1\nnr_class 3\ntotal_sv 3\n"
    b"rho 0.1 -2 3\nlabel 5 -1 2\nnr_sv 1 1 1\nSV\n1 0.5 1:2 4:1\n-1 2 2:1\n-0.5 -2 3:1e-3\n"
)
TEXTS = [
    (maxmargin.read_svmlight, b"+1 qid:3 1:0.5 7:-2e-3 # c\n-1 3:1 2:0.12345678901234567\n2\n"),
    (
        maxmargin.read_table,
        b'size, "the kind", when\n1.5, a, 2024-01-31\n-2e3, "b, c", \n7, a, NA\n',
    ),
    (maxmargin.read_table, b"Title\n\nx;y;class\n1,5;2.000,1;yes\n3;4;no\n5;;no\n"),
    (maxmargin.read_conll, b"He PRP B-NP\nran VBD B-VP\n\n-DOCSTART- X O\n\nSo RB O\n"),
    (
        maxmargin.load,
        b"solver_type MCSVM_CS\nnr_class 2\nlabel 3 1\nnr_feature 2\nbias 1\nw\n1 -1\n2 -2\n0 1\n",
    ),
    *((maxmargin.load, SVM % kernel) for kernel in (b"linear", b"polynomial", b"rbf")),
    (
        maxmargin.load,
        b"svm_type nu_svr\nkernel_type rbf\ngamma 2\nnr_class 2\ntotal_sv 2\nrho 1\n"
        b"SV\n1 1:2\n-1 3:1\n",
    ),
    (
        maxmargin.load,
        b"solver_type ONECLASS_SVM\nnr_class 2\nnr_feature 2\nbias -1\nrho 1\nw\n1\n2\n",
    ),
]


def damaged_text(rng, content):
    parts = re.split(rb"([\s:,;])", content)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(parts))
        parts[at] = rng.choice(
            [rng.choice(TOKENS), parts[at] + rng.choice(TOKENS), rng.choice(parts)]
        )
    content = b"".join(parts)
    return content[: rng.randrange(len(content) + 1)] if rng.random() < 0.2 else content


def damaged_model(rng, document, arrays):
    """Damage a model and seal it again, since a checksum would stop anything else at the door."""
    document, arrays = copy.deepcopy(document), dict(arrays)
    if rng.random() < 0.5:
        name = rng.choice(sorted(arrays))
        old = arrays[name]
        arrays[name] = np.ascontiguousarray(
            rng.choice([old[:-1], old.ravel(), old.T, old[::-1], old * 100, old.astype(np.int8)])
        )
        return native.seal(document, arrays)
    holder, key = document, "model"
    while isinstance(holder[key], dict | list) and holder[key] and rng.random() < 0.93:
        holder = holder[key]
        key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
    holder[key] = rng.choice(VALUES)
    return native.seal(document, arrays)


def train_on(read):
    """What has been read must give a model, or a message that says what to do."""
    try:
        if isinstance(read, pl.DataFrame):
            read = maxmargin.TableEncoder().fit_transform(read), np.arange(len(read)) % 2
        for kind in (maxmargin.SVC, maxmargin.LinearSVC)[: 1 + (read[0].shape[1] < 1000)]:
            assert len(kind(max_iter=20).fit(*read).predict(read[0])) == len(read[1])
            REACHED[kind.__name__] += 1
    except ValueError as error:
        assert re.search(r"\. [A-Z]|required by", str(error)), error  # noqa: PT017


def check(read, content, path):
    path.write_bytes(content)
    tracemalloc.reset_peak()
    before = tracemalloc.get_traced_memory()[0]
    try:
        result = read(path)
        REACHED[read.__name__] += 1
    except ValueError as error:
        result = error
    assert not isinstance(result, ValueError) or path.name in str(result), result
    assert tracemalloc.get_traced_memory()[1] - before < 4e6 + 200 * len(content)
    if isinstance(result, tuple | pl.DataFrame) and read is not maxmargin.read_conll:
        train_on(result)
    is_svm = type(result).__name__ in maxmargin.svm.__all__
    if is_svm and getattr(result, "n_features_in_", 0) in range(1, 1000):
        try:
            assert result.predict(np.ones((2, result.n_features_in_))).shape[0] == 2
        except ValueError as error:
            assert "overflows" in str(error)  # noqa: PT017


def main(rounds, seed=0):
    rng, models = random.Random(seed), []
    for file in sorted(FIXTURES.glob("*/*.model")):
        with safetensors.safe_open(file, "numpy") as opened:
            models.append(
                (json.loads(opened.metadata()["maxmargin"]), safetensors.numpy.load_file(file))
            )
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "fuzzed"
        for read, content in TEXTS:  # Compiling allocates, so it comes before the measuring.
            path.write_bytes(content)
            read(path)
        tracemalloc.start()
        for _ in range(rounds):
            read, content = rng.choice(TEXTS)
            for case in (
                (read, damaged_text(rng, content)),
                (maxmargin.load, damaged_model(rng, *rng.choice(models))),
            ):
                try:
                    check(*case, path)
                except Exception as error:
                    error.add_note(f"The file began: {case[1][:3000]!r}")
                    raise
    print(json.dumps(REACHED))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

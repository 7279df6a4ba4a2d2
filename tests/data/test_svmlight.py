import bz2
import gzip
import lzma

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from maxmargin import read_svmlight
from maxmargin._data import svmlight
from tests.samples import noisy

CLEAN = b"1 1:0.5 3:-2\n-1\n1 2:1e3\n"
SPELLINGS = {
    "clean": CLEAN,
    "CRLF": CLEAN.replace(b"\n", b"\r\n"),
    "CR": CLEAN.replace(b"\n", b"\r"),
    "byte-order mark": b"\xef\xbb\xbf" + CLEAN,
    "UTF-16": CLEAN.decode().encode("utf-16"),
    "no last newline": CLEAN.strip(),
    "tabs and blank lines": b"\n" + CLEAN.replace(b" ", b" \t").replace(b"\n", b" \n\n"),
    "comments and qid": b"# \xe9: a\n+1 qid:3 1:.5 3:-2.0 # 9:9\n-1 qid:3#x\n1.0 2:+1E+3\n",
    "unsorted": b"1 3:-2 1:0.5\n-1\n1 2:1000\n",
    "gzip": gzip.compress(CLEAN),
    "bzip2": bz2.compress(CLEAN),
    "xz": lzma.compress(CLEAN),
}


@pytest.fixture
def read(tmp_path):
    def read_bytes(content, **options):
        (tmp_path / "data.svm").write_bytes(content)
        return read_svmlight(tmp_path / "data.svm", **options)

    return read_bytes


@pytest.mark.parametrize("block_bytes", [4, 7, 2**20])
@pytest.mark.parametrize("name", SPELLINGS)
def test_files_as_people_save_them(read, name, block_bytes, monkeypatch):
    monkeypatch.setattr(svmlight, "_BLOCK_BYTES", block_bytes)
    X, y = read(SPELLINGS[name])
    assert X.toarray().tolist() == [[0.5, 0, -2], [0, 0, 0], [0, 1000, 0]]
    assert X.has_canonical_format
    assert y.tolist() == [1, -1, 1]


def test_a_large_file_equals_scikit_learns_reading(tmp_path):
    X, y = noisy(5000, 40)
    dump_svmlight_file(X * (X > -1), y, str(tmp_path / "big.svm"), zero_based=False)
    ours, theirs = read_svmlight(tmp_path / "big.svm"), load_svmlight_file(tmp_path / "big.svm")
    assert (ours[0] != theirs[0]).nnz == 0
    assert (ours[1] == theirs[1]).all()


@settings(max_examples=100)
@given(
    numbers=st.lists(st.floats(-1e300, 1e300), min_size=1, max_size=30),
    form=st.sampled_from(["{!r}", "{:.16g}", "{:.18e}", "{:.25e}", "{:.6f}"]),
)
def test_numbers_are_rounded_exactly_as_python_does(read, numbers, form):
    texts = [form.format(number) for number in numbers] + ["9007199254740993", "1e23", "4.9e-324"]
    X, y = read("".join(f"{text} 1:{text}\n" for text in texts).encode())
    assert X.data.tolist() == y.tolist() == [float(text) for text in texts]


@pytest.mark.parametrize("block_bytes", [8, 2**20])
@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b"1 2:1 5:1 2:3", "index 2, but it is repeated"),
        (b"1 2:nan", "'2:nan' does not hold a finite number"),
        (b"1 2:1e999", "'1e999' does not hold a finite number"),
        (b"1 2:1,5", "'2:1,5'"),
        (b"1 2:1e", "'2:1e'"),
        (b"1 2: 3:5", "'2:'"),
        (b"1 -2:5", "not a pair"),
        (b"1 2:5 \0", "not a pair"),
        (b"1,2 2:5", "label '1,2'"),
        (b"2:5 3:1", "write 0 first"),
        (b"1 0:5", "zero_based=True"),
        (b"1 3000000000:1", "limit of 134,217,728 features.*max_features"),
        (b"1 99999999999999999999999:1", "limit"),
    ],
)
def test_a_fault_names_file_and_line(read, line, message, block_bytes, monkeypatch):
    monkeypatch.setattr(svmlight, "_BLOCK_BYTES", block_bytes)
    with pytest.raises(ValueError, match=f"data.svm, line 3: .*{message}"):
        read(b"1 1:1\r\n\r\n" + line + b"\r\n1 1:1\r\n")


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_a_cut_off_archive_is_an_error(read, module):
    with pytest.raises(ValueError, match=r"data.svm, line \d+: the file is cut off"):
        read(module.compress(CLEAN * 1000)[:-12])


def test_width_and_index_base(read):
    assert read(b"1 0:5 2:7", zero_based=True)[0].toarray().tolist() == [[5, 0, 7]]
    assert read(b"1 2:7", n_features=3)[0].toarray().tolist() == [[0, 7, 0]]
    assert read(b"1 200000000:7", max_features=200_000_000)[0].shape == (1, 200_000_000)
    with pytest.raises(ValueError, match="line 1: found index 2, but n_features is 1"):
        read(b"1 2:7", n_features=1)
    with pytest.raises(ValueError, match="no rows"):
        read(b"# nothing\n")
    assert np.array_equal(read(b"1\n2\n")[1], [1, 2])

"""Matches text in an ONNX graph as `TableEncoder` does, by regular expressions in RE2's syntax."""

import re
import unicodedata
from collections.abc import Collection, Sequence

import numpy as np

from maxmargin._data.cells import missing_numbers, missing_words
from maxmargin._data.schema import Column
from maxmargin._formats.onnx_graph import Graph, TensorProto

_SPACE = r"[\s\v\x{85}\p{Z}]"
_ALIKE = {" ": f"{_SPACE}+", "'": "['\u2018\u2019]", '"': '["“”]'}
_PATTERNS_IN_A_NODE = 500  # RE2 limits the size of one.


def is_gap(graph: Graph, texts: str, named: Collection[str], among_numbers: bool = False) -> str:
    numbers = (np.format_float_positional(number, trim="-") for number in missing_numbers(named))
    words = map(re.escape, missing_words(named, among_numbers))
    return _matches(graph, texts, [*words, *map(_pattern, numbers)])


def exact_codes(graph: Graph, texts: str, codes: dict[str, int]) -> str:
    """Any other text gets -1."""
    return graph(
        "LabelEncoder", texts, domain="ai.onnx.ml", keys_strings=list(codes),
        values_int64s=list(codes.values()), default_int64=-1,
    )  # fmt: skip


def category_codes(graph: Graph, column: Column, texts: str) -> str:
    """Follow `codings.codes_of`. Each bit of a code says whether any of half the levels match."""
    keys = column["keys"].tolist()
    others = {same[0]: same for same in column["merged"]}
    seen = (others.get(level, [level]) for level in column["levels"])
    known = {text: code for code, same in enumerate(seen) if keys[code] for text in same}
    codes, apart = graph("Identity", -1), set(column.get("apart", ()))
    patterns = [f"(?-i:{_pattern(key)})" if key.lower() in apart else _pattern(key) for key in keys]
    for bit in (2**k for k in range(len(keys).bit_length())):
        if own := [patterns[code] for code, key in enumerate(keys) if key and (code + 1) & bit]:
            is_set = graph("Cast", _matches(graph, texts, own), to=TensorProto.INT64)
            codes = graph("Add", codes, graph("Mul", is_set, bit))
    if known:  # Training's own spellings may be in forms that no pattern lists.
        exact = exact_codes(graph, texts, known)
        codes = graph("Where", graph("Less", exact, 0), codes, exact)
    gap = keys.index("") if "" in keys else -1
    return graph("Where", is_gap(graph, texts, column.get("missing", ())), gap, codes)


def _pattern(key: str) -> str:
    """Match the texts to which `category_keys` gives this key, but for case and outer spaces."""
    if whole := re.fullmatch(r"(-?)(\d+)", key):
        return rf"\+?{whole[1]}0*{whole[2]}(?:\.0*)?"
    if re.fullmatch(r"-?\d+\.\d*[1-9]", key):
        return f"{re.escape(key)}0*"
    return "".join(map(_character, key)) + "[.。]?" * key[-1:].isalpha()


def _character(character: str) -> str:
    """An accent may be a character of its own."""
    apart = unicodedata.normalize("NFD", character)
    if apart != character:
        return f"(?:{character}|{re.escape(apart)})"
    return _ALIKE.get(character) or re.escape(character)


def _matches(graph: Graph, texts: str, patterns: Sequence[str]) -> str:
    found = None
    for start in range(0, len(patterns), _PATTERNS_IN_A_NODE):
        any_of = "|".join(patterns[start : start + _PATTERNS_IN_A_NODE])
        own = graph.fullmatch(texts, f"(?i){_SPACE}*(?:{any_of}){_SPACE}*")
        found = own if found is None else graph("Or", found, own)
    assert found is not None
    return found

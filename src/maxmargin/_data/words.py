"""Cuts text into terms. Stored vocabularies depend on this, so it is part of the model format."""

import re
import unicodedata

# Thai and Lao, Myanmar, Khmer, kana and Han: scripts that are written without spaces.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0002ffff"

_RUN = re.compile(f"[{UNSPACED}]+")
# `\w` leaves out combining marks, which are letters to the readers of many scripts.
_WORD = re.compile(r"[\w\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff]{2,}")


def terms(text: str) -> list[str]:
    """Return the words, and in scripts without spaces each character and each adjacent pair."""
    if text.isascii():
        return _WORD.findall(text.lower())
    text = unicodedata.normalize("NFKC", text).casefold()
    found = _WORD.findall(_RUN.sub(" ", text))
    for run in _RUN.findall(text):
        found += [*run, *(run[k : k + 2] for k in range(len(run) - 1))]
    return found

"""Turns a text file's bytes into text, whatever it was saved as."""

import codecs
import re

from charset_normalizer import from_bytes

from maxmargin._caller import option
from maxmargin._types import PathLike
from maxmargin.errors import _DataError

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_SAMPLE_BYTES = 200_000
# Byte-order marks of joined files, and what comes along unseen when text is pasted from the web.
_INVISIBLE = re.compile("[\ufeff\u200b\u200e\u200f\u202a-\u202e\u2060]")
_WESTERN = re.compile(
    r"[À-ÿŒœŠšŽžŸ€£¥°µ²³±§©®·«»¿¡ºª½¼¾…\u2013\u2014\u2018\u2019“”„•™\xa0\xad\xb4]"
)


def decode(path: PathLike, content: bytes, encoding: str | None) -> tuple[str, str]:
    """Return the text with line feeds for line ends, and the encoding that was used."""
    encoding = encoding or _detect(path, content)
    try:
        text = content.decode(encoding)
    except LookupError:
        raise ValueError(
            f"{encoding!r} is not an encoding. Try utf-8, cp1252 or gb18030."
        ) from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        problem = f"this line is not valid {encoding}. Name its encoding with {option('encoding')}."
        raise _DataError(path, line, problem) from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        problem = (
            "there is a NUL byte here, so this is not a text file, or a damaged one. "
            "Save it again as text, or a table as xlsx or Parquet."
        )
        raise _DataError(path, line, problem)
    if not text.isascii():
        text = _INVISIBLE.sub("", text)
    if "\r" in text:
        text = re.sub("\r+\n|\r", "\n", text)
    return text.rstrip("\x1a"), encoding


def _detect(path: PathLike, content: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if content.startswith(mark):
            return encoding
    head = content[:2000]
    if head.count(0) > len(head) / 8:
        return "utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be"
    if content.startswith(codecs.BOM_UTF8) or b"\0" in head or _looks_utf8(content):
        return "utf-8"
    sample = b"\n".join(line for line in content.splitlines() if not line.isascii())
    if len(sample) > _SAMPLE_BYTES:
        sample = sample[: sample.rfind(b"\n", 0, _SAMPLE_BYTES)]
    # General detectors need more text than a table's few distinct words, so the two commonest
    # cases are told by their own signs first.
    if _looks_western(sample):
        return "cp1252"
    if _looks_chinese(sample):
        return "gb18030"
    best = from_bytes(sample).best()
    if best is None:
        problem = f"the text's encoding can't be told. Name it with {option('encoding')}."
        raise _DataError(path, None, problem)
    return best.encoding


def _looks_utf8(content: bytes) -> bool:
    """A few bad bytes among good ones are damage, which `decode` reports by line."""
    if content.isascii():
        return True
    text = content.decode(errors="replace")
    n_damaged = text.count("\ufffd") - content.count("\ufffd".encode())
    n_beyond_ascii = len(text) - len(text.encode("ascii", "ignore"))
    return n_beyond_ascii > 5 * n_damaged


def _looks_western(sample: bytes) -> bool:
    """Accents come singly among ASCII letters, whereas other scripts fill whole words."""
    runs = re.findall(rb"[\x80-\xff]+", sample)
    text = b"".join(runs).decode("cp1252", errors="replace")
    n_lone = sum(len(run) == 1 for run in runs)
    n_in_words = len(re.findall(rb"[a-zA-Z][\x80-\xff]{2}(?![\x80-\xff])", sample))
    return n_lone + n_in_words > 0.7 * len(runs) and len(_WESTERN.findall(text)) > 0.95 * len(text)


def _looks_chinese(sample: bytes) -> bool:
    """Chinese text is nearly all in GB2312's first level, which other scripts' bytes often miss."""
    try:
        characters = [c.encode("gb18030") for c in set(sample.decode("gb18030")) if not c.isascii()]
    except UnicodeDecodeError:
        return False
    n_common = sum(
        c[-1] >= 0xA1 and (0xB0 <= c[0] <= 0xD7 or c[0] in b"\xa1\xa3") for c in characters
    )
    is_korean = len(characters) > 15 and all(c[0] <= 0xC8 for c in characters)
    return n_common > 0.75 * len(characters) and not is_korean

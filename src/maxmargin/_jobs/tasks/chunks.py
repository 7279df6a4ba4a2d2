"""The chunks, such as names, that a sentence's tags mark."""

import re
from collections.abc import Collection, Sequence

# BILOU's Last and Unit, and BMEWO's Middle and Whole, in the letters of IOBES.
_PLACES = dict(zip("BIESLUMW", "BIESESIS", strict=True))
_FORMS = (
    re.compile(r"(?P<place>[BIESLUMW])(?:[-_](?P<kind>.+))?"),
    re.compile(r"(?P<kind>.+)[-_](?P<place>[BIESLUMW])"),
)


def _parsed(tag: str) -> tuple[str, str | None]:
    match = _FORMS[0].fullmatch(tag) or _FORMS[1].fullmatch(tag)
    return (_PLACES[match["place"]], match["kind"] or "") if match else ("O", None)


def mark_chunks(tags: Collection[str]) -> bool:
    """Say whether these are the tags of a scheme such as IOB2, IOBES or BILOU."""
    all_fit = all(tag == "O" or _parsed(tag)[0] != "O" for tag in tags)
    has_kinds = any(len(tag) > 1 for tag in tags)
    is_bare_scheme = "B" in tags and not {"I", "E", "L"}.isdisjoint(tags)
    is_usual = any(tag.startswith(("B-", "I-")) for tag in tags)
    return is_usual or (all_fit and (has_kinds or is_bare_scheme))


def chunks(tags: Sequence[str]) -> set[tuple[int, int, str]]:
    """Return the start, end and kind of each chunk. An I- tag that continues nothing starts one."""
    found, start, kind, last_place = set(), 0, None, "O"
    for k, (place, own_kind) in enumerate(map(_parsed, [*tags, "O"])):
        if place in "BSO" or own_kind != kind or last_place in "ES":
            if kind is not None:
                found.add((start, k, kind))
            start, kind = k, own_kind
        last_place = place
    return found

"""What a model remembers of the job that trained it.

It rides on the outermost object of a model, which may be scikit-learn's Pipeline.
"""

from typing import Any, TypedDict

ATTRIBUTE = "__source__"


class Source(TypedDict, total=False):
    """The keys are part of the model format."""

    format: str  # "table", "svmlight" or "conll"
    spellings: dict[Any, str]  # of the classes that are not themselves text
    positive: str  # of two classes, the one that is sought
    is_flipped: bool  # since that class is the first, a job's scores are the model's negated
    share: float  # of the training rows that an anomaly model's boundary was moved to flag
    normal: str  # for anomalies, the label of the other rows
    labels: list[str]  # of a multilabel model: each output's name
    target_scale: float  # of a regression: the deviation that C was multiplied by
    zero_based: bool  # in svmlight
    n_columns: int  # in CoNLL, besides the tag
    inputs: list[int]  # their positions that the model reads; all, in format version 1
    tag: int  # its position; the last, in format version 1
    # The rest is of a table: its layout, and the columns that are not features.
    columns: list[str]
    header: bool
    sep: str
    decimal: str
    encoding: str
    missing: list[str]
    signs: dict[str, str]  # of the columns that had a currency's, or %
    units: dict[str, str]  # from a row below the header
    target: str
    targets: list[str]  # the columns of 0 and 1 that "target" lists, if there are several
    weight: str
    sequence: str
    group: str
    time: str
    encoder: Any  # of a structured model, which can't stand in a Pipeline


def source_of(model: Any) -> Source:
    """Return what a model remembers of its training file: nothing, if Python trained it."""
    return getattr(model, ATTRIBUTE, Source())


def set_source(model: Any, source: Source) -> None:
    vars(model).pop(ATTRIBUTE, None)
    if source:
        setattr(model, ATTRIBUTE, source)

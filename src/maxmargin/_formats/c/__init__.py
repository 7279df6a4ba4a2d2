"""Writes a model as one C99 header, which needs only `math.h` and allocates nothing."""

import math
import re
import textwrap
from typing import Any

import jinja2
import numpy as np

import maxmargin
from maxmargin._arrays import as_dense
from maxmargin._data.cells import missing_numbers
from maxmargin._data.columns import used
from maxmargin._data.roles import CODES
from maxmargin._data.schema import Column
from maxmargin._formats.parts import Parts
from maxmargin._formats.preparation import Encoding, Filling, Scaling, Step
from maxmargin._formats.symbols import XP, Symbol, rounded
from maxmargin._model.heads import WINNERS_EDGE, Classes, Multilabel, Outlier, Votes
from maxmargin._model.scorers import KernelScorer
from maxmargin._model.votes import SUREST_LOG_ODDS

_MOST_FEATURES, _MOST_VALUES = 2**16, 2**24  # for the stack, and for a compiler
_OPERATORS = {"Add": "+", "Sub": "-", "Mul": "*", "Div": "/", "Greater": ">", "Equal": "=="}
_FUNCTIONS = {"Abs": "fabs", "Min": "fmin", "Pow": "pow", "Exp": "exp", "Tanh": "tanh"}


class _Spelling:
    """How one header writes its names and numbers, and what is done with those."""

    def __init__(self, dtype: Any, stem: str) -> None:
        self._dtype, self.suffix = dtype, "f" * (dtype == np.float32)
        self.real = "float" if self.suffix else "double"
        self.name = re.sub(r"^(?![A-Za-z])", "model_", re.sub(r"\W", "_", stem, flags=re.ASCII))

    def number(self, value: Any) -> str:
        own = rounded(value, self._dtype)[()]
        if math.isfinite(own):
            return f"{own!s}{self.suffix}"
        return "NAN" if math.isnan(own) else "-" * bool(own < 0) + "INFINITY"

    def array(self, values: Any) -> str:
        """C has no empty arrays."""
        values = np.asarray(values).ravel()
        spell = str if values.dtype.kind in "iu" else self.number
        text = ", ".join(map(spell, values.tolist())) or "0"
        return (
            "{\n"
            + textwrap.indent(textwrap.fill(text, 88, break_on_hyphens=False), " " * 8)
            + "\n    }"
        )

    def symbol(self, text: str) -> Symbol:
        return Symbol(text, self._write)

    def _write(self, operation: str, *operands: Any) -> str:
        texts = [own if isinstance(own, str) else self.number(own) for own in operands]
        if operation in _OPERATORS:
            return f"({texts[0]} {_OPERATORS[operation]} {texts[1]})"
        return f"{_FUNCTIONS[operation]}{self.suffix}({', '.join(texts)})"


def header(parts: Parts, stem: str) -> str:
    spelling, (scorer, head) = _Spelling(parts.dtype, stem), (parts.model.scorer, parts.model.head)
    points = scorer.support.vectors if isinstance(scorer, KernelScorer) else scorer.coef
    if max(parts.n_features, parts.n_inputs) > _MOST_FEATURES:
        parts.refuse(f"more than {_MOST_FEATURES:,} features")
    if math.prod(points.shape) > _MOST_VALUES:
        mend = "Fit with max_support, or export to onnx"
        parts.refuse(f"more than {_MOST_VALUES:,} weights or vectors' values", mend)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."), undefined=jinja2.StrictUndefined,
        trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True,
    )  # fmt: skip
    environment.filters |= {"number": spelling.number, "array": spelling.array, "quoted": _quoted}
    names, steps = parts.input_names, list(parts.preparation)
    terms: dict[str, Any] = {"kernel": None, "points": as_dense(points), "encoding": None}
    if steps and isinstance(first := steps[0], Encoding):
        names, terms["encoding"] = _encoding(parts, used(first.columns), spelling)
        del steps[0]
    if isinstance(scorer, KernelScorer):
        terms |= _kernel(scorer, spelling)
    task = {Multilabel: "labels", Outlier: "outliers"}.get(type(head), "numbers")
    return environment.get_template("model.h.jinja").render(
        **terms, name=spelling.name, version=maxmargin.__version__, f=spelling.suffix, head=head,
        real=spelling.real, input_names=names,
        n_inputs=len(names) or parts.n_inputs, n_features=parts.n_features,
        steps=list(map(_terms_of, steps)), intercept=scorer.intercept,
        task="classes" if isinstance(head, Classes) else task, has_votes=isinstance(head, Votes),
        surest=SUREST_LOG_ODDS[parts.dtype.itemsize], edge=WINNERS_EDGE[parts.dtype.itemsize],
    )  # fmt: skip


def _quoted(text: Any) -> str:
    """Spell all but plain characters by their bytes, so that no text can become code."""
    plain = re.sub(
        rb"[^\w .,:;=()+<>-]",
        lambda found: b"\\%03o" % found[0][0],
        str(text).encode(errors="replace"),
    )
    return f'"{plain.decode()}"'


def _kernel(scorer: KernelScorer, spelling: _Spelling) -> dict[str, Any]:
    support, vectors = scorer.support, as_dense(scorer.support.vectors)
    kernel, vectors, scales = scorer.kernel.with_one_gamma(vectors, np.ones(vectors.shape[1]))
    formula, (runs, outputs) = kernel.formula, zip(*support.runs(), strict=True)
    x, z, total, sizes = map(spelling.symbol, ("a", "b", "sum", "sizes"))
    own = {
        "term": formula.term(x, z, XP).text, "value": formula.values(total, sizes, XP).text,
        "size": formula.link == "ratio" and (formula.term(x, x, XP) + formula.term(z, z, XP)).text,
        "scales": scales if np.ndim(scorer.kernel.gamma) else None,
        "refuses_negatives": kernel.refuses_negatives, "coefs": support.dual_coef.T,
        "ends": [int(run.stop) for run in runs], "outputs": np.array(outputs),
    }  # fmt: skip
    return {"kernel": own, "points": vectors}


def _terms_of(step: Step) -> dict[str, Any]:
    if isinstance(step, Scaling):
        return {"kind": "scaling", "width": len(step.shift), **vars(step)}
    assert isinstance(step, Filling)
    kept = np.flatnonzero(~np.isnan(step.values))
    own = {"sources": np.append(kept, step.indicated), "values": step.values[kept], "gap": step.gap}
    return {"kind": "filling", "width": len(kept) + len(step.indicated), **own}


def _encoding(
    parts: Parts, columns: list[Column], spelling: _Spelling
) -> tuple[list[str], list[str]]:
    """Return the inputs' names, and an expression for each feature. Follow the codings."""
    names, features, number = list[str](), list[str](), spelling.number
    for column in columns:
        role, name, width = column["role"], column["name"], column.get("width", 1)
        if role not in ("number", "duration", "vector") and column["why"] != CODES:
            parts.refuse(f'the {role} column "{name}"')
        inputs = [f"x[{len(names) + k}]" for k in range(width)]
        names += [f"{name}[{k}]" for k in range(width)] if role == "vector" else [name]
        sentinels = (
            f"{inputs[0]} == {number(v)}" for v in missing_numbers(column.get("missing", ()))
        )
        is_gap = f"({' || '.join([f'isnan({inputs[0]})', *sentinels])})"
        if role == "category":
            features += _codes(column, inputs[0], is_gap, spelling)
        else:
            features += _numbers(column, inputs, is_gap, spelling)
    return names, features


def _codes(column: Column, x: str, is_gap: str, spelling: _Spelling) -> list[str]:
    levels = [f"{x} == {spelling.number(float(key))}" if key else is_gap for key in column["keys"]]
    if not column.get("novelty"):
        return levels
    return [*levels, f"{' || '.join(levels)} ? 0 : {spelling.number(column['novelty'])}"]


def _numbers(column: Column, inputs: list[str], is_gap: str, spelling: _Spelling) -> list[str]:
    number, f, features = spelling.number, spelling.suffix, []
    terms = (np.ravel(column[name]) for name in ("fill", "shift", "divisor"))
    for x, fill, shift, divisor in zip(inputs, *terms, strict=True):
        held = filled = f"({is_gap} ? {number(fill)} : {x})"
        for end, bound in zip(column.get("limits", ()), ("fmax", "fmin"), strict=False):
            held = f"{bound}{f}({held}, {number(end)})" if np.isfinite(end) else held
        if "knots" in column:
            pairs = spelling.array(np.column_stack([column["knots"], column["ranks"]]))
            curve = f"(const {spelling.real}[]){pairs}, {len(column['knots'])}"
            features.append(f"{spelling.name}_rank({held}, {curve})")
        else:
            features.append(f"({held} - {number(shift)}) / {number(divisor)}")
    for end, size in column.get("excesses", ()):
        excess = f"fmax{f}(0, ({filled} - {number(end)}) / {number(size)})"
        features.append(f"log1p{f}({excess})" if column["novelty"] else excess)
    return features + [is_gap] * bool(column.get("marks_gaps"))

"""Both objectives of any fitted model, in long double, from its attributes and its scores."""

import math
import warnings
from decimal import Decimal, localcontext
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
import scipy.sparse

from maxmargin import LinearSVC
from tests.oracles import DEFAULT_SMOOTHING, binary_loss

WIDE = np.longdouble


class Rechecked(NamedTuple):
    """One subproblem."""

    primal: float
    dual: float
    infeasibility: float  # the most by which a constraint is missed, relative to its size
    zero: float = 0.0  # an objective no larger than this is 0, but for float64's rounding

    @property
    def gap(self):
        size = max(abs(self.primal), abs(self.dual))
        if size <= self.zero:
            return 0.0
        return float((self.primal - self.dual) / size) if size < math.inf else math.inf


class Output(NamedTuple):
    """One output, on the rows that take part in it."""

    coefs: np.ndarray
    scores: np.ndarray
    intercept: float
    square: float  # of the model's w; or twice any other penalty on it
    dual_square: float  # of w(alpha); or twice that penalty's conjugate
    norms: np.ndarray  # of the rows, in the feature space

    def times(self, factor):
        linear, squares = (factor * v for v in self[:3]), (factor**2 * v for v in self[3:5])
        return Output(*linear, *squares, self.norms)

    def among(self, rows):
        return self._replace(
            coefs=self.coefs[rows], scores=self.scores[rows], norms=self.norms[rows]
        )


def recheck(model, X, y, weights=None, qid=None):
    return next(rechecks(model, X, y, weights, qid))


def rechecks(model, rows, y, weights=None, qid=None, in_decimals=False):
    """Yield the subproblems for the exact scores, and then for those that a user is given."""
    X, given = _dense(rows).astype(WIDE), map(partial(_given_scores, model, rows), (len(y), 4))
    weights = np.ones(len(X), WIDE) if weights is None else weights.astype(WIDE)
    if type(model).__name__ == "RankSVM":
        queries = np.zeros(len(y)) if qid is None else qid
        yield from ([part] for part in _ranking(model, X, y, weights, queries, given))
        return
    yield _subproblems(model, outputs := _outputs(model, X, y, in_decimals), y, weights)
    for scores in given:
        own = [o._replace(scores=s) for o, s in zip(outputs, scores.T, strict=True)]
        yield _subproblems(model, own, y, weights)


def _given_scores(model, X, step):
    """A few rows at a time are scored in another way than many."""
    score = getattr(model, "decision_function", model.predict)
    if getattr(model, "multi_class", "") == "ovo" and len(model.classes_) > 2:
        # They are each pair's, which `decision_function` counts as votes.
        score = partial(model._from_outputs, np.asarray)
    parts = [score(X[start : start + step]) for start in range(0, X.shape[0], step)]
    return np.concatenate(parts).reshape(X.shape[0], -1).astype(WIDE)


def _subproblems(model, outputs, y, weights):
    C, kind = getattr(model, "C", 1), type(model).__name__
    costs, live = (weights > 0).astype(WIDE) if math.inf == C else C * weights, weights > 0
    if not hasattr(model, "classes_"):
        terms = {"OneClassSVM": _one_class, "NuSVR": _nu_tube}.get(kind, _tube)
        return [terms(model, outputs[0].among(live), y[live].astype(WIDE), costs[live])]
    if model.multi_class in ("crammer_singer", "weston_watkins"):
        if len(outputs) > 1:
            return [_joint(model, [own.among(live) for own in outputs], y[live], costs[live])]
        doubled = _hinge(model, outputs[0].among(live), 2 * y[live] - 1, 2 * costs[live])
        return [Rechecked(doubled.primal / 2, doubled.dual / 2, doubled.infeasibility)]
    terms = _nu_hinge if kind == "NuSVC" else _hinge
    return [
        terms(model, output.among(rows & live), signs[rows & live], costs[rows & live])
        for output, (rows, signs) in zip(outputs, _contests(model, y), strict=True)
    ]


def _dense(values):
    return np.atleast_2d(values.toarray() if scipy.sparse.issparse(values) else values)


def _contests(model, y):
    """Yield each output's rows, and every row's sign."""
    classes = model.classes_
    if y.ndim == 2:
        yield from ((np.ones(len(y), bool), 2 * label - 1) for label in y.T)
    elif model.multi_class == "ovo" and len(classes) > 2:
        for first, second in combinations(classes, 2):
            yield (y == first) | (y == second), np.where(y == first, 1, -1)
    else:
        for label in classes[1:] if len(classes) == 2 else classes:
            yield np.ones(len(y), bool), np.where(y == label, 1, -1)


def _outputs(model, X, y, in_decimals=False):
    intercepts, support = np.ravel(model.intercept_).astype(WIDE), model.support_
    coefs, stored = np.zeros((len(intercepts), len(X)), WIDE), _dense(model.dual_coef_)
    if hasattr(model, "kernel") and getattr(model, "multi_class", "") == "ovo" and np.ndim(y) == 1:
        for k, (i, j) in enumerate(combinations(range(len(model.classes_)), 2)):
            own = y[support] == model.classes_[i], y[support] == model.classes_[j]
            coefs[k, support] = np.select(own, [stored[j - 1], stored[i]])
    else:
        coefs[:, support] = stored
    if in_decimals:
        return _polynomial_outputs(model, X, coefs, intercepts)
    if getattr(model, "kernel", "linear") != "linear":
        products = coefs[:, support] @ _kernel(model, X, support)
        squares = dual_squares = (coefs * products).sum(axis=1)
        diagonal = _diagonal(model, X)
    else:
        w, constant = _dense(model.coef_).astype(WIDE), _constant_feature(model)
        # Coefficients that must sum to 0 do so only to within rounding, which an offset magnifies.
        dual_w = coefs @ (X - X.mean(axis=0) if _must_balance(model) else X)
        products, diagonal = w @ X.T, (X * X).sum(axis=1)
        w = np.column_stack([w, intercepts / (constant or math.inf)])
        dual_w = np.column_stack([dual_w, constant * coefs.sum(axis=1)])
        squares, dual_squares = _penalties(model, w, dual_w)
    scores = products + intercepts[:, None]
    parts = zip(coefs, scores, intercepts, squares, dual_squares, strict=True)
    return [Output(*part, np.sqrt(np.abs(diagonal))) for part in parts]


def _polynomial_outputs(model, X, coefs, intercepts):
    """Slow, but with more digits than any model has."""
    exact, support = np.frompyfunc(lambda value: Decimal(float(value)), 1, 1), model.support_
    rounded, norms = (
        np.vectorize(lambda value: WIDE(str(value)), [WIDE]),
        _diagonal(model, X) ** 0.5,
    )
    with localcontext(prec=150):
        rows, own = exact(X), exact(coefs)
        kernel = (
            exact(model.gamma_) * (rows[support] @ rows.T) + exact(model.coef0)
        ) ** model.degree
        products = own[:, support] @ kernel
        scores, squares = products + exact(intercepts)[:, None], (own * products).sum(axis=1)
    parts = zip(coefs, rounded(scores), intercepts, *[rounded(squares)] * 2, strict=True)
    return [Output(*part, norms) for part in parts]


def _penalties(model, w, dual_w):
    """Return twice the penalty and twice its conjugate, for each output."""
    l1 = {"l2": 0, "l1": 1}.get(getattr(model, "penalty", "l2"), getattr(model, "l1_ratio", 0))
    squares, excess = (2 * l1 * abs(w) + (1 - l1) * w * w).sum(axis=1), (abs(dual_w) - l1).clip(0)
    if l1 == 1:
        return squares, np.where(excess.max(axis=1) <= 1e-9, 0, math.inf)
    return squares, (excess * excess).sum(axis=1) / (1 - l1)


def _kernel(model, X, rows):
    if model.kernel == "precomputed":
        return X[:, rows].T
    if model.kernel == "poly":
        return (model.gamma_ * (X[rows] @ X.T) + model.coef0) ** model.degree
    values = [_ROWS[model.kernel](X, z, model.gamma_) for z in X[rows]]
    return np.reshape(values, (len(rows), len(X)))


def _ratio(values, totals, otherwise):
    return np.where(totals > 0, values / np.where(totals > 0, totals, 1), otherwise)


_ROWS = {
    "rbf": lambda X, z, gamma: np.exp(-(gamma * np.square(X - z)).sum(axis=1)),
    "laplacian": lambda X, z, gamma: np.exp(-(gamma * abs(X - z)).sum(axis=1)),
    "chi2": lambda X, z, gamma: np.exp(-gamma * _ratio(np.square(X - z), X + z, 0).sum(axis=1)),
    "intersection": lambda X, z, _: np.minimum(X, z).sum(axis=1),
    "tanimoto": lambda X, z, _: _ratio(X @ z, np.square(X - z).sum(axis=1) + X @ z, 1),
}


def _diagonal(model, X):
    if model.kernel == "poly":
        return (model.gamma_ * (X * X).sum(axis=1) + model.coef0) ** model.degree
    if model.kernel == "intersection":
        return X.sum(axis=1)
    return X.diagonal() if model.kernel == "precomputed" else np.ones(len(X))


def _constant_feature(model):
    return getattr(model, "intercept_scaling", None) or 0


def _must_balance(model):
    has_intercept = getattr(model, "fit_intercept", type(model).__name__ != "OneClassSVM")
    return has_intercept and not _constant_feature(model)


def _conclude(model, output, loss, gain, misses, zero=0.0, mass=None):
    mass = mass or np.abs(output.coefs).sum() or 1
    imbalance = abs(output.coefs.sum()) / mass * _must_balance(model)
    infeasibility = max(imbalance, *(np.max(miss, initial=0) for miss in misses))
    return Rechecked(output.square / 2 + loss, gain - output.dual_square / 2, infeasibility, zero)


def _hinge(model, output, signs, costs):
    shortfalls, alphas = 1 - signs * output.scores, signs * output.coefs / costs
    if math.inf == model.C:
        loss = 0 if shortfalls.max() <= 1e-9 else math.inf
    else:
        loss = costs @ binary_loss(shortfalls, model.loss)
    smoothing = 0 if math.inf == model.C else DEFAULT_SMOOTHING[model.loss]
    gain = costs @ (alphas - smoothing * alphas**2 / 2)
    limit = math.inf if math.inf == model.C or model.loss == "squared_hinge" else 1
    return _conclude(model, output, loss, gain, [-alphas, alphas - limit])


def _joint(model, outputs, y, costs):
    coefs, scores = (np.column_stack(part) for part in list(zip(*outputs, strict=True))[:2])
    is_own = y[:, None] == model.classes_
    shortfalls = np.maximum(1 + scores - scores[is_own][:, None], 0) * ~is_own
    alphas = -coefs * ~is_own / costs[:, None]
    if model.multi_class == "crammer_singer":
        loss, largest = costs @ shortfalls.max(axis=1), alphas.sum(axis=1).max()
    else:
        loss, largest = costs @ shortfalls.sum(axis=1), alphas.max()
    if math.inf == model.C:
        loss, largest = 0 if shortfalls.max() <= 1e-9 else math.inf, 0
    sums = np.append(coefs.sum(axis=1), coefs.sum(axis=0) * _must_balance(model))
    return Rechecked(
        sum(output.square for output in outputs) / 2 + loss,
        coefs[is_own].sum() - sum(output.dual_square for output in outputs) / 2,
        max(largest - 1, -alphas.min(), np.abs(sums).max() / (np.abs(coefs).sum() or 1)),
    )


def _tube(model, output, y, costs):
    def price(values):
        return 2 * costs * np.where(values > 0, model.quantile, 1 - model.quantile)

    residuals, sizes, is_squared = y - output.scores, np.abs(output.coefs), "squared" in model.loss
    loss = price(residuals) @ np.maximum(np.abs(residuals) - model.epsilon, 0) ** (1 + is_squared)
    gain = output.coefs @ (y - y.mean() * _must_balance(model)) - model.epsilon * sizes.sum()
    alphas = sizes / price(output.coefs)
    if is_squared:
        return _conclude(model, output, loss, gain - sizes @ alphas / 4, [0])
    return _conclude(model, output, loss, gain, [alphas - 1])


def _nu_tube(model, output, y, costs):
    mass, sizes = model.nu * costs.sum(), np.abs(output.coefs)
    loss = mass * model.epsilon_ + costs @ np.maximum(np.abs(y - output.scores) - model.epsilon_, 0)
    misses = sizes / costs - 1, sizes.sum() / mass - 1
    zero = 1e-14 * mass * np.abs(y).max()
    return _conclude(model, output, loss, output.coefs @ (y - y.mean()), misses, zero, mass)


def _nu_hinge(model, output, signs, weights):
    """The user's scores were divided by rho, which the multipliers' sum gives back."""
    if not output.coefs.any():  # There was no time for this subproblem.
        return Rechecked(0.0, -math.inf, 0.0)
    mass = model.nu * weights.sum()
    rho = mass / np.abs(output.coefs).sum()
    output = output.times(rho)
    margins, alphas = signs * output.scores, signs * output.coefs / weights
    if abs(rho - 1) < 1e-9:  # With no margin above 0, they were left as they were.
        rho = np.quantile(margins, min(model.nu, 1), weights=weights, method="inverted_cdf")
    loss = weights @ np.maximum(rho - margins, 0) - mass * rho
    return _conclude(model, output, loss, 0, [-alphas, alphas - 1], _zero(output, weights))


def _one_class(model, output, y, weights):
    mass, alphas = model.nu * weights.sum(), output.coefs / weights
    loss = weights @ np.maximum(-output.scores, 0) + mass * output.intercept
    misses = -alphas, alphas - 1, abs(output.coefs.sum() / mass - 1)
    return _conclude(model, output, loss, 0, misses, _zero(output, weights))


def listed_pairs(y, qid, weights):
    """Return each pair's upper row, its lower row and its weight."""
    upper, lower = np.nonzero(
        (qid[:, None] == qid) & (y[:, None] > y) & (np.outer(weights, weights) > 0)
    )
    return upper, lower, weights[upper] * weights[lower]


def _ranking(model, X, y, weights, qid, given):
    """The model keeps only the multipliers' sums by row, so its dual objective is out of reach.

    Two bounds above that stand in for it: Fenchel and Young's, and another model's objective.
    """
    upper, lower, costs = listed_pairs(y, qid, weights)
    differences, w = X[upper] - X[lower], model.coef_.astype(WIDE)

    def loss(w):
        return model.C * costs @ binary_loss(1 - differences @ w, model.loss)

    rival = LinearSVC(C=model.C / 2, loss=model.loss, fit_intercept=False, max_iter=60, n_jobs=1)
    both = np.vstack([differences, -differences]).astype(float), np.repeat([1, 0], len(costs))
    with warnings.catch_warnings(action="ignore"):
        is_small = differences.size < 100_000
        other = (
            rival.fit(*both, np.tile(costs, 2).astype(float)).coef_[0].astype(WIDE)
            if is_small
            else w
        )
    coefs, firsts = np.zeros(len(X), WIDE), np.unique(qid, return_index=True, return_inverse=True)
    coefs[model.support_] = model.dual_coef_[0]
    dual_w, mass = coefs @ (X - X[firsts[1]][firsts[2]]), np.abs(coefs).sum() or 1
    miss = np.abs(np.bincount(firsts[2], coefs.astype(float))).max() / mass
    dual = min(loss(w) + w @ dual_w - dual_w @ dual_w / 2, other @ other / 2 + loss(other))
    yield Rechecked(w @ w / 2 + loss(w), dual, miss)
    for scores in given:
        shortfalls = 1 - (scores[upper, 0] - scores[lower, 0])
        yield Rechecked(
            w @ w / 2 + model.C * costs @ binary_loss(shortfalls, model.loss), dual, miss
        )


def _zero(output, weights):
    sizes = np.abs(output.coefs)
    summed = (
        1e-13 * (weights @ output.norms + sizes.sum() * output.norms.max()) * (sizes @ output.norms)
    )
    return summed + (1e-12 * sizes.sum() * output.norms.max()) ** 2

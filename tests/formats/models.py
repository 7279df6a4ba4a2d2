"""One small model of each kind that Python trains."""

from pathlib import Path

import numpy as np
import polars as pl
import scipy.sparse
from sklearn import decomposition, feature_selection
from sklearn import preprocessing as pre
from sklearn.base import BaseEstimator, clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import Nystroem, RBFSampler
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, StandardScaler

from maxmargin import (
    SGDSVC,
    SVC,
    SVR,
    LinearSVC,
    LinearSVR,
    NuSVC,
    NuSVR,
    OneClassSVM,
    PathSearchCV,
    RankSVM,
    StructuredSVM,
    TableEncoder,
)
from maxmargin._arrays import as_dense
from maxmargin.structures import Multiclass

FIXTURES = Path(__file__).parent / "fixtures"
X, CODES = (part[::3] for part in load_iris(return_X_y=True))
NAMES = np.array(["setosa", "versicolor", "弗吉尼亚"])[CODES]
LABELS = (X[:, :3] > X[:, :3].mean(axis=0)).astype(int)
TABLE = pl.DataFrame(
    {
        "id": range(50),
        "petal": np.where(X[:, 0] == 5, np.nan, X[:, 2]),
        "width": np.where(X[:, 1] > 3, "Wide", "narrow"),
        "day": [f"2024-01-{10 + k % 9}" for k in range(50)],
        "note": [f"花瓣 size{round(size)}" for size in X[:, 3]],
    }
)
SPELT = pl.DataFrame(
    {
        "mass": [f"{size:.1f} g".replace(".", ",") for size in X[:, 2]],
        "month": [f"{2020 + k % 3}-{1 + k % 12:02}" for k in range(50)],
        "seen": [f"2024-01-{10 + k % 9} {k % 24:02}:30" for k in range(50)],
        "at": [f"{k % 24}:15" for k in range(50)],
        "region": ["NA", "EU", "-999", "EU", ""] * 10,
        "sepal": X[:, :2],
    }
)

NUMBER_STEPS = [
    *(kind() for kind in (pre.RobustScaler, pre.Normalizer, pre.Binarizer, pre.PowerTransformer)),
    *(kind(2, random_state=0) for kind in (decomposition.PCA, decomposition.TruncatedSVD)),
    *(kind(n_components=3, random_state=0) for kind in (Nystroem, RBFSampler)),
    pre.QuantileTransformer(n_quantiles=5),
    pre.PolynomialFeatures(),
    pre.FunctionTransformer(np.log1p),
    feature_selection.SelectKBest(k=2),
    feature_selection.SelectPercentile(percentile=50),
    feature_selection.VarianceThreshold(0.5),
]
COLUMN_STEPS = [
    (make_pipeline(SimpleImputer(strategy="most_frequent"), pre.OneHotEncoder()), ["width"]),
    (pre.OrdinalEncoder(), ["day"]),
    (make_pipeline(CountVectorizer(), TfidfTransformer()), "note"),
]

# For each name: the estimator, its X, its y.
MODELS = {
    "linear_binary": (LinearSVC(C=np.inf), X, CODES == 0),
    "linear_ovr": (LinearSVC(loss="smooth_hinge", class_weight={0: 0, 2: 2.5}), X, CODES),
    "linear_ovo": (LinearSVC(multi_class="ovo"), X, NAMES),
    "linear_joint": (LinearSVC(multi_class="weston_watkins"), X, CODES),
    "sgd": (SGDSVC(multi_class="crammer_singer", tol=0.5), X, CODES),
    "rbf_ovo": (SVC(), X, NAMES),
    "poly_sparse_ovr": (SVC(kernel="poly", multi_class="ovr"), scipy.sparse.csr_array(X), CODES),
    "sigmoid": (SVC(kernel="sigmoid", gamma=0.01), X, CODES == 1),
    "precomputed": (SVC(kernel="precomputed"), X @ X.T, CODES),
    "linear_kernel": (SVC(kernel="linear"), X, CODES),
    "probabilities": (SVC(probability=True), X, NAMES),
    "table": (
        make_pipeline(TableEncoder(text=["note"]), LinearSVC(probability=True)),
        TABLE,
        NAMES,
    ),
    "search": (
        PathSearchCV(make_pipeline(TableEncoder(), SVC()), Cs=[1.0], gammas=[0.1], cv=2),
        TABLE,
        CODES,
    ),
    "chain_named": (
        StructuredSVM(),
        [[{"size": row[2], "wide": row[1] > 3} for row in part] for part in np.split(X, 10)],
        np.split(NAMES, 10),
    ),
    "chain_arrays": (StructuredSVM(C=0.1), np.split(X, 10), np.split(CODES, 10)),
    "multiclass_costs": (
        StructuredSVM(Multiclass([[0, 1, 2], [1, 0, 1], [2, 1, 0]]), C=0.1),
        X,
        CODES,
    ),
    "linear_scaled": (make_pipeline(MaxAbsScaler(), LinearSVC()), X, NAMES),
    "standardised": (make_pipeline(StandardScaler(), SVC()), X, NAMES),
    "imputed": (
        make_pipeline(SimpleImputer(add_indicator=True), MinMaxScaler(clip=True), SVC()),
        np.where(X == 5, np.nan, X),
        CODES,
    ),
    "texts": (make_pipeline(TfidfVectorizer(), LinearSVC()), TABLE["note"].to_list(), CODES),
    "spelt_table": (make_pipeline(TableEncoder(missing=["", -999]), LinearSVC()), SPELT, CODES),
    "named_columns": (LinearSVC(probability=True), pl.DataFrame(X), CODES == 1),
    "first_of_tied": (SVC(break_ties=False, decision_function_shape="ovo"), X, CODES),
    "linear_kernel_ovr": (SVC(kernel="linear", multi_class="ovr", class_weight={1: 2}), X, CODES),
    "sgd_stream": (SGDSVC(n_samples=500), X, CODES),
    "search_linear": (PathSearchCV(LinearSVC(), Cs=[1.0], cv=2, scoring="f1_macro"), X, NAMES),
    "linear_regression": (LinearSVR(quantile=0.9), X[:, :3], X[:, 3]),
    "regression": (make_pipeline(TableEncoder(), SVR()), TABLE, X[:, 3]),
    "regression_linear_kernel": (SVR(kernel="linear"), X[:, :3], X[:, 3]),
    "nu_regression": (NuSVR(kernel="poly"), X[:, :3], X[:, 3]),
    "nu_classes": (NuSVC(nu=0.3, probability=True), X, NAMES),
    "observed_prior": (
        SVC(probability=True, class_prior="observed", class_weight={0: 3}),
        X,
        CODES,
    ),
    "one_class": (OneClassSVM(nu=0.2), X, None),
    "search_regression": (PathSearchCV(NuSVR(kernel="linear"), Cs=[1.0], nus=[0.5]), X, X[:, 3]),
    "l1": (LinearSVC(penalty="l1", C=0.1), X, NAMES),
    "elastic_net_sparsified": (LinearSVR(penalty="elasticnet", C=0.05), X[:, :3], X[:, 3]),
    "multilabel": (LinearSVC(class_weight="balanced"), X, LABELS),
    "multilabel_kernel_sparse": (SVC(), X, scipy.sparse.csr_array(LABELS)),
    "ranking": (RankSVM(), X, CODES),
    "extended": (SVC(kernel="poly", tol=1e-12), X, CODES == 1),
    "few_vectors": (SVC(kernel="laplacian", gamma=[1, 0, 2, 0.5], max_support=6), X, CODES),
    "tanimoto": (SVR(kernel="tanimoto"), X[:, :3], X[:, 3]),
    "number_steps": (make_pipeline(make_union(*NUMBER_STEPS), LinearSVC()), X, CODES),
    "column_steps": (make_pipeline(make_column_transformer(*COLUMN_STEPS), SVC()), TABLE, CODES),
    "from_a_device": (SVC(device="auto"), X, CODES),
}


def fitted(name):
    estimator, X, y = MODELS[name]
    if name.endswith("_stream"):
        return clone(estimator).partial_fit(X, y, classes=y)
    model = clone(estimator).fit(X, y)
    return model.sparsify() if name.endswith("_sparsified") else model


def answers(model, X):
    """Return all that a model says about X, as JSON's types."""
    methods = [m for m in ("predict", "decision_function", "predict_proba") if hasattr(model, m)]
    return {
        method: np.concatenate(
            [np.ravel(row) for row in as_dense(getattr(model, method)(X))]
        ).tolist()
        for method in methods
    }


def attributes(model):
    """Return every public fitted attribute, of a model and of the models in it, as JSON's types."""
    if isinstance(model, Pipeline):
        return [attributes(step) for step in model]
    if hasattr(model, "transformer_weights"):  # Its branches' state shows in the answers.
        return {}
    names = [name for name in dir(model) if name.endswith("_") and not name.startswith("_")]
    found = {name: getattr(model, name) for name in names if hasattr(model, name)}
    return {name: _plain(value) for name, value in found.items() if not callable(value)}


def _plain(value):
    if isinstance(value, BaseEstimator):
        return attributes(value)
    if scipy.sparse.issparse(value):
        cells = value.tocoo()
        return {"shape": list(value.shape), "cells": _plain([*cells.coords, cells.data])}
    if isinstance(value, np.ndarray):
        return {"kind": value.dtype.kind, "values": _plain(value.tolist())}
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value

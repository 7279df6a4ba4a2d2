"""One small model of each kind. `python -m tests.formats.models` adds any missing fixtures."""

import json
from pathlib import Path

import numpy as np
import scipy.sparse
from sklearn.datasets import load_iris
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

import maxmargin
from maxmargin import SGDSVC, SVC, LinearSVC
from maxmargin._formats.native import FORMAT_VERSION

FIXTURES = Path(__file__).parent / "fixtures"
X, CODES = (part[::3] for part in load_iris(return_X_y=True))
NAMES = np.array(["setosa", "versicolor", "弗吉尼亚"])[CODES]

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
    "linear_scaled": (make_pipeline(MaxAbsScaler(), LinearSVC()), X, NAMES),
}


def answers(model, X):
    """Return all that a model says about X, as JSON's types."""
    methods = [m for m in ("predict", "decision_function", "predict_proba") if hasattr(model, m)]
    return {
        method: np.concatenate([np.ravel(row) for row in getattr(model, method)(X)]).tolist()
        for method in methods
    }


if __name__ == "__main__":
    folder = FIXTURES / f"version_{FORMAT_VERSION}"
    folder.mkdir(exist_ok=True)
    for name, (estimator, X, y) in MODELS.items():
        if not (folder / f"{name}.model").exists():
            maxmargin.save(estimator.fit(X, y), folder / f"{name}.model")
            (folder / f"{name}.json").write_text(json.dumps(answers(estimator, X)) + "\n")

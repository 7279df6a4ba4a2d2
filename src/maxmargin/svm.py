"""The names of `sklearn.svm`, for code that says `from sklearn import svm`."""

from maxmargin._estimators.classification import SVC, LinearSVC, NuSVC
from maxmargin._estimators.l1_bound import l1_min_c
from maxmargin._estimators.outlier import OneClassSVM
from maxmargin._estimators.regression import SVR, LinearSVR, NuSVR

__all__ = ["SVC", "SVR", "LinearSVC", "LinearSVR", "NuSVC", "NuSVR", "OneClassSVM", "l1_min_c"]

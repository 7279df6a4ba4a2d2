"""A pytest plugin that puts our classes in the place of scikit-learn's."""

import sklearn.svm

import maxmargin.svm

for name in maxmargin.svm.__all__:
    setattr(sklearn.svm, name, getattr(maxmargin.svm, name))

"""Fits whole models for one task, on any of its rows, and has them answer."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from maxmargin import _clock
from maxmargin._caller import option, silenced
from maxmargin._data.columns import owners_of
from maxmargin._data.encoder import TableEncoder, used_columns, with_plan_of
from maxmargin._estimators.pipelines import with_arrays_inside
from maxmargin._estimators.structured import StructuredSVM
from maxmargin._jobs.inputs.dataset import Dataset
from maxmargin._jobs.options import Recipe
from maxmargin._jobs.predictor import Predictor
from maxmargin._jobs.recipe import build_estimator, follows_trends, source_for
from maxmargin._jobs.sampling import sample_of
from maxmargin._jobs.tasks.base import Answers, Task
from maxmargin._jobs.tasks.regression import Regression
from maxmargin._jobs.wording import listing
from maxmargin._model.source import Source, set_source
from maxmargin._types import Array, Data, Floats
from maxmargin.errors import NeglectWarning, _UsageError


@dataclass(frozen=True)
class Prepared:
    """Rows to fit on, with the step that has learnt to make their features."""

    data: Dataset
    preparation: Any
    features: Data
    seconds: float = 0.0  # that it took to make them

    @property
    def owners(self) -> Array:
        return owners_of(used_columns(self.preparation), self.features.shape[1])

    def take(self, rows: Array) -> "Prepared":
        return Prepared(self.data.take(rows), self.preparation, self.features[rows])


def by_feature(gammas: tuple[float, ...], prepared: Prepared) -> Floats:
    """Give each feature its column's gamma."""
    if len(gammas) != (count := (owners := prepared.owners)[-1] + 1):
        names = listing(column["name"] for column in used_columns(prepared.preparation))
        raise _UsageError(
            f"{option('gamma')} has {len(gammas)} values, but the model reads {count} columns"
            f"{f' ({names})' * bool(names)}. Give one for each, or one for all."
        )
    return np.array(gammas)[owners]


@dataclass(frozen=True)
class Trainer:
    task: Task
    source: Source
    preparation: Any  # unfitted, or None

    def estimator(self, recipe: Recipe) -> Any:
        return build_estimator(type(self.task), recipe, self.source.get("target_scale", 1.0))

    def prepare(self, data: Dataset, rows: Iterable[int] | None = None) -> Prepared:
        chosen = np.arange(len(data)) if rows is None else np.asarray(rows)
        own = replace(data, written=None).take(self.task.learnable(data, chosen))
        if self.preparation is None:
            return Prepared(own, None, own.X)
        with own.naming_places():
            preparation, started = clone(self.preparation), _clock.now()
            features = preparation.fit_transform(own.X)
        return Prepared(own, preparation, features, _clock.now() - started)

    def for_recipe(self, recipe: Recipe, data: Dataset) -> "Trainer":
        """Return the trainer that the options would have given, had they been this recipe's."""
        task, preparation = self.task, self.preparation
        if isinstance(task, Regression):
            task = task.with_transform(recipe.transform, data)
        if isinstance(preparation, TableEncoder):
            extrapolate = follows_trends(type(task), recipe)
            preparation = clone(preparation).set_params(
                ranks=bool(recipe.ranks), extrapolate=extrapolate
            )
        return Trainer(task, source_for(task, recipe, data), preparation)

    def with_roles_of(self, prepared: Prepared) -> "Trainer":
        """Return a trainer for folds, which must not guess other roles than the whole did."""
        if not isinstance(encoder := prepared.preparation, TableEncoder):
            return self
        return replace(self, preparation=with_plan_of(encoder))

    def fit(
        self, recipe: Recipe, prepared: Prepared, max_time: float | None, verbose: bool = False
    ) -> Any:
        svm = self.estimator(recipe).set_params(max_time=max_time, verbose=verbose)
        if isinstance(recipe.gamma, tuple):
            svm.gamma = by_feature(recipe.gamma, prepared)
        if recipe.sample:
            prepared = prepared.take(sample_of(self.task, prepared.data, recipe))
        # A job judges its model on better rows than those that it was fitted on.
        with prepared.data.naming_places(), silenced(NeglectWarning):
            self.task.fit(svm, prepared.features, prepared.data)
        svm.set_params(max_time=recipe.max_time, verbose=False)
        return assemble(prepared.preparation, svm, self.source)

    def answer(self, model: Predictor, data: Dataset, rows: Array) -> Answers:
        """Answer some of the training rows, whose weights count."""
        own = replace(data, written=None).take(rows)
        with own.naming_places():
            features = model.prepare(own.X)[0]
        return replace(self.task.answer(model, features, own), rows=rows, weights=own.weights)


def assemble(preparation: Any, svm: Any, source: Source) -> Any:
    """Return the whole model."""
    model = svm
    if preparation is not None and isinstance(svm, StructuredSVM):
        source = source | Source(encoder=preparation)
    elif preparation is not None:
        model = with_arrays_inside(Pipeline([("prepare", preparation), ("svm", svm)]))
    set_source(model, source)
    return model


def reader_for(preparation: Any, svm: Any, n_features: int, source: Source) -> Predictor:
    """Return a model that can read and prepare rows, though its SVM is still to be fitted."""
    svm = clone(svm)
    if not isinstance(svm, StructuredSVM):
        svm.n_features_in_ = n_features
    return Predictor.of_estimator(assemble(preparation, svm, source))

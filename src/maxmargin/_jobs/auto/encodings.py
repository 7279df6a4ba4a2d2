"""The features of all the rows under each of the preparations that `auto` tries."""

from maxmargin._data.encoder import columns_of
from maxmargin._jobs.inputs.dataset import Dataset
from maxmargin._jobs.options import Recipe
from maxmargin._jobs.trainer import Prepared, Trainer
from maxmargin._types import Data


class Encodings:
    """An encoder never sees the target, so one serves all of a search's folds."""

    def __init__(self, trainer: Trainer, data: Dataset, prepared: Prepared) -> None:
        self.data, self.task, self.first = data, trainer.task, prepared
        self._trainer, self._trainers = trainer, dict[tuple[object, ...], Trainer]()
        self._has_trends = any(own.get("is_held") for own in columns_of(prepared.preparation))
        self._prepared = {self._key(trainer): prepared}
        self._features: dict[tuple[bool, bool], Data] = {}

    def trainer(self, recipe: Recipe) -> Trainer:
        if (key := (recipe.kernel, recipe.ranks, recipe.transform)) not in self._trainers:
            self._trainers[key] = self._trainer.for_recipe(recipe, self.data)
        return self._trainers[key]

    def prepared(self, recipe: Recipe) -> Prepared:
        if (key := self._key(trainer := self.trainer(recipe))) not in self._prepared:
            self._prepared[key] = trainer.prepare(self.data)
        return self._prepared[key]

    def features(self, recipe: Recipe) -> Data:
        """Those of every row, even if a model learns from only some."""
        if len((prepared := self.prepared(recipe)).data) == len(self.data):
            return prepared.features
        if (key := self._key(self.trainer(recipe))) not in self._features:
            X, preparation = self.data.X, prepared.preparation
            self._features[key] = X if preparation is None else preparation.transform(X)
        return self._features[key]

    def _key(self, trainer: Trainer) -> tuple[bool, bool]:
        ranks, extrapolate = (
            getattr(trainer.preparation, n, False) for n in ("ranks", "extrapolate")
        )
        return ranks, extrapolate and self._has_trends

"""Has a model answer new rows, and warns of those that are unlike its training rows."""

from collections.abc import Iterator
from contextlib import contextmanager

from maxmargin._caller import warn
from maxmargin._data.surprises import Surprise
from maxmargin._jobs.inputs.dataset import Dataset
from maxmargin._jobs.predictor import Predictor
from maxmargin._jobs.wording import counted
from maxmargin._types import Data

_MOST_WARNINGS = 10


class Preparer:
    """Makes the features of each block of a file, and counts the surprises in all of them."""

    def __init__(self, model: Predictor) -> None:
        self._model, self._n_rows = model, 0
        self._found: dict[tuple[str, bool], tuple[Surprise, str]] = {}

    def __call__(self, data: Dataset) -> Data:
        with data.naming_places():
            features, surprises = self._model.prepare(data.X)
        self._n_rows += len(data)
        for surprise in surprises:
            name = surprise.column["name"], surprise.cell is None
            earlier, place = self._found.get(name, (None, data.place(surprise.row)))
            self._found[name] = (earlier + surprise if earlier else surprise), place
        return features

    def give_warnings(self) -> None:
        found = list(self._found.values())
        if self._model.svm.kind == "OneClassSVM":
            found = [pair for pair in found if not self._is_sought(pair[0])]
        for surprise, place in found[:_MOST_WARNINGS]:
            warn(surprise.message(place))
        if (n_more := len(found) - _MOST_WARNINGS) > 0:
            warn(f"Values are unlike training's in {counted(n_more, 'more column')} too.")

    def _is_sought(self, surprise: Surprise) -> bool:
        """A few far-off numbers are what an anomaly model is for. Many are another unit."""
        is_number = surprise.cell is not None and surprise.column["role"] != "category"
        return is_number and surprise.count <= self._n_rows / 4


@contextmanager
def preparing(model: Predictor) -> Iterator[Preparer]:
    yield (preparer := Preparer(model))
    preparer.give_warnings()

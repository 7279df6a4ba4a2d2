"""Has a model answer new rows, and warns of those that are unlike its training rows."""

from collections.abc import Iterator
from contextlib import contextmanager

from maxmargin._caller import option, warn
from maxmargin._data.columns import feature_names
from maxmargin._data.surprises import Surprise
from maxmargin._jobs.inputs.dataset import Dataset
from maxmargin._jobs.predictor import Predictor
from maxmargin._jobs.wording import counted
from maxmargin._kernels import Kernel
from maxmargin._types import Data

_MOST_WARNINGS = 10


def check_signs(model: Predictor, features: Data, data: Dataset) -> None:
    """Name the first negative value by its line and its column, if the kernel takes none."""
    kernel = Kernel(model.svm.parameters.get("kernel", "linear")).refuses_negatives
    if kernel and len((cells := (features < 0).nonzero())[0]):
        row, feature = (int(side[0]) for side in cells)
        name = f"feature {feature + (not model.source.get('zero_based'))}"
        if model.columns:
            name = f'"{feature_names(model.columns)[feature]}"'
        raise ValueError(
            f"{data.place(row)}: {name} is negative, and the {kernel} kernel takes no such value.\n"
            f"Correct it, or train with {option('kernel', 'laplacian')}."
        )


class Preparer:
    """Makes the features of each block of a file, and counts the surprises in all of them."""

    def __init__(self, model: Predictor) -> None:
        self._model, self._n_rows = model, 0
        self._found: dict[tuple[str, bool], tuple[Surprise, str]] = {}

    def __call__(self, data: Dataset) -> Data:
        with data.naming_places():
            features, surprises = self._model.prepare(data.X)
        check_signs(self._model, features, data)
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

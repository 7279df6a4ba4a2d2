import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.datasets import load_iris
from sklearn.pipeline import make_pipeline

from maxmargin import SGDSVC, SVC, LinearSVC, OneClassSVM, TableEncoder, losses, plot
from tests.samples import noisy


@pytest.fixture
def ax():
    return Figure().subplots()


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_the_boundary_and_both_margins_lie_where_the_scores_say(ax):
    X, y = noisy(60, 2)
    model = LinearSVC(tol=1e-10).fit(X, y)
    assert plot.boundary(model, X, y, ax=ax) is ax
    lines = [c for c in ax.collections if hasattr(c, "levels") and not c.filled]
    scores = [model.decision_function(p.vertices) for c in lines for p in c.get_paths()]
    assert set(np.concatenate(scores).round(6)) == {-1, 0, 1}
    *_, ringed, crossed = (c.get_offsets().data for c in ax.collections)
    assert np.array_equal(ringed, X[model.support_])
    assert np.array_equal(crossed, X[(2 * y - 1) * model.decision_function(X) < 0.99])


@pytest.mark.parametrize(
    "estimator",
    [LinearSVC(), LinearSVC(multi_class="crammer_singer"), SVC(), SGDSVC(tol=0.5)],
    ids=repr,
)
def test_beyond_two_features_the_title_names_the_projection(ax, estimator):
    X, y = load_iris(return_X_y=True)
    plot.boundary(estimator.fit(X, y), X, y, ax=ax)
    assert ax.get_title("left").startswith("Projection of the scores")
    assert legend_of(ax)[:3] == ["0", "1", "2"]


def test_loss_curves_are_the_losses(ax):
    plot.losses(losses.SquaredHinge(margin=2), ax=ax)
    curves = [line.get_xydata().T for line in ax.lines if len(line.get_xdata()) > 50]
    assert any(np.allclose(y, np.maximum(0, 2 - x) ** 2) for x, y in curves)


@pytest.mark.parametrize("estimator", [LinearSVC(), OneClassSVM()], ids=repr)
def test_convergence_ends_at_the_reported_gap(ax, estimator):
    model = estimator.fit(*noisy(500, 5))
    gaps = plot.convergence(model, ax=ax).lines[0].get_ydata()
    assert gaps[-1] == pytest.approx(model.duality_gap_)


def test_weights_go_by_name_and_names_stay_text(ax):
    X, y = noisy(200, 2)
    frame = pd.DataFrame({r"$\bad{$": X[:, 0], "other": X[:, 1]})
    model = make_pipeline(TableEncoder(), LinearSVC()).fit(frame, np.where(y, "_a", "$b^^$"))
    plot.weights(model, ax=ax)
    drawn = sorted(bar.get_width() for bar in ax.patches)
    assert drawn == pytest.approx(sorted(model[-1].coef_[0]))
    plot.margins(model, frame, model.predict(frame), ax=ax.figure.add_subplot())
    ax.figure.savefig(io.BytesIO())


def test_a_kernel_model_has_no_weights_to_draw(ax):
    with pytest.raises(ValueError, match="linear"):
        plot.weights(SVC().fit(*noisy(30, 2)), ax=ax)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_sparse_weights_draw_as_dense_ones(n_classes):
    rows = np.random.default_rng(0).normal(size=(60, 5))
    model = LinearSVC().fit(rows, rows[:, :n_classes].argmax(axis=1))
    dense = [bar.get_width() for bar in plot.weights(model).patches]
    assert [bar.get_width() for bar in plot.weights(model.sparsify()).patches] == dense

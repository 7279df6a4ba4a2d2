"""`max_time` in every phase. Clocks here are driven by the work done, never by the machine."""

import math
import time
from itertools import count
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from maxmargin import SGDSVC, SVC, LinearSVC, NuSVC, PathSearchCV, StructuredSVM, _clock
from maxmargin._proof import separability
from maxmargin._threads import Threads
from tests.campaign.trial import judge
from tests.samples import noisy

X, Y = noisy(600, 4)
MANY = np.arange(600) % 30


@pytest.fixture
def clock(monkeypatch):
    """Each look at the clock takes a millisecond."""
    ticks = count()
    monkeypatch.setattr(time, "perf_counter", lambda: next(ticks) / 1000)
    monkeypatch.setattr(_clock, "_state", (0.0, math.inf))
    return _clock.now


@pytest.mark.parametrize(
    "model",
    [
        LinearSVC(loss="hinge", multi_class="ovo"),
        LinearSVC(solver="newton", loss="squared_hinge"),
        LinearSVC(solver="newton", loss="smooth_hinge", fit_intercept=False),
        SGDSVC(),
        SVC(),
        NuSVC(),
    ],
    ids=repr,
)
def test_subproblems_that_are_left_have_a_true_gap(model, clock, without_batches):
    with pytest.warns(ConvergenceWarning, match=r"max_time on \d+ of.* before it had started \d+"):
        model.set_params(max_time=0.01, n_jobs=1).fit(X, MANY)
    assert clock() < 0.01 + 0.1 + 1e-3 * len(model.intercept_) + 0.05
    assert not judge(model, X, MANY)[0]
    assert model.predict(X).shape == (600,)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_calibration_leaves_out_the_folds_that_it_has_no_time_for(clock):
    model = SVC(probability=True, max_time=0.2, n_jobs=1).fit(X, MANY)
    assert clock() < 0.2 + 0.2 + 2e-3 * len(model.intercept_) + 0.05
    assert model.predict_proba(X).sum(axis=1) == pytest.approx(1)


@pytest.mark.filterwarnings("ignore:The solver")
def test_a_search_keeps_the_best_point_that_it_had_time_for(clock):
    search = PathSearchCV(SVC(), cv=3, max_time=0.6, n_jobs=1)
    with pytest.warns(ConvergenceWarning, match=r"search reached max_time with \d+ of its 35"):
        search.fit(X, Y)
    assert clock() < 0.6 + 0.1
    scores = search.cv_results_["mean_test_score"]
    assert np.isnan(scores).any()
    assert search.best_score_ == np.nanmax(scores) > 0.8
    assert search.best_estimator_.max_time is None


def test_a_search_with_time_to_spare_is_the_same_search():
    found = [
        PathSearchCV(LinearSVC(loss="hinge"), Cs=[1, 1], max_time=t).fit(X, Y) for t in (None, 1e6)
    ]
    assert found[0].best_score_ == found[1].best_score_


@pytest.mark.parametrize("job", ["--tune", "--cv 5 --solver newton", "--tune --sequence group"])
def test_a_command_shares_its_time_among_all_its_fits(job, cli, clock, without_batches):
    rows = (f"{a},{b},{k // 5},{y}" for k, ((a, b, *_), y) in enumerate(zip(X, Y, strict=True)))
    Path("rows.csv").write_text("\n".join(["a,b,group,y", *rows]))
    result = cli(f"train rows.csv --target y --tol 1e-13 --jobs 1 --max-time 0.1 {job} --out m")
    assert result.status == 0
    assert "reached --max-time" in result.err
    assert clock() < 0.2


def test_the_search_for_a_conflict_can_be_interrupted(monkeypatch):
    def interrupted(A, b, threads):
        monkeypatch.setattr(Threads, "checkpoint", Mock(side_effect=KeyboardInterrupt))
        return solve(A, b, threads)

    solve = separability.nonnegative_least_squares
    monkeypatch.setattr(separability, "nonnegative_least_squares", interrupted)
    with pytest.raises(KeyboardInterrupt) as caught:
        LinearSVC(C=math.inf).fit(X, Y)
    assert "nonnegative_least_squares" in [entry.name for entry in caught.traceback]


def test_a_users_structure_is_stopped_within_an_epoch(clock):
    class Signs:
        n_decoded = 0

        def joint_features(self, x, y):
            return y * x

        def task_loss(self, truth, y):
            return float(truth != y)

        def decode(self, x, w):
            return 1 if x @ w > 0 else -1

        def loss_augmented_decode(self, x, truth, w):
            Signs.n_decoded += 1
            return max((-1, 1), key=lambda y: self.task_loss(truth, y) + y * (x @ w))

    with pytest.warns(ConvergenceWarning, match="reached max_time after 1 iter"):
        StructuredSVM(Signs(), max_time=0.01).fit(X, 2 * Y - 1)
    assert 600 < Signs.n_decoded < 600 + 120  # The check decodes them all.

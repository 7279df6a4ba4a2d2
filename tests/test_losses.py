import dataclasses

import numpy as np
import pytest
from hypothesis import given

from maxmargin.losses import (
    CrammerSinger,
    EpsilonInsensitive,
    Hinge,
    SmoothHinge,
    SquaredEpsilonInsensitive,
    SquaredHinge,
    WestonWatkins,
)
from tests.samples import seeds

BINARY = [
    Hinge(),
    Hinge(2),
    SquaredHinge(),
    SquaredHinge(0.5, 2),
    SmoothHinge(),
    SmoothHinge(2, 0.5),
]
MULTICLASS = [CrammerSinger(), CrammerSinger(2), WestonWatkins(), WestonWatkins(0.5)]
TUBES = [EpsilonInsensitive(), EpsilonInsensitive(0.5, 0.9), SquaredEpsilonInsensitive(1, 0.25)]
every_loss = pytest.mark.parametrize("loss", BINARY + MULTICLASS + TUBES, ids=repr)


def sample(loss, seed, kinks=False):
    rng = np.random.default_rng(seed)
    y = rng.choice([-1, 1], 30) if loss in BINARY else rng.integers(4, size=30)
    scores = 2 * rng.normal(size=(30, 4) if loss in MULTICLASS else 30)
    return y, np.round(2 * scores) / 2 if kinks else scores


def test_the_lecture_example():
    scores = [[3.2, 5.1, -1.7], [1.3, 4.9, 2.0], [2.2, 2.5, -3.1]]
    assert CrammerSinger()([0, 1, 2], scores) == pytest.approx([2.9, 0, 6.6])
    assert WestonWatkins()([0, 1, 2], scores) == pytest.approx([2.9, 0, 12.9])


def test_binary_values():
    y, scores = [1, 1, -1, -1], [2, 0.5, 0, 2]
    assert Hinge()(y, scores).tolist() == [0, 0.5, 1, 3]
    assert SquaredHinge()(y, scores).tolist() == [0, 0.25, 1, 9]
    assert SmoothHinge()(y, scores).tolist() == [0, 0.125, 0.5, 2.5]
    assert Hinge(margin=3)(y, scores).tolist() == [1, 2.5, 3, 5]


def test_regression_values():
    y, scores = [1, 1, 1, 1], [-2, 0.5, 1, 3]
    assert EpsilonInsensitive()(y, scores).tolist() == [3, 0.5, 0, 2]
    assert EpsilonInsensitive(epsilon=1, quantile=0.75)(y, scores).tolist() == [3, 0, 0, 0.5]
    assert SquaredEpsilonInsensitive(1, quantile=0.75)(y, scores).tolist() == [6, 0, 0, 0.5]


def test_one_class_beyond_the_margin_has_no_loss():
    assert Hinge()([1, 1], [2, 2]).tolist() == [0, 0]


@every_loss
@given(seed=seeds)
def test_gradient_is_a_subgradient(loss, seed):
    y, scores = sample(loss, seed, kinks=True)
    step = np.random.default_rng(seed).normal(size=scores.shape) * 10.0 ** (seed % 4 - 3)
    gradient = loss.gradient(y, scores)
    rise = (gradient * step).reshape(len(y), -1).sum(axis=1)
    assert (loss(y, scores + step) >= loss(y, scores) + rise - 1e-12).all()
    assert not gradient[loss(y, scores) == 0].any()


def test_tied_rivals_go_to_the_lowest_index():
    assert CrammerSinger().gradient([1], [[2.0, 0.0, 2.0]]).tolist() == [[1, -1, 0]]


@every_loss
def test_dtype_is_kept_and_nan_is_passed_on(loss):
    y, scores = sample(loss, 0)
    scores = scores.astype(np.float32)
    assert loss(y, scores).dtype == loss.gradient(y, scores).dtype == np.float32
    scores[0] = np.nan
    assert np.isnan(loss(y, scores)[0])


@every_loss
def test_torch_autograd_agrees_even_at_kinks(loss):
    torch = pytest.importorskip("torch")
    y, scores = sample(loss, 1, kinks=True)
    tensor = torch.tensor(scores, dtype=torch.float32, requires_grad=True)
    values = loss(torch.tensor(y), tensor)
    values.sum().backward()
    assert values.dtype == torch.float32
    assert values.detach().numpy() == pytest.approx(loss(y, scores))
    assert tensor.grad.numpy() == pytest.approx(loss.gradient(y, scores))
    assert loss.gradient(y.tolist(), tensor).detach().numpy() == pytest.approx(tensor.grad.numpy())


@every_loss
def test_jax_grad_agrees_under_jit(loss):
    import jax

    y, scores = sample(loss, 1, kinks=True)
    arrays = jax.numpy.asarray(y), jax.numpy.asarray(scores)
    gradient = jax.jit(jax.grad(lambda y, s: loss(y, s).sum(), argnums=1))(*arrays)
    assert np.asarray(gradient) == pytest.approx(loss.gradient(y, scores))
    assert np.asarray(loss.gradient(y, arrays[1])) == pytest.approx(loss.gradient(y, scores))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Hinge()([0, 1], [1, 1]), r"2 \* y - 1"),
        (lambda: Hinge()([True, False], [1, 1]), r"2 \* y - 1"),
        (lambda: Hinge()(["a", "b"], [1, 1]), "numbers"),
        (lambda: Hinge()([1, -1], [[1], [1]]), "shape"),
        (lambda: WestonWatkins()([2], [[1, 1]]), "0 to 1"),
        (lambda: CrammerSinger()([-1], [[1, 1]]), "0 to 1"),
        (lambda: EpsilonInsensitive()(["a"], [1]), "numbers. Convert"),
        (lambda: EpsilonInsensitive()([1, 2], [[1], [1]]), "one score per target"),
        (lambda: EpsilonInsensitive(epsilon=-1), "epsilon must"),
        (lambda: SquaredEpsilonInsensitive(quantile=1), "quantile must"),
        (lambda: Hinge(margin=0), "^margin must"),
        (lambda: SmoothHinge(smoothing=np.nan), "^smoothing must"),
    ],
)
def test_misuse_is_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_losses_are_frozen():
    with pytest.raises(dataclasses.FrozenInstanceError):
        Hinge().margin = 2

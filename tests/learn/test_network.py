import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import check_estimator

from tobrep.evaluate.splits import TEST, divide_randomly
from tobrep.learn import BPRegressor
from tobrep.learn.network import ACTIVATIONS, Network, normal_equations

sizes = st.integers(1, 5)


def test_is_a_scikit_learn_estimator():
    check_estimator(BPRegressor(epochs=20), on_skip=None)


@given(sizes, sizes, sizes, st.sampled_from(ACTIVATIONS), st.sampled_from([1, 9, 2100]))
def test_normal_equations_match_complex_step_derivatives(inputs, hidden, outputs, activation, rows):
    rng, network = np.random.default_rng(rows), Network(inputs, hidden, outputs, activation)
    X, Y = rng.normal(size=(rows, inputs)), rng.normal(size=(rows, outputs))
    weights = rng.normal(size=network.n_weights)
    nudged = network.forward(weights + 1e-30j * np.eye(len(weights)), X)[1]
    jacobian = nudged.imag.reshape(len(weights), -1).T / 1e-30
    curvature, slope, _ = normal_equations(network, weights, X, Y)
    assert_allclose(curvature, jacobian.T @ jacobian, atol=1e-8)
    assert_allclose(slope, jacobian.T @ (nudged[0].real - Y).ravel(), atol=1e-8)


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (120, 2))
    return X, np.sin(3 * X[:, 0]) * X[:, 1] + rng.normal(0, 0.05, 120)


def test_units_do_not_matter(rows):
    X, y = rows
    plain = BPRegressor(epochs=5, random_state=0).fit(X, y).predict(X)
    scaled = BPRegressor(epochs=5, random_state=0).fit(1e4 * X + 7, 1e-3 * y + 12).predict(1e4 * X + 7)
    assert_allclose((scaled - 12) / 1e-3, plain, atol=1e-6)


def test_a_constant_input_is_ignored(rows):
    X, y = np.column_stack([rows[0], np.ones(120)]), rows[1]
    model = BPRegressor(random_state=0).fit(X, y)
    assert_array_equal(model.predict(X), model.predict(X * [1, 1, 50]))


def test_test_rows_have_no_say(rows):
    X, y = rows
    parts = divide_randomly(120, (70, 15, 15), np.random.default_rng(0))
    swapped = y.copy()
    swapped[parts == TEST] = y[parts == TEST][::-1]
    first, second = (BPRegressor(restarts=3, random_state=0).fit(X, t, parts=parts) for t in (y, swapped))
    assert_array_equal(first.weights_, second.weights_)


def test_restarts_keep_the_best_validation_loss(rows):
    best = [BPRegressor(restarts=n, random_state=0).fit(*rows).history_[:, 1].min() for n in (1, 3, 12)]
    assert best[0] >= best[1] >= best[2] < best[0]

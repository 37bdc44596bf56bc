"""The ridge, kernel and averaging models."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut, cross_val_predict
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import check_estimator

from tobrep.learn.kernel import (
    MIN_CENTRES,
    AverageClassifier,
    AverageRegressor,
    KernelClassifier,
    KernelRegressor,
)
from tobrep.learn.ridge import RidgeClassifier, RidgeRegressor, principal_basis, residual_path


@pytest.mark.parametrize(
    "model",
    [
        RidgeRegressor(),
        RidgeClassifier(),
        KernelRegressor(gamma=0.05),
        KernelClassifier(gamma=0.05),
        AverageRegressor([RidgeRegressor()]),
        AverageClassifier([RidgeClassifier()]),
    ],
    ids=lambda model: type(model).__name__,
)
def test_estimator_contract(model):
    check_estimator(model, on_skip=None)


@settings(max_examples=20)
@given(st.integers(6, 40), st.integers(1, 50), st.integers(2, 6), st.integers(0, 99))
def test_closed_form_residuals_equal_refits(n_rows, n_columns, n_groups, seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(n_rows, n_columns)), rng.normal(size=(n_rows, 2))
    groups = rng.permutation(np.r_[np.arange(n_groups), rng.integers(n_groups, size=n_rows - n_groups)])
    refitted = cross_val_predict(Ridge(0.7), X, y, groups=groups, cv=LeaveOneGroupOut())
    path = residual_path(*principal_basis(X), y, groups, np.array([5, 0.7]))
    assert_allclose(path[1], y - refitted, atol=1e-8)


@pytest.mark.parametrize("shape", [(30, 200), (9000, 4)], ids=["wide", "several blocks"])
def test_ridge_equals_scikit_learn_far_from_the_origin(shape):
    rng = np.random.default_rng(0)
    X = 1e6 + rng.normal(size=shape) * rng.uniform(0.01, 100, shape[1])
    y = scale(X)[:, 0] + rng.normal(size=len(X))
    model = RidgeRegressor().fit(X, y)
    assert_allclose(model.predict(X), Ridge(model.penalty_).fit(scale(X), y).predict(scale(X)), atol=1e-6)


def test_the_penalty_is_the_one_that_a_grouped_grid_search_finds():
    rng = np.random.default_rng(0)
    sample = np.repeat(np.arange(12), 4)
    X = scale(rng.normal(size=(12, 6))[sample] + rng.normal(0, 0.05, (48, 6)))
    y = X[:, 0] + rng.normal(size=12)[sample]
    penalty = RidgeRegressor().fit(X, y, sample).penalty_
    grid = {"alpha": penalty * 10 ** np.arange(-2, 2.1, 0.5)}
    search = GridSearchCV(Ridge(), grid, scoring="neg_mean_squared_error", cv=LeaveOneGroupOut())
    assert search.fit(X, y, groups=sample).best_params_["alpha"] == penalty
    assert RidgeRegressor().fit(X, y).penalty_ < penalty


def test_a_linear_classifier_finds_the_middle_class():
    rng = np.random.default_rng(0)
    y = np.tile([0, 1, 2], 60)
    X = y[:, None] + rng.normal(0, 0.15, (180, 1))
    assert RidgeClassifier().fit(X[:90], y[:90]).score(X[90:], y[90:]) > 0.95


@pytest.mark.parametrize("kind", [RidgeClassifier, KernelClassifier])
def test_probabilities_are_near_the_true_ones(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2500, 3))
    chance = 1 / (1 + np.exp(-2 * X[:, 0]))
    model = kind().fit(X[:500], rng.random(500) < chance[:500])
    assert np.abs(model.predict_proba(X[500:])[:, 1] - chance[500:]).mean() < 0.05


@pytest.mark.parametrize("kind", [RidgeClassifier, KernelClassifier])
def test_five_rows_a_class_do_not_invert_a_classifier(kind):
    y, scores = np.tile([0, 1], 205), []
    for seed in range(30):
        X = np.random.default_rng(seed).normal(size=(410, 3)) + y[:, None]
        scores.append(kind().fit(X[:10], y[:10]).score(X[10:], y[10:]))
    assert min(scores) > 0.45
    assert np.mean(scores) > 0.68  # the best possible is 0.81


def test_a_class_with_one_group_can_still_be_predicted():
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1, 2], 20)
    X = np.eye(3)[y] + rng.normal(0, 0.1, (60, 3))
    assert RidgeClassifier().fit(X, y, groups=y).score(X, y) == 1


def test_a_kernel_model_streams_a_long_table():
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (40_000, 2))
    truth = np.sin(2 * X[:, 0]) * X[:, 1]
    tracemalloc.start()
    model = KernelRegressor(gamma=0.5).fit(X, truth + rng.normal(0, 0.3, len(X)))
    predicted, peak = model.predict(X), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.std(predicted - truth) < 0.03
    assert peak < 8 * len(X) * MIN_CENTRES / 3

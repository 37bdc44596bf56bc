import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.utils.estimator_checks import check_estimator

from tobrep.learn import StepwiseRegressor

seeds = st.integers(0, 10**6)


def correlated(seed, rows=60, columns=7):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 3)) @ rng.normal(size=(3, columns)) + rng.normal(0, 0.4, (rows, columns))
    return X, X @ (rng.normal(size=columns) * (rng.random(columns) < 0.6)) + rng.normal(size=rows)


def ols(X, y, columns):
    return sm.OLS(y, np.c_[np.ones(len(y)), X[:, columns]]).fit()


def stepwise_by_refitting(X, y):
    inside = []
    for _ in range(2 * X.shape[1]):
        own = ols(X, y, inside).pvalues[1:]
        outside = {j: ols(X, y, [*inside, j]).pvalues[-1] for j in range(X.shape[1]) if j not in inside}
        if own.max(initial=0) > 0.10:
            inside.pop(own.argmax())
        elif outside and min(outside.values()) < 0.05:
            inside.append(min(outside, key=outside.get))
    return inside


def test_estimator_contract():
    check_estimator(StepwiseRegressor(), on_skip=None)


@pytest.mark.parametrize("seed", range(12))
def test_steps_equal_those_of_statsmodels_refits(seed):
    X, y = correlated(seed)
    model, expected = StepwiseRegressor(max_vif=None).fit(X, y), stepwise_by_refitting(X, y)
    assert model.selected_.tolist() == expected
    reference = ols(X, y, expected)
    assert_allclose(model.predict(X), reference.fittedvalues, atol=1e-9)
    assert_allclose(model.p_values_, reference.pvalues[1:], rtol=1e-5)


@given(seeds)
def test_units_change_nothing_and_the_vif_limit_holds(seed):
    X, y = correlated(seed)
    rescaled = X * np.geomspace(1e-6, 1e6, 7) + 100
    plain, scaled = (StepwiseRegressor(max_vif=4).fit(inputs, y) for inputs in (X, rescaled))
    assert_allclose(scaled.predict(rescaled), plain.predict(X), atol=1e-5)
    assert np.all(plain.vif_ < 4)


def test_tolerance_keeps_out_what_the_others_already_say():
    rng = np.random.default_rng(0)
    x, trace = rng.normal(size=(2, 100))
    X, y = np.c_[x, x + 1e-3 * trace, x, np.full(100, 0.1)], 3 * x + trace
    assert len(StepwiseRegressor(max_vif=None).fit(X, y).selected_) == 1
    assert StepwiseRegressor(max_vif=None, tolerance=1e-8).fit(X, y).score(X, y) > 0.9999


def test_an_exact_fit_stops_and_a_constant_target_takes_nothing():
    X = np.random.default_rng(0).normal(size=(12, 40))
    assert StepwiseRegressor().fit(X, 2 * X[:, 7] + 1).selected_.tolist() == [7]
    assert_allclose(StepwiseRegressor().fit(X, np.full(12, 0.3)).predict(X), 0.3)


def test_limits_that_would_cycle_are_refused():
    with pytest.raises(ValueError, match="enter <= remove"):
        StepwiseRegressor(enter=0.2).fit(*correlated(0))

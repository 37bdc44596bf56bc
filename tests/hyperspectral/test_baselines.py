import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.utils.estimator_checks import check_estimator

from tobrep.hyperspectral import MLP, LeNet


@pytest.mark.parametrize("model", [MLP, LeNet])
def test_estimator_contract(model):
    check_estimator(model(learning_rate=0.01, epochs=20), on_skip=None)


@pytest.mark.parametrize("bands", [1, 2, 7, 33])
def test_lenet_against_numpy(bands):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(6, bands)), random.normal(size=6)
    model = LeNet(epochs=2, scale=False, random_state=0).fit(X, y)
    w1, b1, w2, b2, w3, b3, w4, b4, w5, b5 = model.weights_.values()

    def stage(channels, kernels, biases):
        for kernel, bias in zip(kernels, biases, strict=True):
            pairs = zip(channels, kernel, strict=True)
            active = np.maximum(sum(np.correlate(np.pad(c, 2), k) for c, k in pairs) + bias, 0)
            yield np.maximum.reduceat(active, np.arange(0, len(active), 2))

    features = np.array([np.concatenate(list(stage(list(stage([x], w1, b1)), w2, b2))) for x in X])
    expected = np.maximum(np.maximum(features @ w3.T + b3, 0) @ w4.T + b4, 0) @ w5.T + b5
    assert_allclose(model.predict(X), expected[:, 0], atol=1e-12)


def test_units_do_not_matter_and_a_constant_band_does_no_harm():
    random = np.random.default_rng(0)
    X, y = np.c_[random.normal(size=(40, 5)), np.full(40, 0.1)], random.normal(size=40)
    model = MLP(epochs=10, batch_size=16, scale="band", random_state=0)
    plain = model.fit(X, y).predict(X)
    assert_allclose(model.fit(1e3 * X + 1e9, y + 1e9).predict(1e3 * X + 1e9) - 1e9, plain, atol=1e-4)

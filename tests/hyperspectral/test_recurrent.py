import tracemalloc

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import zscore
from sklearn.metrics import mean_squared_error, r2_score
from sklearn.utils.estimator_checks import check_estimator

from tobrep.core.errors import InputError
from tobrep.core.parallel import workers
from tobrep.hyperspectral import AEBiRNN

DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]


def troughs(rows, bands):
    random = np.random.default_rng(0)
    depth = random.uniform(0, 0.25, rows)
    shape = np.exp(-(((np.linspace(900, 1700, bands) - 1450) / 80) ** 2))
    slope = np.linspace(0.1, -0.1, bands)  # without it, all rows are the same once each is standardised
    return random.normal(0.6, 0.03, (rows, 1)) + slope - np.outer(depth, shape), 100 * depth


def test_estimator_contract():
    check_estimator(AEBiRNN(hidden_size=16, num_layers=1, learning_rate=0.03, epochs=60), on_skip=None)


def stock_forward(network, spectra):
    "The model written with nothing but torch's own layers."
    states, final = network.gru(spectra.T[:, :, None])
    query = torch.cat([final[-2], final[-1]], dim=1)
    weights = torch.einsum("mnf,nf->mn", states, query).softmax(dim=0)
    pooled = {"attention": torch.einsum("mn,mnf->nf", weights, states), "last": query, "mean": states.mean(0)}
    state = pooled[network.pooling]
    return network.head(torch.relu(network.mapping(state)) if network.mapping else state)[:, 0], weights.T


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("pooling", "head"), [("attention", "linear"), ("last", "relu"), ("mean", "linear")])
def test_training_follows_stock_torch(pooling, head, device):
    X, y = troughs(60, 70)
    settings = {"pooling": pooling, "head": head, "device": device, "random_state": 0}
    start = AEBiRNN(epochs=1, learning_rate=1e-30, **settings).fit(X, y)
    model = AEBiRNN(epochs=4, learning_rate=0.003, **settings).fit(X, y)

    network = model.network().double()
    network.load_state_dict({name: torch.tensor(array) for name, array in start.weights_.items()})
    spectra, target = torch.tensor(zscore(zscore(X, axis=1), axis=0)), torch.tensor(zscore(y))
    optimiser, curve = torch.optim.Adam(network.parameters(), 0.003), []
    for _ in range(4):
        optimiser.zero_grad()
        loss = (stock_forward(network, spectra)[0] - target).square().mean()
        loss.backward()
        optimiser.step()
        curve.append(loss.item() * y.var())
    outputs, weights = (part.detach().numpy() for part in stock_forward(network, spectra))
    assert_allclose(model.loss_curve_, curve, rtol=1e-4)
    assert_allclose(model.predict(X), outputs * y.std() + y.mean(), atol=1e-4 * y.std())
    if pooling == "attention":
        assert_allclose(model.attention(X), weights, rtol=1e-3)


def test_results_do_not_depend_on_the_thread_count():
    X, y = troughs(50, 512)
    results = []
    for jobs in (1, 3):
        with workers(jobs):
            results.append(AEBiRNN(epochs=2, device="cpu", random_state=0).fit(X, y).predict(X))
    assert_array_equal(*results)


def test_validation_is_scored_and_changes_nothing():
    X, y = troughs(40, 8)
    model = AEBiRNN(hidden_size=4, num_layers=1, epochs=205, random_state=0)
    unwatched = model.fit(X[:30], y[:30]).predict(X[30:])
    assert len(model.validation_epochs_) == 0
    assert_array_equal(model.fit(X[:30], y[:30], validation=(X[30:], y[30:])).predict(X[30:]), unwatched)
    assert_array_equal(model.validation_epochs_, np.arange(1, 206, 2))
    assert_allclose(model.validation_loss_[-1], mean_squared_error(y[30:], unwatched), rtol=1e-5)
    assert_allclose(model.validation_r2_[-1], r2_score(y[30:], unwatched), rtol=1e-5)


def test_torchs_global_state_is_left_alone():
    X, y = troughs(10, 5)
    generator, threads = torch.get_rng_state(), torch.get_num_threads()
    AEBiRNN(epochs=1).fit(X, y).predict(X)
    assert torch.equal(torch.get_rng_state(), generator)
    assert torch.get_num_threads() == threads


def test_prediction_does_not_copy_its_input():
    X, y = troughs(10, 256)
    model = AEBiRNN(hidden_size=16, num_layers=1, epochs=1, device="cpu").fit(X, y)
    pixels = np.tile(X, (2000, 1))
    with workers(1):
        tracemalloc.start()
        predicted = model.predict(pixels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < pixels.nbytes / 4
    assert_array_equal(predicted, np.tile(model.predict(X), 2000))


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"pooling": "max"}, "Unknown pooling"),
        ({"head": "tanh"}, "Unknown head"),
        ({"scale": "snv"}, "Unknown scale"),
        ({"hidden_size": 0}, "hidden_size"),
        ({"epochs": 0}, "epochs"),
        ({"device": "cuda:99"}, "cannot be used"),
        ({"learning_rate": 1e30, "epochs": 3}, "diverged"),
    ],
)
def test_bad_settings_are_named(setting, message):
    with pytest.raises(InputError, match=message):
        AEBiRNN(**setting).fit(*troughs(5, 3))


def test_only_attention_has_weights():
    X, y = troughs(5, 3)
    with pytest.raises(InputError, match="no attention weights"):
        AEBiRNN(pooling="last", epochs=1).fit(X, y).attention(X)

"""The default calibration for spectra."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.utils.estimator_checks import check_estimator

from tobrep.evaluate.scores import rmse
from tobrep.hyperspectral.job import ensemble
from tobrep.hyperspectral.job.ensemble import SpectralEnsemble
from tobrep.learn.resampling import binning_matrix

NM = np.linspace(900, 1700, 60)
WATER, DRY = np.exp(-(((NM - np.array([[1450], [1650]])) / 60) ** 2))


def leaves(count, seed):
    rng = np.random.default_rng(seed)
    share, thickness = rng.uniform([0.3, 0.5], [0.7, 1.5], (count, 2)).T
    spectra = 0.5 * np.exp(-thickness[:, None] * (np.outer(share, WATER) + np.outer(1 - share, DRY)))
    return spectra + rng.normal(0, 5e-4, spectra.shape), 100 * share + rng.normal(0, 0.2, count)


def test_it_keeps_the_estimator_contract():
    check_estimator(SpectralEnsemble(), on_skip=None)


@pytest.mark.parametrize("most_rows", [200, 30], ids=["all rows", "a sample of the rows"])
def test_a_wrong_reference_value_costs_little(monkeypatch, most_rows):
    monkeypatch.setattr(ensemble, "MAX_TUNING_ROWS", most_rows)
    monkeypatch.setattr(ensemble, "MAX_SOLVED_ROWS", 2 * most_rows)
    (X, y), (new_X, new_y) = leaves(70, 0), leaves(200, 1)
    clean, faulty = (SpectralEnsemble(NM).fit(X, each) for each in (y, y + 15 * (np.arange(70) % 35 == 0)))
    assert rmse(new_y, faulty.predict(new_X)) < 1.15 * rmse(new_y, clean.predict(new_X)) < 0.4


def test_the_units_of_spectra_and_target_do_not_matter():
    X, y = leaves(40, 0)
    expected = SpectralEnsemble(NM).fit(X[:30], y[:30]).predict(X[30:])
    assert_allclose(
        100 * SpectralEnsemble(NM).fit(1e4 * X[:30], y[:30] / 100).predict(1e4 * X[30:]), expected
    )


def test_an_offset_in_the_spectra_costs_little_and_a_true_zero_is_kept():
    rng = np.random.default_rng(0)
    X, y = leaves(160, 0)
    X *= np.exp(rng.uniform(-3, 0, (160, 1)))  # samples of very different brightness
    models = {offset: SpectralEnsemble(NM).fit(X[:80] + offset, y[:80]) for offset in (0, 0.3, -0.3)}
    errors = {offset: rmse(y[80:], model.predict(X[80:] + offset)) for offset, model in models.items()}
    assert errors[0.3] == pytest.approx(errors[-0.3], rel=1e-3)
    assert errors[0.3] < 1.1 * errors[0]
    assert {member.view.zero_ for member in models[0].members_} == {0}


def test_maps_use_the_depth_only_where_the_shape_says_nothing():
    rng = np.random.default_rng(0)
    amount = rng.uniform(0.1, 0.5, 40)
    only_depth = 0.5 * np.exp(-np.outer(amount, WATER)) + rng.normal(0, 1e-4, (40, len(NM)))
    binning, member = SpectralEnsemble(NM).fit(only_depth[:30], amount[:30]).for_pixels()
    assert_allclose(member.predict(only_depth[30:] @ binning), amount[30:], atol=0.005)
    assert SpectralEnsemble(NM).fit(*leaves(40, 0)).for_pixels()[1].view.snv


@pytest.mark.parametrize("seed", range(5))
def test_bins_are_weighted_means_of_any_grid(seed):
    rng = np.random.default_rng(seed)
    wavelengths = 400 + np.cumsum(rng.exponential(3, rng.integers(2, 300)) ** 2 + 0.01)
    matrix = binning_matrix(wavelengths, 40).toarray()
    assert_allclose(matrix.sum(axis=0), 1)
    assert matrix.min() >= 0
    assert matrix.any(axis=1).all()  # no band is lost

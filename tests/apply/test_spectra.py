"""Tables of spectra: noise, other grids, other units."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tobrep

GRID = np.linspace(900, 1700, 101)


def leaves(grid=GRID, count=60, seed=0):
    rng = np.random.default_rng(seed)
    moisture, level = rng.uniform(10, 25, (count, 1)), rng.uniform(0.4, 0.6, (count, 1))
    spectra = level * np.exp(-moisture / 40 * np.exp(-(((grid - 1450) / 90) ** 2)))
    table = pd.DataFrame(spectra + rng.normal(0, 1e-4, spectra.shape), columns=[f"{nm:g}" for nm in grid])
    return table, moisture[:, 0]


@pytest.fixture(scope="module")
def model():
    table, moisture = leaves()
    return tobrep.fit("hyperspectral", table.assign(moisture=moisture), "moisture", model="pls")


def test_pure_noise_is_no_better_than_the_mean():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((155, 513)), columns=[*np.linspace(873, 1720, 512).round(2), "moisture"])
    [predictor] = tobrep.fit("hyperspectral", table, "moisture").predictors
    assert "no better than the mean" in predictor.verdict
    assert predictor.scores["tobrep fit"]["R²"] < 0.05


def test_another_grid_is_resampled(model):
    table, same_leaves = leaves(np.linspace(1750, 880, 300), seed=1)[0], leaves(seed=1)[0]
    table["1750"] = np.nan  # outside the model's range, so not needed
    assert_allclose(
        tobrep.predict(model, table.add_prefix("Wave_"))["prediction"],
        tobrep.predict(model, same_leaves)["prediction"],
        atol=0.05,
    )


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (100 * leaves()[0], "Percent against fractions"),
        (leaves()[0] / 100, "Percent against fractions"),
        (leaves(np.linspace(950, 1700, 90))[0], "cover 950 to 1700 nm, but the model needs 900 to 1700"),
        (leaves()[0].drop(columns="1300"), "no column for 1300"),
        (leaves(np.linspace(900, 1700, 5))[0], "no band between"),
        (pd.DataFrame({"drum": [60.0]}), "no columns named by wavelength"),
    ],
)
def test_spectra_that_do_not_fit_are_refused(model, table, message):
    with pytest.raises(tobrep.InputError, match=message):
        tobrep.predict(model, table)


def test_only_the_unlike_sample_is_outside_the_domain(model):
    table = leaves(count=200, seed=1)[0]
    table.iloc[17] = table.iloc[17].to_numpy()[::-1]
    with pytest.warns(UserWarning, match="1 of 200 rows are outside"):
        assert list(np.flatnonzero(~tobrep.predict(model, table)["in_domain"])) == [17]

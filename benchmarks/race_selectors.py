"""CARS and UVE on 155 spectra of 512 bands, against scikit-learn's PLS and, if it is installed, nirs4all.

Both take up to 10 components. CARS makes 50 runs. UVE fits 500 subsets, and then scores 512 band counts in
four folds. The scikit-learn peer takes the same steps with the same random numbers, gets every component
count from one fit, and must keep exactly the same bands.

nirs4all is in no extra, since it brings some twenty packages: `pip install nirs4all`. Its rules differ, so
there the check is that our bands' cross-validated error is at most 5 % above that of its bands.
"""

from collections.abc import Iterator, Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from harness import Race
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.cross_decomposition import PLSRegression

from tobrep.core.arrays import Floats, Mask
from tobrep.core.settings import load_settings
from tobrep.evaluate.splits import Split, shuffled_folds
from tobrep.hyperspectral.method.cars import CARS, places, survivors
from tobrep.hyperspectral.method.pls import inner_folds, pls_errors
from tobrep.hyperspectral.method.uve_pca import UVE, stability
from tobrep.hyperspectral.study.data import load

COMPONENTS = 10


def stock_pls(X: Floats, y: Floats) -> PLSRegression:
    with config_context(assume_finite=True, skip_parameter_validation=True):
        return PLSRegression(min(COMPONENTS, X.shape[1]), scale=False).fit(X, y)


def stock_error(X: Floats, y: Floats, folds: Sequence[Split]) -> float:
    """The lowest error over the component counts, which one fit a fold gives through its scores."""
    squares = 0.0
    for train, test in folds:
        pls = stock_pls(X[train], y[train])
        scores = (X[test] - X[train].mean(axis=0)) @ pls.x_rotations_
        predicted = y[train].mean() + np.cumsum(scores * pls.y_loadings_[0], axis=1)
        squares += ((predicted - y[test, None]) ** 2).sum(axis=0)
    return float(np.min(squares))


def stock_cars(X: Floats, y: Floats) -> Mask:
    random, (n_rows, n_bands) = np.random.RandomState(0), X.shape
    folds, runs = inner_folds(n_rows, 5, None, random), [np.arange(n_bands)]
    for room in places(n_bands, 50)[1:]:
        rows = random.permutation(n_rows)[: round(0.9 * n_rows)]
        weights = np.abs(stock_pls(X[np.ix_(rows, runs[-1])], y[rows]).coef_[0])
        runs.append(runs[-1][survivors(weights, room, n_bands, random)])
    return np.isin(runs[0], min(runs, key=lambda bands: stock_error(X[:, bands], y, folds)))


def stock_uve(X: Floats, y: Floats) -> Mask:
    random, (n_rows, n_bands) = np.random.RandomState(0), X.shape
    folds = inner_folds(n_rows, 4, None, random)
    subsets = (random.permutation(n_rows)[: int(0.8 * n_rows)] for _ in range(500))
    steadiness = stability(np.array([stock_pls(X[rows], y[rows]).coef_[0] for rows in subsets]))
    ranking = np.argsort(-np.abs(steadiness), kind="stable")
    size = min(range(1, n_bands + 1), key=lambda size: stock_error(X[:, ranking[:size]], y, folds))
    return np.isin(np.arange(n_bands), ranking[:size])


def races(folder: Path) -> Iterator[Race]:
    spectra = load(load_settings("hyperspectral", "full").but(cube_size=24))
    X, y = spectra.smoothed, spectra.moisture

    def bands(selector: Any) -> Mask:
        return np.asarray(selector.fit(X, y).get_support())

    def as_good(ours: Mask, theirs: Mask) -> None:
        """nirs4all draws other rows and has other rules, so it keeps other bands. Ours must serve as well."""
        folds = shuffled_folds(len(y), seed=1)
        our_error, their_error = (
            pls_errors(X[:, kept], y, COMPONENTS, folds).min() for kept in (ours, theirs)
        )
        assert our_error < 1.05 * their_error, (our_error, their_error)

    cars, uve, stock = CARS(random_state=0), UVE(random_state=0), "the same on scikit-learn's PLS"
    yield Race(
        "CARS, 155 x 512", stock, 10, lambda: bands(cars), lambda: stock_cars(X, y), assert_array_equal
    )
    yield Race(
        "UVE, 155 x 512", stock, 10, lambda: bands(uve), lambda: stock_uve(X, y), assert_array_equal, 3
    )
    if not find_spec("nirs4all"):
        return
    peer = import_module("nirs4all.operators.transforms.feature_selection")
    their_cars = peer.CARS(n_variables_ratio_end=2 / 512, subset_ratio=0.9, random_state=0)
    # Its UVE cuts the ranking by noise columns, and so is spared our 512 cross-validations.
    their_uve = peer.MCUVE(n_iterations=500, random_state=0)
    yield Race("CARS, 155 x 512", "nirs4all", 2, lambda: bands(cars), lambda: bands(their_cars), as_good)
    yield Race("UVE, 155 x 512", "nirs4all", 2, lambda: bands(uve), lambda: bands(their_uve), as_good, 3)

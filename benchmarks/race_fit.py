"""`tobrep.fit` with its defaults, its nested score included, on long tables of classes and on spectra.

**Classes.** The example table of `tobrep simulate` is repeated to 2,000 rows. Noise of half a standard
deviation makes the rows differ, and the classes overlap about as real ones do. A cure's copy is a new cure,
and a leaf's copies share one of 40 groups. The peer searches 3 x 3 settings of an SVM on five folds of
groups, on all cores: inside each of five outer folds, and once more on all rows. Our nested accuracy must be
within two points of its own, or better. The peer is quicker on classes that overlap less, and we are not.
It gives no probabilities, and we compare three to six models.

Two thirds of our time goes to the kernel models' matrix products and decompositions, in nine
fits of each (five folds, three for the nested choice, and all rows). Only a cruder model would be quicker.
With 200 centres for tuning in place of 300, `fit` took about 30 % less time, but its RMSE rose by 5 to 11 %
on three of eight data sets.

**Spectra.** Simulated mean spectra of a drying trial, where a sample is a group. The peer is one fit of the
fast ridge preset in the README of nirs4all-aom, and so has no score. On new samples our RMSE must be at most
5 % above its own. Our gain is least on a few hundred rows of few bands, where our tuning has its full size
and the peer is still quick. There we tune 26 small models six times over, and it tunes one. Their
decompositions take 40 % of our CPU time, and the many small steps between them keep two threads waiting for
Python's lock. The peer is under the AGPL, and so in no extra. These races run only where it can be imported:

    pip install --no-deps --target peers nirs4all-aom pybaselines
    PYTHONPATH=peers python benchmarks/run.py fit
"""

from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from examples import ROLES, example_table, spectra_table
from harness import Race
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import tobrep
from tobrep.core.arrays import Floats, Labels
from tobrep.evaluate.scores import rmse

N_ROWS = 2000


def lengthened(rows: pd.DataFrame, group: str) -> pd.DataFrame:
    copy, original = np.divmod(np.arange(N_ROWS), len(rows))
    table = rows.iloc[original].reset_index(drop=True)
    table[group] = table[group] + copy.astype(str) if "time" in table else (original % 40).astype(str)
    measured = table.select_dtypes(float).columns
    table[measured] += np.random.default_rng(0).normal(0, rows[measured].std() / 2, (N_ROWS, len(measured)))
    return table


def nested_svm_accuracy(X: Floats, y: Labels, groups: Labels) -> float:
    grid = {"svc__C": [1, 10, 100], "svc__gamma": np.array([0.1, 1, 10]) / X.shape[1]}
    search = GridSearchCV(make_pipeline(StandardScaler(), SVC()), grid, cv=GroupKFold(5), n_jobs=-1)
    right = 0
    for train, test in GroupKFold(5).split(X, y, groups):
        right += np.sum(search.fit(X[train], y[train], groups=groups[train]).predict(X[test]) == y[test])
    search.fit(X, y, groups=groups)
    return 100 * right / len(y)


def class_race(paper: str, folder: Path) -> Race:
    target, group = ROLES[paper]["target"], ROLES[paper]["group"]
    table = lengthened(example_table(paper, folder), group)
    X = table.drop(columns=[target, group]).select_dtypes("number").to_numpy(float)
    y, groups = table[target].to_numpy(str), table[group].to_numpy(str)

    def as_good(ours: tobrep.Model, theirs: float) -> None:
        assert ours.predictors[0].expected["accuracy %"] > theirs - 2, (ours, theirs)

    return Race(
        f"`fit {paper}`, {len(X):,} rows of {X.shape[1]} inputs",
        "a nested 3 x 3 SVM search",
        3,
        lambda: tobrep.fit(paper, table, target, group=group),
        lambda: nested_svm_accuracy(X, y, groups),
        as_good,
        rounds=1,
    )


def spectra_race(n_rows: int, n_bands: int, rounds: int) -> Race:
    table, new = spectra_table(n_rows, n_bands), spectra_table(200, n_bands, seed=1)
    bands = table.columns.drop(["sample", "moisture"])
    X, y = table[bands].to_numpy(), table["moisture"].to_numpy()
    peer = import_module("aom_nirs.ridge").AOMRidgeRegressor(
        selection="global", operator_bank="compact", cv=KFold(5, shuffle=True, random_state=0)
    )

    def as_good(ours: tobrep.Model, theirs: Any) -> None:
        estimates = ours.predictors[0].estimator.predict, theirs.predict
        errors = [
            rmse(new["moisture"].to_numpy(), np.ravel(each(new[bands].to_numpy()))) for each in estimates
        ]
        assert errors[0] < 1.05 * errors[1], errors

    return Race(
        f"`fit hyperspectral`, {n_rows:,} x {n_bands}",
        "nirs4all-aom, one ridge fit",
        4,
        lambda: tobrep.fit("hyperspectral", table, **ROLES["hyperspectral"]),
        lambda: peer.fit(X, y),
        as_good,
        rounds,
    )


def races(folder: Path) -> Iterator[Race]:
    for paper in ("maturity", "curing"):
        yield class_race(paper, folder)
    if not find_spec("aom_nirs"):
        print("The races on spectra are skipped: nirs4all-aom is not installed. See race_fit.py.")
        return
    yield spectra_race(100, 512, rounds=3)
    yield spectra_race(250, 128, rounds=3)
    yield spectra_race(1000, 128, rounds=1)

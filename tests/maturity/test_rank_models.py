import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.linear_model import LinearRegression
from sklearn.utils.estimator_checks import check_estimator

from tobrep.apply.model import read_model_file, write_model_file
from tobrep.core.paper import Task
from tobrep.evaluate.splits import fit_model
from tobrep.maturity.job.models import Columns, RankClassifier, class_ranks
from tobrep.maturity.method.colour_features import FEATURES, SKEWED
from tobrep.maturity.method.models import DividedNetwork
from tobrep.maturity.paper import PAPER


def graded(rows, columns=4, classes=3, noise=0.8):
    rng = np.random.default_rng(0)
    ranks = np.arange(rows) % classes
    return ranks[:, None] + rng.normal(0, noise, (rows, columns)), ranks


@pytest.mark.parametrize("model", [RankClassifier(), Columns(), DividedNetwork()])
def test_estimator_contract(model):
    check_estimator(model, on_skip=None)


@pytest.mark.parametrize(
    "names",
    [
        ["欠熟", "成熟", "过熟"],
        ["UL", "RL", "OL"],
        ["raw", "done"],
        ["c", "e", "a", "d", "b"],
        ["1", "2", "x"],
    ],
)
def test_any_names_are_put_in_order_of_ripeness(names):
    X, ranks = graded(100, classes=len(names))
    labels = np.array(names)[ranks]
    ordered = np.unique(labels)[np.argsort(class_ranks(X, labels))].tolist()
    assert names in (ordered, ordered[::-1])


def test_probabilities_are_about_as_sure_as_they_are_right():
    X, ranks = graded(3000)
    probabilities = RankClassifier(LinearRegression()).fit(X[:600], ranks[:600]).predict_proba(X[600:])
    assert abs(probabilities.max(axis=1).mean() - np.mean(probabilities.argmax(axis=1) == ranks[600:])) < 0.05


def test_every_candidate_survives_a_model_file_and_f6_has_the_papers_shape(tmp_path):
    inputs = ("region_a_mean", *FEATURES[::-1], "region_hue_p50")
    X, ranks = graded(45, len(inputs))
    labels = np.array(["green", "yellow", "brown"])[ranks]
    candidates = PAPER.candidates(Task(inputs, "label", ("brown", "green", "yellow")))
    fitted = {name: fit_model(model, X, labels, np.arange(45) // 15) for name, model in candidates.items()}
    write_model_file(tmp_path / "all.model", fitted)
    for name, model in read_model_file(tmp_path / "all.model").items():
        assert_array_equal(model.predict_proba(X), fitted[name].predict_proba(X))
    f6 = fitted[PAPER.headline]
    assert {inputs[place] for place in f6.positions} == set(SKEWED)
    assert f6.model_.regressor_.network.n_weights == 177


def test_a_quantity_such_as_spad_can_be_fitted_too():
    X, ranks = graded(90, noise=0.3)
    f6 = PAPER.candidates(Task(("w", "x", "y", "z"), "spad"))[PAPER.headline]
    assert fit_model(f6, X[:60], 10.0 * ranks[:60]).score(X[60:], 10.0 * ranks[60:]) > 0.7


def test_a_table_from_other_software_offers_its_numbers():
    table = pd.DataFrame({"id": range(12), "SPAD": 30.5, "hue": 0.2, "note": "x"})
    assert PAPER.default_inputs(table) == ["SPAD", "hue"]

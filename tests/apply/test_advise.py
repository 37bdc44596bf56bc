"""Designed trials as people run them, and the advice that follows from them."""

from itertools import islice, product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import tobrep
from tobrep.learn import response_surface
from tobrep.threshing.simulator.boards import OPENINGS_MM, SPEEDS_RPM, polygon_area, strip_stream
from tobrep.threshing.study.data import knife_mill

pytestmark = pytest.mark.filterwarnings(
    "ignore:.* holds on average", "ignore:.* outside the model's domain", "ignore:.* marked NOT FIT"
)
SHARES = ["large_share", "medium_share", "small_share"]


def simulated_shares(opening, speed, toughness, strips, rng):
    pieces = islice(strip_stream(opening, speed, toughness, rng), strips)
    sides = np.sqrt([polygon_area(piece) for piece in pieces])
    counts = np.histogram(sides, [6.35, 12.7, 25.4, np.inf])[0][::-1]
    return counts / counts.sum()


@pytest.fixture(scope="module")
def thresher():
    rng, settings = np.random.default_rng(0), list(product(OPENINGS_MM, SPEEDS_RPM))
    shares = [simulated_shares(*run, np.exp(0.1 * rng.normal()), 250, rng) for run in settings]
    trial = pd.DataFrame(np.hstack([settings, shares]), columns=["opening", "speed", *SHARES])
    return tobrep.fit("threshing", trial, SHARES)


def test_the_advice_is_the_simulators_true_optimum(thresher):
    # The simulator breaks less with a wider opening and a slower roller, so the best is that corner.
    best = tobrep.advise(thresher, "large_share=max").iloc[0]
    assert (best["opening"], best["speed"]) == (90, 450)
    true_share = simulated_shares(90, 450, 1.0, 2000, np.random.default_rng(1))[0]
    assert best["large_share_lower"] < true_share < best["large_share_upper"]


def test_advice_under_a_limit_holds_on_the_simulator(thresher):
    best = tobrep.advise(thresher, ["speed=max", "large_share>0.3"]).iloc[0]
    assert 450 < best["speed"] <= 750 and best["large_share_prediction"] >= 0.3
    true_share = simulated_shares(best["opening"], best["speed"], 1.0, 2000, np.random.default_rng(1))[0]
    assert true_share == pytest.approx(0.3, abs=0.04)


def test_shares_add_up_and_stay_within_bounds_far_outside_the_trial(thresher, tmp_path):
    thresher.save(tmp_path / "m.model")
    far = pd.DataFrame(product([20, 80, 400], [50, 600, 3000]), columns=["opening", "speed"])
    answers = tobrep.predict(tmp_path / "m.model", far)
    assert_allclose(answers.filter(like="_prediction").sum(axis=1), 1)
    assert answers.filter(regex="prediction|lower|upper").stack().between(0, 1).all()


def test_the_command_writes_predicts_own_rows_and_a_page(thresher, tobrep_cli, tmp_path):
    thresher.save(model := tmp_path / "m.model")
    goals = ["--goal", "large_share=max", "--goal", "small_share<0.9", "--goal", "speed>600"]
    assert tobrep_cli("advise", model, *goals, "-o", tmp_path / "advice.csv").exit_code == 0
    advice = pd.read_csv(tmp_path / "advice.csv")
    assert (
        advice["large_share_prediction"].is_monotonic_decreasing and advice["speed"].between(600, 750).all()
    )
    assert_frame_equal(advice.iloc[:, 2:], tobrep.predict(model, advice.iloc[:, :2]))
    assert (tmp_path / "advice.csv.html").read_text("utf-8").count("data:image/png") == 2


def test_a_limit_that_nothing_meets_is_said(thresher):
    with pytest.warns(UserWarning, match="No setting in the tried range meets large_share>0.95"):
        assert tobrep.advise(thresher, "large_share>0.95").loc[0, "opening"] == 90


@pytest.mark.parametrize(
    ("goals", "message"),
    [
        (["big=max"], "no column"),
        (["large_share<much"], "needs a plain number"),
        (["speed=500"], "Give a goal for one of"),
        (["large_share=max", "speed=900"], "outside the range"),
    ],
)
def test_mistaken_goals_are_refused(thresher, goals, message):
    with pytest.raises(tobrep.InputError, match=message):
        tobrep.advise(thresher, goals)


def test_a_model_of_a_log_is_refused_with_the_reason():
    steam = np.random.default_rng(0).normal(size=200)
    log = pd.DataFrame({"time": np.arange(200) * 60, "steam": steam, "moisture": 12 + np.sin(steam)})
    with pytest.raises(tobrep.InputError, match="closed-loop"):
        tobrep.advise(tobrep.fit("redrying", log, "moisture", time="time", model="ridge"), "moisture=12")


def test_nine_runs_with_fractional_and_named_levels(tmp_path):
    runs = pd.DataFrame(product([0.1, 0.2, 0.3], ["平刀", "齿刀", "<b>$x"]), columns=["gap", "blade"])
    effect = runs["blade"].map({"平刀": 0, "齿刀": 6, "<b>$x": 2})
    runs["y"] = 50 + 100 * runs["gap"] + effect + np.random.default_rng(0).normal(0, 0.2, 9)
    tobrep.fit("threshing", runs, "y", tmp_path / "m.model")
    answers = tobrep.predict(tmp_path / "m.model", runs[["blade", "gap"]].rename(columns=str.upper))
    assert_allclose(answers["prediction"], runs["y"], atol=0.5)
    best = tobrep.advise(tmp_path / "m.model", "y=max", tmp_path / "advice.csv").iloc[0]
    assert (best["gap"], best["blade"]) == (0.3, "齿刀")
    assert "<b>" not in (tmp_path / "advice.csv.html").read_text("utf-8")
    with pytest.raises(tobrep.InputError, match="one of the levels"):
        tobrep.predict(tmp_path / "m.model", pd.DataFrame({"gap": [0.2], "blade": ["圆刀"]}))


L9 = np.array([(a, b, (a + b) % 3) for a, b in product(range(3), repeat=2)]) - 1.0


def test_a_small_trial_is_judged_by_shuffling_its_results():
    rng, surface = np.random.default_rng(0), response_surface.ResponseSurface().fit(L9, L9[:, 0])
    effect = L9 @ [1, 0.6, 0.4]
    assert sum(surface.p_value(L9, rng.normal(size=9)) <= 0.05 for _ in range(20)) <= 3
    assert sum(surface.p_value(L9, effect + rng.normal(0, 0.3, 9)) <= 0.05 for _ in range(10)) >= 9
    assert surface.p_value(L9, effect, groups=np.arange(9) // 3) is None


def test_nine_runs_with_a_real_effect_are_not_called_unfit():
    runs = pd.DataFrame(L9, columns=["opening", "speed", "feed"])
    y = L9 @ [1, 0.6, 0.4] - L9[:, 0] ** 2 + np.random.default_rng(0).normal(0, 0.2, 9)
    predictor = tobrep.fit("threshing", runs.assign(y=y), "y").predictors[0]
    assert predictor.grade == "rough" and "The settings do matter" in predictor.verdict


def test_the_knife_mill(public):
    public("knife-mill")
    trial = knife_mill()
    model = tobrep.fit("threshing", trial, ["fine_share", "medium_share", "large_share"])
    best = tobrep.advise(model, "fine_share=max").iloc[0]
    settings = model.columns
    assert best[settings].tolist() == trial.loc[trial["fine_share"].idxmax(), settings].tolist()

    quadratic = make_pipeline(StandardScaler(), PolynomialFeatures(2), LinearRegression())
    X, Y = trial[settings].to_numpy(), trial[model.targets].to_numpy()
    ours, theirs = (
        np.mean([(cross_val_predict(estimator, X, y, cv=LeaveOneOut()) - y) ** 2 for y in Y.T])
        for estimator in (model.predictors[0].estimator, quadratic)
    )
    assert ours < theirs


def test_estimator_contract(monkeypatch):
    monkeypatch.setattr(response_surface, "_models", lambda: [(30, 3, 3, 3), (1e3, 1e-3, 1e-3, 1e-3)])
    check_estimator(response_surface.ResponseSurface())

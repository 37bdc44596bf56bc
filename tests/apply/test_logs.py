"""`--time`: lags, later rows, and logs with gaps or without readings."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import tobrep
from tobrep.learn.lags import Lags

pytestmark = pytest.mark.filterwarnings("ignore:.* rows (are|lack|have)")
REACH = 16


def dryer(n_rows=400, seed=0):
    "Steam acts two rows later, on top of a slow drift that no input shows."
    rng = np.random.default_rng(seed)
    steam, drift = rng.normal(size=n_rows + 4), np.zeros(n_rows)
    for row in range(1, n_rows):
        drift[row] = 0.9 * drift[row - 1] + rng.normal(0, 0.15)
    clock = pd.date_range("2024-02-13", periods=n_rows, freq="10s").astype(str)
    return pd.DataFrame({"clock": clock, "steam": steam[4:], "moisture": 12 - steam[2:-2] + drift})


@pytest.fixture(scope="module")
def model():
    return tobrep.fit("redrying", dryer(), "moisture", time="clock", model="ridge")


def test_only_time_brings_in_lags_and_the_last_reading(model):
    with_readings, without = (predictor.table()["RMSE"] for predictor in model.predictors)
    plain = tobrep.fit("redrying", dryer(), "moisture", model="ridge").predictors[0].table()["RMSE"]
    assert with_readings["tobrep fit"] < without["tobrep fit"] < plain["tobrep fit"] / 2
    assert "last reading" in with_readings
    assert "last reading" not in without


def test_a_random_walk_is_no_better_than_its_last_reading():
    log = dryer().assign(moisture=np.random.default_rng(5).normal(size=400).cumsum())
    model = tobrep.fit("redrying", log, "moisture", time="clock", model="ridge")
    assert "no better than the last reading" in model.predictors[0].verdict


def test_no_row_sees_its_own_reading_or_a_later_row(model):
    log = dryer(60, seed=1)
    changed = log.copy()
    changed.loc[40:, "moisture"] += 5
    changed.loc[41:, "steam"] += 5
    assert_frame_equal(tobrep.predict(model, changed)[:41], tobrep.predict(model, log)[:41])


def test_rows_without_history_are_empty_and_counted(model):
    log = dryer(150, seed=1).drop(range(60, 90)).reset_index(drop=True)
    with pytest.warns(UserWarning, match=f"{2 * REACH} of 120 rows lack the history"):
        answers = tobrep.predict(model, log)
    assert list(np.flatnonzero(answers["prediction"].isna())) == [*range(REACH), *range(60, 60 + REACH)]
    assert answers.drop(columns="clock")[:REACH].isna().all(axis=None)


def test_the_output_keeps_the_order_of_an_unsorted_log(model):
    log = dryer(60, seed=1)
    shuffled = log.sample(frac=1, random_state=0)
    assert_frame_equal(tobrep.predict(model, shuffled), tobrep.predict(model, log).loc[shuffled.index])


def test_missing_readings_go_to_the_model_that_needs_none(model):
    log = dryer(2000, seed=1)
    blind = tobrep.predict(model, log.drop(columns="moisture"))
    with pytest.warns(UserWarning, match="99 of 2,000 rows have no recent readings of moisture"):
        mixed = tobrep.predict(model, log.assign(moisture=log["moisture"][:1900]))
    assert mixed["used_readings"][REACH:].tolist() == [True] * (1901 - REACH) + [False] * 99
    assert_frame_equal(mixed[1901:], blind[1901:])
    for answers in (mixed[REACH:1900], blind[REACH:]):
        assert 0.84 < log["moisture"][answers.index].between(answers["lower"], answers["upper"]).mean() < 0.97


def test_a_log_with_another_time_step_is_refused(model):
    with pytest.raises(tobrep.InputError, match=r"30 apart in time, but .* 10 apart"):
        tobrep.predict(model, dryer(100)[::3])


def test_a_short_log_is_all_empty_and_says_how_much_history_it_needs(model):
    with pytest.warns(UserWarning, match=r"10 of 10 rows lack the history for a lag \(16 rows back"):
        answers = tobrep.predict(model, dryer(10))
    assert list(answers.columns) == list(tobrep.predict(model, dryer(20)).columns)
    assert answers["prediction"].isna().all()


@given(st.integers(1, 70), st.integers(0, 99))
def test_lags_equal_rolling_means_at_any_length(n_rows, seed):
    values = pd.Series(np.random.default_rng(seed).normal(size=n_rows))
    lags = Lags().fit(np.zeros((700, 1)), np.arange(700.0))
    windows = [(0, 1), (1, 1), (2, 1), (3, 2), (5, 4), (9, 8), (17, 16)]
    expected = np.column_stack([values.shift(near).rolling(length).mean() for near, length in windows])
    assert_allclose(lags.transform(values.to_numpy()[:, None], np.arange(float(n_rows))), expected, atol=1e-6)


def test_a_class_and_a_quantity_from_one_log():
    log = dryer().assign(grade=lambda rows: np.where(rows["steam"].shift(2) > 0, "dry", "wet"))
    model = tobrep.fit("redrying", log, ["grade", "moisture"], time="clock", model="ridge")
    answers = tobrep.predict(model, log)[REACH:]
    assert (answers["grade_prediction"] == log["grade"][REACH:]).mean() > 0.9
    assert [name for name in answers if "readings" in name] == ["moisture_used_readings"]

"""Logs with rare, late or held lab values, and with bad cells."""

import warnings
from dataclasses import replace
from threading import Event

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from plant_logs import DELAY_ROWS, EVERY, plant, sensor_for, with_lab_column
from scipy.stats import t as student
from sklearn.utils.estimator_checks import check_estimator

import tobrep
from tobrep.core import arrays
from tobrep.io.public import public_file
from tobrep.learn.soft_sensor import Run, SoftSensor
from tobrep.redrying.study.public_logs import load_log, score_log

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def model():
    return sensor_for(with_lab_column(plant(1500)))


def rmse(answers, log):
    return np.sqrt(((answers["prediction"] - log["moisture"]) ** 2).mean())


def test_it_answers_every_row_better_than_the_last_lab_value_and_as_announced(model):
    truth = plant(3000, seed=1)
    log = with_lab_column(truth)
    answers = tobrep.predict(model, log)
    assert answers["prediction"].notna().all()
    last_known = pd.DataFrame({"prediction": log["moisture"].shift(DELAY_ROWS).ffill()})
    assert rmse(answers, truth) < 0.4 * rmse(last_known, truth)
    assert 0.7 < rmse(answers, truth) / model.predictors[0].scores["tobrep fit"]["RMSE"] < 1.3
    assert 0.86 < truth["moisture"].between(answers["lower"], answers["upper"]).mean() < 0.94
    widths = (answers["upper"] - answers["lower"]).groupby((truth.index - DELAY_ROWS) % EVERY).mean()
    assert widths.is_monotonic_increasing


def test_the_lab_values_that_it_has_learned_judge_no_interval():
    log = with_lab_column(plant(610))
    X, y, times = log[["steam", "feed"]].to_numpy(), log["moisture"].to_numpy(), np.arange(610.0)
    sensor = SoftSensor(DELAY_ROWS).fit(X[:600], y[:600])
    answers = sensor.answer(X, times, y)
    factors = answers.margin / answers.spread / sensor.error_size_
    assert_allclose(factors[574:603], student.ppf(0.95, 5), rtol=0.005)
    assert factors[603] != pytest.approx(factors[602], rel=0.005)


def test_answers_from_a_model_that_is_not_fit_to_use_say_so(model):
    log = with_lab_column(plant(100, seed=1))
    unfit = replace(model, predictors=(model.predictors[0], replace(model.predictors[1], grade="useless")))
    with pytest.warns(UserWarning, match=f"{DELAY_ROWS} of 100 rows come from a model .* NOT FIT TO USE"):
        tobrep.predict(unfit, log)
    with pytest.warns(UserWarning, match="Row 1: the answers for moisture .* NOT FIT TO USE"):
        tobrep.Live(unfit).predict_table(log)
    table_model = tobrep.fit("redrying", plant(60), "moisture", inputs="feed", model="ridge")
    for grade, expected in ("useless", 2), ("rough", 0):
        graded = replace(table_model, predictors=(replace(table_model.predictors[0], grade=grade),))
        with warnings.catch_warnings(record=True, action="always") as caught:
            tobrep.predict(graded, log)
            tobrep.Live(graded).predict_table(log)
        assert sum("NOT FIT" in str(warning.message) for warning in caught) == expected


@pytest.mark.parametrize("in_own_table", [False, True])
def test_a_lab_value_counts_from_when_it_is_known_and_never_sooner(model, in_own_table):
    def answers(log):
        if not in_own_table:
            return tobrep.predict(model, log)["prediction"]
        labs = log[["time", "moisture"]].dropna()
        return tobrep.predict(model, log.drop(columns="moisture"), labels=labs)["prediction"]

    log = with_lab_column(plant(200, seed=1))
    changed = log.assign(moisture=log["moisture"] + (log.index == 100))
    assert (answers(changed) != answers(log)).idxmax() == 100 + DELAY_ROWS


def test_the_trial_uses_no_lab_value_before_it_is_known():
    log = with_lab_column(plant(600))
    X, y = log[["steam", "feed"]].to_numpy(), log["moisture"].to_numpy()
    trial = SoftSensor(delay=25).fit(X, y).trial
    assert trial.rows[0] >= trial.learned[-1] + 25
    assert_allclose(trial.last_reading, y[trial.rows - 30])
    changed = SoftSensor(delay=25).fit(X, y + 0.3 * (np.arange(600) >= 500)).trial
    assert (changed.predicted != trial.predicted).tolist() == (trial.rows >= 525).tolist()


def test_a_lab_table_or_a_held_column_gives_the_model_of_a_sparse_column(model, tmp_path):
    log = with_lab_column(plant(1500))
    labs = log[["time", "moisture"]].dropna()[::-1]
    from_table = sensor_for(log.drop(columns="moisture"), labels=labs)
    assert from_table.predictors[0].scores == model.predictors[0].scores

    held = sensor_for(log.ffill(), output=tmp_path / "held.model")
    assert "moisture is held between lab values: its 149 changes" in repr(held)
    truth = plant(2000, seed=1)
    answers = tobrep.predict(tmp_path / "held.model", with_lab_column(truth).ffill())
    assert 0.85 < truth["moisture"].between(answers["lower"], answers["upper"]).mean() < 0.95
    assert tobrep.validate(held, with_lab_column(truth).ffill())["n"].item() == 199


def spoiled(log):
    log = log.astype({"steam": object, "time": object})
    log.loc[100, "steam"], log.loc[200, "steam"], log.loc[300, "steam"] = "Bad", None, -9999
    log.loc[400:449, "feed"] = 0  # a stop
    log.loc[500:560, "steam"] = log.loc[500, "steam"]  # stuck
    log.loc[600, "moisture"] *= 10
    log.loc[650, "time"] = None
    return log


def test_bad_cells_are_bridged_or_skipped_and_counted(model):
    truth = plant(700, seed=1)
    with pytest.warns(UserWarning) as caught:
        answers = tobrep.predict(model, spoiled(with_lab_column(truth)))
    said = " ".join(str(warning.message) for warning in caught)
    assert "13 were bridged with the last good values, and 80 were skipped" in said
    assert "1 values of moisture look like faults" in said
    assert list(np.flatnonzero(answers["prediction"].isna())) == [*range(410, 450), *range(521, 561), 650]
    assert not answers["in_domain"][400:450].any()
    sound = np.r_[:400, 450:500, 561:700]
    assert rmse(answers.loc[sound], truth) < 1.3 * rmse(tobrep.predict(model, with_lab_column(truth)), truth)


@pytest.mark.parametrize("name", [None, "ridge"])
def test_a_spoiled_log_is_fitted_about_as_well_as_a_clean_one(name):
    log, truth = with_lab_column(plant(1500)), plant(600, seed=1)
    dirty = sensor_for(
        spoiled(log).assign(dead=["Bad"] * 700 + [*np.arange(800.0) % 7]),
        model=name,
        inputs="steam,feed,dead",
    )
    assert "Left out as too often blank, faulty or stuck: dead." in dirty.notes
    assert "in row 600" in repr(dirty)
    errors = [
        rmse(tobrep.predict(m, with_lab_column(truth)), truth) for m in (dirty, sensor_for(log, model=name))
    ]
    assert errors[0] < 1.2 * errors[1]


def test_trusted_values_are_taken_as_they_stand():
    log = with_lab_column(plant(400))
    log.loc[[100, 205], "feed"] = 0
    assert "2 were bridged" in repr(sensor_for(log))
    assert "bridged" not in repr(sensor_for(log, trust="feed"))


def test_one_bad_cell_blanks_no_row_of_a_named_model():
    model = tobrep.fit("redrying", plant(400), "moisture", time="time", model="ridge")
    log = plant(100, seed=1).astype({"steam": object})
    log.loc[50, "steam"] = "I/O Timeout"
    assert tobrep.predict(model, log.drop(index=[70, 71, 72]))["prediction"][16:].notna().all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"delay": -1}, "0 or more"),
        ({"delay": 60, "time": None}, "with --time"),
        ({"delay": 1e6}, "too short for a delay"),
        ({"labels": pd.DataFrame({"time": [1, 2], "moisture": 12.0})}, "plain numbers as times"),
        ({"labels": pd.DataFrame({"time": ["2020-01-01 10:00"], "moisture": 12.0})}, "within the time of"),
        ({"data": with_lab_column(plant(50))}, "has 5 values"),
    ],
)
def test_a_mistake_is_named(change, message):
    arguments = {"data": with_lab_column(plant(300)), "target": "moisture", "time": "time"} | change
    with pytest.raises(tobrep.InputError, match=message):
        tobrep.fit("redrying", **arguments)


@pytest.mark.parametrize(("name", "runs"), [(None, 15), ("ridge", 15)])
def test_unrelated_random_walks_beat_no_baseline(name, runs):
    winners = 0
    for seed in range(runs):
        walks = np.random.default_rng(seed).normal(size=(120, 4)).cumsum(axis=0)
        log = pd.DataFrame(walks, columns=[*"abcy"]).assign(time=range(120))
        model = tobrep.fit("threshing", log, "y", time="time", inputs="a,b,c", model=name or "soft-sensor")
        winners += any(predictor.grade != "useless" for predictor in model.predictors)
    assert winners <= 2


@settings(max_examples=10, deadline=None)
@given(st.sets(st.integers(1, 149), max_size=20), st.integers(0, 99))
def test_any_pieces_give_the_same_answers(model, cuts, seed):
    sensor, rng = model.predictors[0].estimator, np.random.default_rng(seed)
    log = with_lab_column(plant(150, seed))
    X, y = log[["steam", "feed"]].mask(rng.random((150, 2)) < 0.1).to_numpy(), log["moisture"].to_numpy()
    times = np.cumsum(rng.choice([60.0, 60.0, 120.0, 6000.0], 150, p=[0.5, 0.4, 0.08, 0.02]))
    run, state = Run(sensor, patience=0), sensor.screen_.start()
    pieces = []
    for rows in np.split(np.arange(150), sorted(cuts)):
        pieces.append(run.advance(sensor.screen_.apply(X[rows], times[rows], state), times[rows], y[rows]))
        run.forget_old_rows()
    assert_allclose(np.concatenate(pieces, axis=1), sensor.answer(X, times, y), rtol=1e-10)


def test_the_compiled_loops_answer_as_python_does(model, monkeypatch):
    log = spoiled(with_lab_column(plant(700, seed=1)))
    monkeypatch.setattr(arrays, "_COMPILED", {})
    monkeypatch.setattr(arrays, "ALWAYS_COMPILE", Event())
    plain = tobrep.predict(model, log)
    assert not arrays._COMPILED, "a short log waits for no compiler"
    monkeypatch.setattr(arrays, "LONG_LOG", 0)
    monkeypatch.setattr("tobrep.learn.soft_sensor.LONG_LOG", 0)  # so that a second thread works ahead
    assert_frame_equal(tobrep.predict(model, log), plain)
    assert len(arrays._COMPILED) == 6


def test_a_few_lab_times_such_as_0800_are_not_taken_for_seconds():
    log = plant(600).assign(time=[f"{6 + minute // 60:02}{minute % 60:02}" for minute in range(600)])
    labs = log.loc[120::120, ["time", "moisture"]]
    sensor, new = tobrep.fit("redrying", log, "moisture", time="time"), log.drop(columns="moisture")
    with pytest.raises(tobrep.InputError, match="plain numbers as times, and the log has clock times"):
        tobrep.predict(sensor, new, labels=labs)
    labs["time"] = ["8:00", "10:00", "12:00", "14:00"]
    assert tobrep.predict(sensor, new, labels=labs)["used_readings"].any()


def test_it_is_a_scikit_learn_estimator():
    held = {
        "check_positive_only_tag_during_fit": "its sorted classes read as a held target with two lab values"
    }
    check_estimator(SoftSensor(), expected_failed_checks=held, on_skip=None)


def test_stops_in_which_everything_reads_zero_teach_nothing():
    truth = plant(900)
    running = truth.index % 300 < 250
    log = truth.copy()
    log.loc[~running, ["steam", "feed", "moisture"]] = 0
    model = tobrep.fit("redrying", log, "moisture", time="time")
    assert model.predictors[0].estimator.level_ == pytest.approx(truth["moisture"][running].mean())
    assert rmse(tobrep.predict(model, log)[running], truth) < 0.15


def test_fit_on_a_public_log_beats_the_baselines_as_scored():
    try:
        public_file("debutanizer/debutanizer_data.txt", download=False)
    except tobrep.InputError:
        pytest.skip("the public file is not on disk")
    log = load_log("debutanizer")
    table, scores = log.table(10), score_log(log, 10, 3)
    model = tobrep.fit("redrying", table[: log.n_learned], "target", time="time", delay=3)
    errors = (tobrep.predict(model, table)["prediction"] - log.y)[log.n_learned :]
    assert_allclose(np.sqrt((errors**2).mean()), scores["fit"], rtol=1e-3)
    assert scores["ratio"] < 0.85
    assert 0.87 < scores["coverage"] < 0.93


@pytest.fixture
def shift_and_labs():
    truth = plant(200, seed=1)
    return truth.drop(columns="moisture").assign(line="A"), truth.loc[::EVERY, ["time", "moisture"]]


def test_lab_values_of_another_line_are_not_used(model, shift_and_labs):
    log, labs = shift_and_labs
    both = pd.concat([labs.assign(line="A"), labs.assign(line="B", moisture=labs["moisture"] + 1)])
    with pytest.warns(UserWarning, match="20 values of moisture are from another place"):
        assert_frame_equal(tobrep.predict(model, log, labels=both), tobrep.predict(model, log, labels=labs))
    with pytest.raises(tobrep.InputError, match="several places: A, B"):
        tobrep.predict(model, log.drop(columns="line"), labels=both)


@pytest.mark.parametrize("name", ["取样时间", "Sampled at", "sample_time"])
def test_a_lab_value_stands_at_its_time_of_sampling(model, shift_and_labs, name):
    log, labs = shift_and_labs
    reported = (pd.to_datetime(labs["time"]) + pd.Timedelta(minutes=25)).astype(str)
    with_both = labs.assign(**{name: labs["time"]}, time=reported)
    assert_frame_equal(tobrep.predict(model, log, labels=with_both), tobrep.predict(model, log, labels=labs))


def test_a_mistyped_model_name_lists_the_soft_sensor():
    with pytest.raises(tobrep.InputError, match="soft-sensor"):
        tobrep.fit("redrying", plant(200, seed=1), "moisture", time="time", model="sensor")


def test_a_date_does_not_stand_in_for_a_sampling_time_that_cannot_be_read(model, shift_and_labs):
    log, labs = shift_and_labs
    at = pd.to_datetime(labs.pop("time"))
    with pytest.raises(tobrep.InputError, match=r"column '时间'.* is not one clock time"):
        tobrep.predict(model, log, labels=labs.assign(日期=at.dt.date, 时间=at.dt.strftime("%H:%M~%H:59")))

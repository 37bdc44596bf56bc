from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest

import tobrep
from tobrep.core.parallel import workers
from tobrep.core.settings import bundled, load_settings
from tobrep.curing.method.other_classifiers import BASELINES
from tobrep.curing.simulator.barn import HOURS, STAGES, Recording, simulate_cure, write_cures
from tobrep.curing.study.audit import audit_table
from tobrep.curing.study.data import load, small_cures
from tobrep.curing.study.experiments import KERNEL, WAVELET, least_delay
from tobrep.curing.study.unseen_cures import (
    accuracy_claims,
    best_readings,
    named_models,
    on_seasons,
    studies_table,
    unseen_cures,
)
from tobrep.evaluate.loop import Results, Run
from tobrep.evaluate.scores import accuracy
from tobrep.evaluate.splits import IndependentStudies
from tobrep.replication.claims import read_published

SETTINGS = load_settings("curing").but(
    neurons=[5, 60], cnn_side=8, cnn_steps=20, seeds=1, training_frames=120
)


def held_out_accuracy(frames):
    with workers(1):  # each worker would import torch
        results = unseen_cures(frames, SETTINGS.but(data="own folder"), {"CNN": "[0, 1]"})
    return pd.Series({name: results.scores(name, accuracy).mean() for name in results.runs})


def test_shuffled_stages_put_every_held_out_score_at_chance():
    frames = small_cures([60] * 3, seed=0, width=96, variation=1, cnn_side=8)
    true = held_out_accuracy(frames)
    assert true.drop(["commonest stage", "CNN"]).min() > 40
    shuffled = held_out_accuracy(
        replace(frames, table=frames.table.assign(stage=np.random.default_rng(0).permutation(frames.y)))
    )
    assert shuffled.index.equals(true.index)
    chance = np.bincount(frames.y).max() / len(frames.y)
    assert shuffled.max() < 100 * (chance + 3 * np.sqrt(chance * (1 - chance) / len(frames.y)))


def results_of(percentages):
    """Results in which each model gets these percentages of 100 frames right, one for each study."""
    rows, truth = np.arange(100), np.ones(100, bool)
    runs = {
        name: [Run(seed, 0 * rows, rows, truth, rows < right) for seed, right in enumerate(rights)]
        for name, rights in percentages.items()
    }
    return Results(runs, IndependentStudies(draw=None))


def test_equal_baselines_rarely_contradict_a_lead_over_all_of_them():
    rng = np.random.default_rng(0)
    wrong = 0
    for _ in range(300):
        others = dict(zip("abcde", rng.normal(49.5, 12, (5, 3)), strict=True))
        results = results_of(others | {"ours": [50] * 3})
        wrong += results.least_gain([("ours", name) for name in others], accuracy).high < 0
    assert wrong <= 14  # 2.5 % is 7.5; widening by normal quantiles would give 21


@pytest.mark.parametrize(("pnn", "failing"), [(90, []), (99, ["3c", "3f", "3g", "3h"])])
def test_the_claims_that_rank_the_pnn_fail_when_it_leads(pnn, failing):
    leaders = [WAVELET, KERNEL, "CNN", "with saturation and intensity"]
    ranked = dict.fromkeys(leaders, (98,)) | dict.fromkeys(BASELINES, (95,)) | {"PNN": (pnn,)}
    claims = accuracy_claims(results_of(ranked), WAVELET)
    assert [
        number for number in ("3b", "3c", "3f", "3g", "3h") if claims[number].estimate.value <= 0
    ] == failing


def test_a_delay_is_judged_by_the_closest_pair():
    seconds = pd.DataFrame({"ELM": [0.5, 0.6, 0.5], "tree": 0.1, "CNN": [6.0, 6.2, np.nan]})
    assert least_delay(seconds, [("tree", "ELM")]).high < 0
    assert least_delay(seconds, [("CNN", "ELM"), ("CNN", "tree")]).value == pytest.approx(5.55)


def test_every_cure_has_all_stages_and_labels_differ_from_the_truth_only_near_a_change():
    for seed in range(50):
        cure = simulate_cure(np.random.default_rng(seed), variation=3)
        assert np.diff(np.r_[cure.stage_starts(), 168]).min() > 0.5
    cure = simulate_cure(np.random.default_rng(0))
    labels = np.searchsorted(cure.stage_starts(), HOURS, "right") - 1
    disputed = cure.progress[labels != cure.progress.astype(int).clip(0, 5)]
    assert 0 < np.abs(disputed - disputed.round()).max() <= 0.4


def test_a_cure_gets_the_same_stages_from_dates_and_from_elapsed_hours(tmp_path):
    write_cures(tmp_path, [Recording("cures", 48, by_stage=True), Recording("cures", 12)], width=64)
    settings = SETTINGS.but(data=str(tmp_path))
    dated = load(settings)
    stages = pd.read_csv(tmp_path / "stages.csv", parse_dates=["start"])
    first = {folder.name: min(folder.iterdir()).stem for folder in (tmp_path / "cures").iterdir()}
    since = stages.pop("start") - pd.to_datetime(stages["cure"].map(first), format="%Y%m%d_%H%M%S")
    stages.assign(start=since.dt.total_seconds().clip(0)).to_csv(tmp_path / "stages.csv", index=False)
    pd.testing.assert_frame_equal(load(settings).table, dated.table)
    stages[:6].assign(start=range(6)).to_csv(tmp_path / "stages.csv", index=False)
    with pytest.raises(tobrep.InputError, match="no rows of its own for cure-02"):
        load(settings)


def test_the_audit_agrees_with_hand_arithmetic():
    values = audit_table(read_published("curing")["values"])["value"].tolist()
    assert values[:12] == pytest.approx(
        [360, 118, 116, 111, 1149, 200 / 120, 0.5, 94.1, 98.7, 0, -0.92, 21], abs=0.05
    )
    # A stage change is mislabelled over about half a mean gap between training frames.
    assert values[13] == pytest.approx(100 * (1 - 5 / 6 * 0.5 / 60), abs=0.1)


@pytest.mark.parametrize("row", [0, -1])
def test_a_committed_season_can_be_recomputed(row):
    folder = bundled("reports/synthetic/curing")
    committed = pd.read_csv(folder / "table-studies.csv", index_col="seed").iloc[row]
    readings = best_readings(
        pd.read_csv(folder / "table-readings.csv", index_col="reading").drop(columns="data")
    )
    settings, names = load_settings("curing", "full"), [WAVELET, KERNEL, "ELM", "PNN"]
    with workers(1):
        results = on_seasons(settings, partial(named_models, settings, readings, names), [committed.name])
    # Another processor may round a pixel the other way. One point is about four frames.
    assert studies_table(results, settings)[names].iloc[0].tolist() == pytest.approx(
        committed[names].tolist(), abs=1
    )


def test_avocados_ripen_in_the_order_of_their_labels(public):
    public("avocado")
    frames = load(load_settings("curing", data="public").but(fruit=2))
    assert frames.stages == tuple(f"stage {number}" for number in range(1, 6))
    assert (frames.X.shape[1], len(set(frames.cures))) == (9, 6)
    assert frames.X[frames.y == 0, 1].mean() > frames.X[frames.y == 4, 1].mean()


@pytest.mark.filterwarnings("ignore:.*outside the model's domain")
def test_a_saved_model_follows_a_new_cure_from_its_middle(tmp_path):
    folder = tmp_path / "example"
    tobrep.simulate("curing", folder)
    sensors, labels, model = folder / "sensors.csv", folder / "stages.csv", tmp_path / "stage.model"
    tobrep.fit(
        "curing",
        folder / "cures",
        "stage",
        model,
        group="cure",
        model="forward",
        labels=labels,
        sensors=sensors,
    )
    late = sorted((folder / "frames").rglob("*.jpg"))[14:]
    predicted = tobrep.predict(model, late, sensors=sensors, maps=tmp_path / "maps")
    truth = tobrep.measure("curing", late, labels=labels)["stage"]
    assert (predicted["prediction"].map(STAGES.index) - truth.map(STAGES.index)).abs().max() <= 1
    assert (predicted["prediction"] == truth).mean() > 0.6
    timeline = pd.read_csv(tmp_path / "maps/cure-06-timeline.csv")
    assert timeline["stage"].tolist() == list(STAGES[-len(timeline) :])
    assert (timeline["frames"].sum(), timeline["hours"].sum()) == (14, 78)
    assert (tmp_path / "maps/cure-06-timeline.png").exists()

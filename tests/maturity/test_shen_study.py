from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_val_predict

from tobrep.core.errors import InputError
from tobrep.core.parallel import workers
from tobrep.core.settings import bundled, load_settings
from tobrep.evaluate.loop import Results, Run
from tobrep.evaluate.splits import group_folds
from tobrep.learn.statistics import StepwiseRegressor
from tobrep.maturity.method.colour_features import FEATURES
from tobrep.maturity.method.models import MODELS, clipped_accuracy, unclipped_accuracy
from tobrep.maturity.study import audit, experiments, tables
from tobrep.maturity.study.data import as_leaves, load
from tobrep.replication.claims import read_published

SETTINGS = load_settings("maturity").but(folds=3)
PLAIN = {name: experiments.Reading(name) for name in MODELS}


@pytest.fixture(autouse=True)
def one_worker():
    with workers(jobs=1):
        yield


def made_up(names=("under-ripe", "ripe", "over-ripe"), rows=270):
    ranks = np.arange(rows) % 3
    values = ranks[:, None] + np.random.default_rng(0).normal(0, 0.5, (rows, len(FEATURES)))
    table = pd.DataFrame(values, columns=FEATURES)
    return table.assign(label=np.array(names)[ranks], year=2018 + np.arange(rows) * 3 // rows)


def test_shuffled_labels_bring_every_held_out_score_to_chance():
    leaves = as_leaves(made_up(), SETTINGS, "made up")
    shuffled = replace(leaves, codes=np.random.default_rng(99).permutation(leaves.codes))
    real, chance = (experiments.unseen_years(data, SETTINGS, PLAIN, [0, 1]) for data in (leaves, shuffled))
    assert len(chance.runs) == 8
    for model in chance.runs:
        assert abs(chance.scores(model, clipped_accuracy).mean() - 100 / 3) < 10, model
        assert real.scores(model, clipped_accuracy).mean() > 75 or model == experiments.COMMONEST, model


def test_one_bad_year_shows_a_gain_in_these_years_and_none_in_general():
    rows, codes, years = np.arange(90), np.tile([1, 2, 3], 30), np.repeat([2018, 2019, 2020], 30)
    outputs = {"perfect": codes, "shifted": codes + (years == 2020)}
    runs = {name: [Run(0, years, rows, codes, values)] for name, values in outputs.items()}
    by_year = Results(runs, experiments.UnseenYears([], years, rows))
    by_sample = replace(by_year, protocol=experiments.FixedSplits([], rows))
    in_general, in_these = (r.gain("perfect", "shifted", unclipped_accuracy) for r in (by_year, by_sample))
    assert in_these.value == pytest.approx(100 / 3)
    assert in_general.low < 0 < in_these.low


def test_many_harvests_share_the_folds_and_each_stays_whole():
    leaves = as_leaves(made_up(rows=360).assign(year=np.arange(360) // 30), SETTINGS, "made up")
    outputs = experiments.unseen_years(leaves, SETTINGS, PLAIN, [0]).runs["F1"][0].predicted
    splits = group_folds(leaves.years, SETTINGS.folds, SETTINGS.seed)
    expected = cross_val_predict(StepwiseRegressor(), leaves.inputs("normal"), leaves.codes, cv=splits)
    assert_allclose(outputs, expected)


def test_the_prediction_sets_labels_reach_no_model():
    leaves = as_leaves(made_up(), SETTINGS, "made up")
    relabelled = replace(leaves, codes=np.where(leaves.modelling, leaves.codes, 4 - leaves.codes))
    first, second = (
        experiments.paper_protocol(data, SETTINGS, PLAIN, [0]).predictions for data in (leaves, relabelled)
    )
    assert_array_equal(first["predicted"], second["predicted"])


def test_a_table_of_measurements_has_one_reading_of_the_textures():
    settings = SETTINGS.but(data="leaves.csv")
    best, table = experiments.try_readings(as_leaves(made_up(), settings, "made up"), settings)
    assert best["F5"].texture_image == "hsv"
    assert len(table.loc["F5"]) == len(table.loc["F6"])


def test_two_committed_studies_come_out_again():
    settings, folder = load_settings("maturity", "full"), bundled("reports/synthetic/maturity")
    chosen = pd.read_csv(folder / "table-readings.csv").query("chosen == 'yes'")
    tried = {(r.model, str(r)): r for r in experiments.all_readings(settings, ["hsv", "value", "grey"])}
    readings = {model: tried[model, words] for model, words in chosen[["model", "reading"]].to_numpy()}
    again = tables.study_rows(experiments.independent_studies(settings, readings, [0, 1]), settings)
    committed = pd.read_csv(folder / "table-studies.csv", index_col="seed").loc[again.index, again.columns]
    differences = (again - committed).abs()
    # On another processor a pixel may round the other way, and a network may then train to another end.
    assert differences.filter(regex="year shift|F[123]").max(axis=None) < 1.5
    assert differences.filter(regex="F[456]").median(axis=None) < 3


def test_classes_take_their_order_from_numbers_or_the_setting():
    assert as_leaves(made_up(("8", "9", "10")), SETTINGS, "").classes == ("8", "9", "10")
    table = made_up(("欠熟", "成熟", "过熟"))
    assert as_leaves(table, SETTINGS.but(classes=["欠熟", "成熟", "过熟"]), "").codes[:3].tolist() == [
        1,
        2,
        3,
    ]
    with pytest.raises(InputError, match="least to most ripe"):
        as_leaves(table, SETTINGS, "")


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (made_up().assign(year=2018), "names only one"),
        (made_up(("a", "b", "b")), "needs three classes"),
        (made_up(rows=27), "too few photos"),
        (made_up().drop(columns="b_mode"), "b_mode"),
    ],
)
def test_data_that_cannot_feed_the_study_is_refused(table, cause):
    with pytest.raises(InputError, match=cause):
        as_leaves(table, SETTINGS, "")


@pytest.mark.parametrize("tolerance", [0.03, 0.2])
def test_the_published_gains_have_one_solution(tolerance):
    counts = audit.search_counts(read_published("maturity")["values"]["gains"], 225, tolerance)
    assert counts.to_numpy().tolist() == [[77, 95, 92, 166, 171, 190]]


def test_the_claims_quote_the_gains_that_those_counts_imply():
    published = read_published("maturity")
    counts = audit.search_counts(published["values"]["gains"], 225).iloc[0]
    numbers = ["8a", "8b", "9a", "9b", "10a", "10b", "10c"]
    for number, gain in zip(numbers, published["values"]["gains"], strict=True):
        points = 100 * (counts[gain["model"]] - counts[gain["rival"]]) / 225
        assert published["claims"][number].published == round(points, 2)


def test_avocados_darken_and_no_fruit_is_on_both_sides(public):
    public("avocado")
    leaves = load(SETTINGS.but(data="public", public_step=7))
    assert set(leaves.years) == {"T10", "T20", "Tam"}
    assert set(leaves.samples[leaves.modelling]).isdisjoint(leaves.samples[~leaves.modelling])
    greens = leaves.table["g_mean"].groupby(leaves.codes).mean()
    assert greens.is_monotonic_decreasing
    assert leaves.table["b_mean"].max() < 120  # the white background is masked

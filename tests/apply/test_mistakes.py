"""Mistakes that people make in their files and commands: each is put right or named."""

import warnings

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import tobrep
from tobrep.apply.entry_errors import check_entries
from tobrep.io import join_labels, load_table, read_photo, write_photo

pytestmark = pytest.mark.filterwarnings("ignore:.* rows (are|lack|have)")


def fit(table, **options):
    return tobrep.fit("redrying", table, "moisture", model="ridge", **options)


@pytest.fixture
def log(batches):
    return batches(rows=20).drop(columns="batch").assign(time=np.arange(120) * 60)


@pytest.mark.parametrize(
    ("column", "value", "cause"),
    [
        ("moisture", 1210, "decimal point"),
        ("moisture", 121, "decimal point"),
        ("drum", 0.61, "another unit"),
        ("feed", 98.5, "decimal point"),
        ("drum", -9999, "fault code"),
    ],
)
def test_an_entry_error_is_refused_by_row(batches, column, value, cause):
    table = batches()
    table.loc[7, column] = value
    with pytest.raises(tobrep.InputError, match=f"row 7, column '{column}'.*{cause}"):
        fit(table)


def test_a_fault_code_in_many_rows_is_refused(batches):
    table = batches()
    table.loc[10:25, "drum"] = -999
    with pytest.raises(tobrep.InputError, match=r"row 10, .* Also row 11, .*fault code"):
        fit(table)


@pytest.mark.parametrize("share", [0.015, 0.1, 0.4])
@pytest.mark.parametrize(
    ("change", "cause"),
    [(lambda x: x * 100, "decimal"), (lambda x: x / 10, "decimal"), (lambda x: -32767, "fault")],
)
def test_entry_errors_are_named_however_many(batches, share, change, cause):
    table = batches(20)
    wrong = table.index[41 : 41 + int(200 * share)]
    table.loc[wrong, "moisture"] = change(table.loc[wrong, "moisture"])
    table.loc[3, "moisture"] = 0
    with pytest.raises(tobrep.InputError, match=f"row 41, column 'moisture'.*Also row 42, 43.*{cause}"):
        fit(table)


def test_an_unusual_value_can_be_trusted(batches, tobrep_cli):
    table = batches()
    table.loc[7, "feed"] = 98.5
    table.to_csv("lots.csv", index=False)
    line = "fit redrying lots.csv --target moisture --model ridge -o m.model"
    assert 'give --trust "feed"' in tobrep_cli(line, status=1).stderr
    assert "Data: 60 rows" in tobrep_cli(line, "--trust", "Feed").stdout


def test_every_table_of_a_command_takes_its_encoding(batches, tobrep_cli):
    table = batches().rename(columns={"drum": "Température"}).assign(file=range(60))
    table.drop(columns="moisture").to_csv("lots.csv", index=False, encoding="cp1252")
    table[["file", "moisture"]].set_axis(["file", "humidité"], axis=1).to_csv(
        "lab.csv", index=False, encoding="cp1252"
    )
    tobrep_cli(
        "fit redrying lots.csv --labels lab.csv --target humidité --model ridge --encoding cp1252 -o m.model"
    )
    assert tobrep.load_model("m.model").inputs == ("Température", "feed")
    tobrep_cli("predict m.model lots.csv --encoding cp1252 -o answers.csv")
    assert "--encoding" in tobrep_cli("predict m.model lots.csv -o answers.csv", status=1).stderr


@pytest.mark.parametrize("output", ["notes.txt/m.model", "m" * 252, "m" * 300])
def test_an_unwritable_output_is_refused_before_training(batches, tmp_path, monkeypatch, output):
    monkeypatch.setattr("tobrep.apply.fitting.assign_roles", lambda *_: pytest.fail("the work had begun"))
    (tmp_path / "notes.txt").touch()
    with pytest.raises(tobrep.InputError, match="cannot be written"):
        fit(batches(), output=tmp_path / output)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_day_shifts_without_dates_are_not_mixed(log):
    clock = [f"{8 + minute // 60}:{minute % 60:02d}" for minute in range(120)]
    with pytest.raises(tobrep.InputError, match=r"row 60, column 'time': the clock starts again"):
        fit(log.assign(time=clock[:60] * 2, day=["Mon"] * 60 + ["Tue"] * 60), time="time")
    one_day = log.assign(time=clock)
    for parts in ([one_day[60:], one_day[:60]], [one_day[:80], one_day[40:]]):
        assert fit(pd.concat(parts), time="time").inputs == ("drum", "feed")


def test_a_line_stop_is_named_and_fitted(batches):
    table = batches()
    table.loc[7, "feed"] = 0
    with pytest.warns(UserWarning, match="row 7, column 'feed': 0 is far"):
        assert "fitted on 60 rows" in str(fit(table))


@pytest.mark.parametrize("n_rows", [20, 60, 3000])
def test_ordinary_columns_have_no_outliers(n_rows):
    rng, table = np.random.default_rng(0), load_table(pd.DataFrame({"x": range(n_rows)}))
    valve, flow = np.arange(n_rows) == 5, np.r_[9999, rng.normal(9900, 200, n_rows - 1)]
    columns = [valve * 100.0, flow, *rng.normal(12, 2, (100, n_rows)), *rng.uniform(0, 30, (100, n_rows))]
    with warnings.catch_warnings(action="error"):
        for values in columns:
            check_entries(table, "x", values)


def test_overlapping_exports_give_the_results_of_one(log):
    model, twice = fit(log, time="time"), pd.concat([log, log[40:]], ignore_index=True)
    again = fit(twice, time="time")
    assert "repeats of another row, time included: 80 rows" in str(again)
    assert [each.scores for each in again.predictors] == [each.scores for each in model.predictors]
    once = tobrep.predict(model, log)
    assert_frame_equal(tobrep.predict(model, twice), pd.concat([once, once[40:]], ignore_index=True))


@pytest.mark.parametrize("column", ["drum", "moisture"])
@pytest.mark.parametrize("fitted_on_fractions", [False, True])
def test_percent_against_fractions_is_refused(log, column, fitted_on_fractions):
    fractions = log.assign(**{column: log[column] / 100})
    old, new = (fractions, log) if fitted_on_fractions else (log, fractions)
    with pytest.raises(tobrep.InputError, match=f"'{column}' is about .* Percent against fractions"):
        tobrep.predict(fit(old, time="time"), new)


def test_the_column_that_left_the_domain_is_named(batches):
    with pytest.warns(UserWarning, match=r"Past their training range: feed\.$"):
        tobrep.predict(fit(batches()), pd.DataFrame({"drum": 60, "feed": [1000, 10]}))


def test_predictions_say_which_row_is_which(batches):
    new = pd.DataFrame(
        {"牌号": ["C3F", "B2F"], "drum": 60, "样品编号": ["007", "008"], "feed": 1000, "note": "x"}
    )
    answers = tobrep.predict(fit(batches()), new)
    assert_frame_equal(answers.iloc[:, :-4], new[["牌号", "样品编号"]])


def test_a_table_for_another_model_is_told_what_this_one_needs(batches):
    with pytest.raises(tobrep.InputError, match="This redrying model was fitted on drum, feed"):
        tobrep.predict(fit(batches()), pd.DataFrame({"hue": [0.2]}))


@pytest.mark.parametrize("data", [{"drum": [60], "feed": [1000]}, np.array([[60, 1000]])])
def test_data_that_is_no_frame_is_refused(batches, data):
    with pytest.raises(tobrep.InputError, match="pandas DataFrame"):
        tobrep.predict(fit(batches()), data)


def board(path):
    pixels = np.full((200, 200, 3), 230, np.uint8)
    pixels[80:120, 70:130] = (140, 90, 40)
    write_photo(path, pixels)


def test_a_photo_in_an_unread_format_fails_unless_it_has_a_copy(tmp_path):
    board(tmp_path / "a.png")
    for name in ("a.CR2", "b.HEIC", "notes.doc"):
        (tmp_path / name).write_bytes(b"?")
    with pytest.raises(
        tobrep.SomeFilesFailed, match=r"1 of 2 files .*\n.*b\.HEIC .* Export it as \.jpg"
    ) as failure:
        tobrep.measure("threshing", tmp_path, mm_per_px=0.5)
    assert failure.value.table["file"].tolist() == ["a.png"]


def test_a_scale_that_leaves_no_strips_is_questioned(tmp_path):
    board(tmp_path / "a.png")
    with pytest.warns(UserWarning, match=r"Nothing was found in a\.png.*scale"):
        assert tobrep.measure("threshing", tmp_path, mm_per_px=0.05).empty


def test_a_table_can_be_labelled_again_and_a_moved_photo_is_named():
    labels = pd.DataFrame(
        {"file": ["a.jpg", "b.jpg", "c.jpg"], "label": ["ripe", "ripe", "green"], "year": 2018}
    )
    measured = labels.assign(label=["Ripe", "green", "green"], hue=0.2)
    with pytest.warns(UserWarning, match=r"disagree about b\.jpg\. "):
        assert_frame_equal(join_labels(measured, labels), labels.assign(hue=0.2), check_like=True)


@pytest.mark.parametrize("last", [30, 59])
def test_a_target_in_two_units_is_refused(batches, last):
    table = batches().assign(moisture=np.linspace(4, 25, 60))
    table.loc[30:last, "moisture"] /= 100
    with pytest.raises(tobrep.InputError, match=r"mix fractions \(row 30.* percentages \(row 0, "):
        fit(table)


def test_a_resized_photo_is_refused_and_a_cropped_or_broken_one_is_not(tmp_path):
    board(tmp_path / "a.png")
    (tmp_path / "broken.png").write_bytes(b"?")
    pixels = read_photo(tmp_path / "a.png").rgb
    write_photo(tmp_path / "b.png", pixels[40:160, 30:180].copy())
    with pytest.raises(tobrep.SomeFilesFailed, match="1 of 3 files"):
        tobrep.measure("threshing", tmp_path, mm_per_px=0.5)
    write_photo(tmp_path / "c.png", pixels[::2, ::2].copy())
    with pytest.raises(tobrep.InputError, match=r"a\.png is 200 pixels long and .*c\.png, .* is 100"):
        tobrep.measure("threshing", tmp_path, mm_per_px=0.5)


@pytest.mark.parametrize("seed", range(5))
def test_the_replicates_whose_mean_is_the_target_are_no_inputs(batches, seed):
    table = batches().drop(columns="batch")
    first, second = (
        table["moisture"].to_numpy() + np.random.default_rng(seed).normal(0, 0.5, (2, len(table)))
    ).round(2)
    table = table.assign(first=first, second=second, moisture=((first + second) / 2).round(2))
    assert fit(table).inputs == fit(table.drop(columns=["first", "second"])).inputs


def test_a_unit_in_another_notation_is_the_same_unit(batches):
    table = batches()
    model = fit(table.rename(columns={"drum": "drum (℃)", "feed": "feed (r/min)"}))
    answers = [
        tobrep.predict(model, table.rename(columns={"drum": drum, "feed": feed}))
        for drum, feed in [("drum (℃)", "feed (r/min)"), ("Drum [°C]", "feed (转/分)")]
    ]
    assert_frame_equal(*answers)


def test_the_oven_weights_behind_the_target_are_no_inputs(batches):
    table = batches().drop(columns="batch").round(2)
    wet = np.random.default_rng(0).normal(5, 0.3, len(table)).round(4)
    weighed = table.assign(**{"烘前重(g)": wet, "烘后重(g)": (wet * (1 - table["moisture"] / 100)).round(4)})
    assert fit(weighed).inputs == fit(table).inputs


def test_a_named_index_is_a_column_too(batches, tmp_path):
    table = batches().astype({"batch": str}).assign(batch=lambda rows: "P" + rows["batch"])
    indexed = table.set_index("batch")
    model = fit(indexed, group="batch", inputs=indexed.columns.drop("moisture"))
    assert model.predictors[0].expected == fit(table, group="batch").predictors[0].expected
    answers = tobrep.predict(model, indexed, tmp_path / "answers.csv")
    assert answers.reset_index()["batch"].equals(
        load_table(tmp_path / "answers.csv").frame.reset_index()["batch"]
    )


def test_columns_that_are_numbered_can_be_named_by_number(batches):
    table = pd.DataFrame(batches()[["drum", "feed", "moisture"]].to_numpy())
    assert tobrep.fit("redrying", table, 2, model="ridge").inputs == ("0", "1")


@pytest.mark.parametrize("option", ["group", "time", "labels"])
def test_a_series_in_place_of_a_name_or_a_table_is_refused(batches, option):
    with pytest.raises(tobrep.InputError, match="not this Series"):
        fit(batches(), **{option: batches()["batch"]})

"""Scoring a model on new labelled rows."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import tobrep

pytestmark = pytest.mark.filterwarnings("ignore:.* rows (are|lack|have)")
V1 = Path(__file__).parents[1] / "models" / "v1"


@pytest.fixture
def model(batches):
    return tobrep.fit("redrying", batches(), "moisture", group="batch", model="ridge", jobs=1)


def graded(table):
    return table.assign(
        grade=np.select([table["drum"] < 57, table["drum"] < 63], ["2 low", "9 <b>"], "10 high")
    )


def test_the_scores_are_those_of_the_predictions(tobrep_cli, batches, model):
    model.save("m.model")
    fresh = batches(seed=1)
    fresh[:20].to_csv("a.csv", index=False)
    fresh[20:].to_csv("b.csv", index=False)
    assert "rpd" in tobrep_cli("validate m.model a.csv b.csv -o v.csv").stdout
    answers, truth = model.predict(fresh), fresh["moisture"]
    errors = (answers["prediction"] - truth).to_numpy()
    expected = {
        "n": 60,
        "rmse": metrics.root_mean_squared_error(truth, answers["prediction"]),
        "bias": errors.mean(),
        "sep": errors.std(ddof=1),
        "rpd": truth.std() / errors.std(ddof=1),
        "r2": metrics.r2_score(truth, answers["prediction"]),
        "coverage": truth.between(answers["lower"], answers["upper"]).mean(),
    }
    assert pd.read_csv("v.csv", index_col="target").loc["moisture"].to_dict() == pytest.approx(
        expected, rel=1e-4
    )
    page = Path("v.csv.html").read_text("utf-8")
    assert "The model holds" in page
    assert re.findall('src="(.{15})', page) == ["data:image/png;"]


def test_classes_keep_their_order_and_unknown_ones_count_as_wrong(batches, tmp_path):
    model = tobrep.fit(
        "redrying", graded(batches()), ["moisture", "grade"], inputs="drum,feed", model="ridge"
    )
    fresh = graded(batches(seed=1))
    fresh.loc[:2, "grade"] = "burnt"
    predicted = model.predict(fresh)["grade_prediction"]
    with pytest.warns(UserWarning, match="never saw count as wrong: burnt"):
        scores = model.validate(fresh.replace({"2 low": "2 Low"}), tmp_path / "v.csv").set_index("target")
    assert scores.loc["grade", "accuracy"] == pytest.approx(metrics.accuracy_score(fresh["grade"], predicted))
    balanced = metrics.balanced_accuracy_score(fresh["grade"], predicted)
    assert scores.loc["grade", "balanced_accuracy"] == pytest.approx(balanced)
    assert scores.loc["moisture", "rmse"] < 0.15
    page = (tmp_path / "v.csv.html").read_text("utf-8")
    assert re.findall("<tr><th>([^<]+)</th>", page)[-4:] == ["2 low", "9 &lt;b&gt;", "10 high", "burnt"]


def test_blanks_are_counted_and_a_bias_is_named(batches, model):
    fresh = batches(seed=1).assign(moisture=lambda rows: rows["moisture"].where(rows.index >= 5) - 0.3)
    with pytest.warns(UserWarning, match="Worse|Left out|too high") as caught:
        assert model.validate(fresh)["n"][0] == 55
    said = " ".join(str(warning.message) for warning in caught)
    assert re.search(r"Worse than expected.*5 of 60 rows.*are 0\.\d+ too high", said)


def test_one_row_has_an_error_but_no_spread(batches, model, tmp_path):
    scores = model.validate(batches()[:1], tmp_path / "v.csv").iloc[0]
    assert scores["rmse"] == pytest.approx(abs(scores["bias"]))
    assert scores[["sep", "rpd", "r2"]].isna().all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.drop(columns="moisture"), "needs the true moisture"),
        (lambda t: t.assign(moisture=np.nan), "No row can be scored"),
        (lambda t: t.assign(moisture=t["moisture"] / 100), "Percent against fractions"),
        (lambda t: t.astype(object).replace({t["moisture"][3]: "wet"}), "'wet' is not a number"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(tobrep_cli, batches, model, change, message):
    model.save("m.model")
    change(batches(seed=1)).to_csv("new.csv", index=False)
    assert message in tobrep_cli("validate m.model new.csv -o v.csv", status=1).stderr
    assert not list(Path().glob("v.*"))


def test_one_bad_file_stops_the_scoring(tobrep_cli, batches, model):
    model.save("m.model")
    batches(seed=1).to_csv("a.csv", index=False)
    batches(seed=2).drop(columns="drum").to_csv("b.csv", index=False)
    assert "b.csv" in tobrep_cli("validate m.model a.csv b.csv", status=1).stderr


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["redrying-outlet_moisture-pca-bp", "curing-stage-forward"])
def test_a_format_1_model_can_be_validated(name):
    model, table = tobrep.load_model(V1 / f"{name}.model"), pd.read_csv(V1 / f"{name.split('-')[0]}.csv")
    predicted, target = pd.read_csv(V1 / f"{name}.csv")["prediction"], model.targets[0]
    if model.predictors[0].task.classes:
        assert model.validate(table.assign(**{target: predicted}))["accuracy"][0] == 1
    else:
        expected = np.sqrt(((predicted - table[target]) ** 2).mean())
        assert model.validate(table)["rmse"][0] == pytest.approx(expected, rel=1e-3)


@pytest.mark.filterwarnings("ignore")
def test_a_log_is_scored_once_on_each_lab_value():
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"time": 60 * np.arange(900), "drum": 60 + rng.normal(0, 0.3, 900).cumsum()})
    sampled = (18 - log["drum"] / 10 + rng.normal(0, 0.02, 900)).where(log.index % 10 == 0)
    model = tobrep.fit("redrying", log.assign(moisture=sampled)[:600], "moisture", time="time", jobs=1)
    rare, held = (model.validate(log.assign(moisture=y)[600:]).iloc[0] for y in (sampled, sampled.ffill()))
    assert 25 <= rare["n"] == held["n"] <= 30
    assert rare["rmse"] < 0.05


def test_class_folders_serve_a_target_of_any_name(batches):
    old, new = (batches(seed=seed) for seed in (0, 1))
    old["等级"], classes = (np.where(table.pop("moisture") > 12, "湿", "干") for table in (old, new))
    model = tobrep.fit("redrying", old, "等级", model="ridge")
    assert model.validate(new.assign(label=classes)).equals(model.validate(new.assign(等级=classes)))
    with pytest.raises(tobrep.InputError, match="needs the true 等级"):
        model.validate(new.assign(label="Monday"))


@pytest.mark.parametrize("target", ["moisture", "grade"])
def test_training_rows_are_known_again_in_any_order(batches, target, tmp_path, recwarn):
    known, fresh = graded(batches()), graded(batches(seed=1))
    inputs = [name for name in known.select_dtypes(float) if name != "moisture"]
    tobrep.fit("redrying", known, target, tmp_path / "m.model", inputs=inputs, model="ridge", jobs=1)
    pd.concat([fresh, known[::-3]]).to_csv(tmp_path / "mixed.csv", index=False)
    tobrep.validate(tmp_path / "m.model", fresh)
    assert not [warning for warning in recwarn if "too good" in str(warning.message)]
    with pytest.warns(UserWarning, match="too good: the model learned from at least 20 of these 80 rows"):
        tobrep.validate(tmp_path / "m.model", tmp_path / "mixed.csv")

"""`fit` and `predict` on tables."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import tobrep
from tobrep import InputError

pytestmark = pytest.mark.filterwarnings("ignore:.*outside the model's domain")


def ridge(table, target="moisture", **options):
    return tobrep.fit("redrying", table, target, model="ridge", **options)


def test_the_default_compares_the_papers_model_with_rivals_and_the_baseline(batches, tobrep_cli):
    batches(3).to_csv("log.csv", index=False)
    printed = tobrep_cli("fit redrying log.csv --target moisture --group batch -o m.model").stdout
    [predictor] = tobrep.load_model("m.model").predictors
    headline = tobrep.core.paper.get_paper("redrying").headline
    assert {"mean", headline, "ridge", "kernel", "tobrep fit"} <= set(predictor.scores)
    assert all(re.search(rf"^{name} ", printed, re.MULTILINE) for name in predictor.scores)
    errors = predictor.table()["RMSE"].drop("tobrep fit")
    assert predictor.name == errors.idxmin()
    assert "Inputs: drum, feed." in printed
    assert "No model beats" not in printed


def test_shuffled_folds_are_announced(batches):
    assert "shuffled folds" in str(ridge(batches()))
    assert "shuffled" not in str(ridge(batches(), group="batch"))


def test_a_saved_model_predicts_identically_in_any_column_order(batches, tmp_path):
    model, new = ridge(batches(), output=tmp_path / "m.model"), batches(seed=1)
    reordered = new[["feed", "batch", "drum"]].rename(columns={"feed": "FEED", "drum": "DRUM"})
    answers = tobrep.predict(model, new)
    assert list(answers.columns) == ["batch", "prediction", "lower", "upper", "in_domain"]
    assert_frame_equal(tobrep.predict(tmp_path / "m.model", reordered), answers, check_exact=True)
    assert_allclose(answers["prediction"], new["moisture"], atol=0.4)


@pytest.mark.parametrize(("offset", "group"), [(0.0, None), (0.3, "batch")], ids=["rows", "new batches"])
def test_intervals_cover_nine_in_ten(batches, offset, group):
    new, covered = batches(400, 2, seed=99, offset=offset), []
    for seed in range(20):
        answers = tobrep.predict(ridge(batches(seed=seed, offset=offset), group=group), new)
        covered.append(new["moisture"].between(answers["lower"], answers["upper"]).mean())
    assert 0.87 < np.mean(covered) < 0.95


def test_rows_outside_the_domain_are_flagged_and_counted(batches, tobrep_cli):
    ridge(batches(), output="m.model")
    new = batches(seed=1)
    new.loc[[3, 7], "drum"] = [120, 20]
    new.to_csv("new.csv", index=False)
    with pytest.warns(UserWarning, match="2 of 60 rows are outside"):
        assert list(np.flatnonzero(~tobrep.predict("m.model", "new.csv")["in_domain"])) == [3, 7]


def test_several_targets_prefix_their_columns_and_are_never_inputs(batches):
    table = batches().eval("temperature = drum / 2 + feed / 100")
    model = ridge(table, ["moisture", "Temperature"])
    answers = tobrep.predict(model, table)
    assert model.inputs == ("drum", "feed")
    parts = ["prediction", "lower", "upper", "in_domain"]
    assert list(answers.columns[1:]) == [
        f"{name}_{part}" for name in ("moisture", "temperature") for part in parts
    ]
    assert_allclose(answers["temperature_prediction"], table["temperature"], atol=1e-3)


def test_identifiers_and_copies_of_the_target_are_not_inputs_unless_named(batches):
    table = batches().assign(
        **{"序号": np.arange(60) * 3, "n": np.arange(60), "Sample ID": 7000 - np.arange(60) ** 2},
        fraction=lambda rows: rows["moisture"] / 100,
        moisture_dry=lambda rows: rows["moisture"] / (100 - rows["moisture"]),
    )
    model = ridge(table)
    assert model.inputs == ("drum", "feed")
    assert "Left out as a copy of moisture: fraction" in str(model)
    assert ridge(table, inputs="N,fraction").inputs == ("n", "fraction")


def test_an_input_that_merely_predicts_very_well_is_kept_with_a_warning(batches):
    table = batches().eval("moisture = drum / 7")
    with pytest.warns(UserWarning, match="drum all but fixes moisture"):
        assert ridge(table).inputs == ("drum", "feed")


def test_classes_get_a_probability(batches):
    table = batches(20).assign(grade=lambda rows: np.where(rows["moisture"] > 12, "wet", "dry"))
    model = ridge(table[:120], "grade", inputs=["drum", "feed"])
    answers = tobrep.predict(model, table[120:])
    assert list(answers.columns) == ["batch", "prediction", "probability", "in_domain"]
    right = answers["prediction"] == table["grade"][120:]
    assert right.mean() > 0.9
    assert answers["probability"][right].mean() > answers["probability"][~right].mean() + 0.1


@pytest.mark.parametrize(
    ("paper", "kind", "is_class"),
    [
        ("maturity", None, True),
        ("maturity", "quantity", False),
        ("redrying", None, False),
        ("redrying", "class", True),
    ],
)
def test_whole_numbers_are_codes_where_the_paper_classifies(batches, paper, kind, is_class):
    table = batches().assign(code=lambda rows: (rows["drum"] // 7).astype(int) - 6)
    model = tobrep.fit(paper, table, "code", inputs="drum", model="ridge", kind=kind)
    assert (f"taken as {'classes' if is_class else 'a quantity'}" in str(model)) == (kind is None)
    assert tobrep.predict(model, table)["prediction"].isin(table["code"]).all() == is_class


def test_the_card_is_offline_and_keeps_text_as_text(batches, tmp_path):
    table = batches().rename(columns={"drum": "<b>滚筒温度", "moisture": "含水率<script>"})
    model = ridge(table, "含水率<script>", output=tmp_path / "m.model", group="batch")
    page = (tmp_path / "m.model.html").read_text("utf-8")
    assert all(text in page for text in ["&lt;b&gt;滚筒温度", "含水率&lt;script&gt;", "6 groups", "60 rows"])
    assert f"{model.predictors[0].scores['tobrep fit']['RMSE']:.4g}" in page
    assert f"{table['feed'].max():.5g}" in page
    assert not re.search("<b>|<script|https?:", page)
    assert re.findall('src="(.{15})', page) == ["data:image/png;"]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t, {"target": "moistrue"}, "Did you mean 'moisture'"),
        (lambda t: t, {"group": "batch", "time": "batch"}, "not both"),
        (lambda t: t, {"inputs": "drum,moisture"}, "both an input and the target"),
        (lambda t: t, {"group": "moisture"}, "decide the split"),
        (lambda t: t, {"kind": "number"}, "Valid: quantity, class"),
        (lambda t: t, {"dpi": 300}, "--dpi does not apply"),
        (lambda t: t[:9], {}, "has 9 rows"),
        (lambda t: t.assign(drum=60, feed=1000), {}, "the same in every row"),
        (lambda t: t[:0], {}, "no rows"),
        (lambda t: t.assign(moisture=12.0), {}, "nothing to learn"),
        (lambda t: t.assign(batch=1), {"group": "batch"}, "takes two groups"),
        (lambda t: t.assign(batch=1), {"time": "batch"}, "same time"),
        (
            lambda t: t.assign(batch=t["batch"].where(t.index != 4)),
            {"group": "batch"},
            "row 4, column 'batch'",
        ),
        (lambda t: t.assign(feed=t["feed"].where(t.index != 5)), {}, "row 5, column 'feed'"),
        (lambda t: t.assign(feed=t["feed"].astype(str).where(t.index != 6, "high")), {}, "'high' is not a"),
        (
            lambda t: t.assign(moisture=t["moisture"].astype(str).where(t.index != 7, "wet")),
            {},
            "'wet' is not",
        ),
        (lambda t: t.assign(moisture=[f"leaf {k}" for k in t.index]), {}, "too many"),
        (lambda t: t[["batch", "moisture"]], {}, "--inputs"),
    ],
)
def test_refusals_name_the_cause_and_write_nothing(batches, tmp_path, change, options, message):
    with pytest.raises(InputError, match=message):
        ridge(change(batches()), output=tmp_path / "m.model", **options)
    assert not list(tmp_path.iterdir())


def test_a_missing_column_is_refused(batches):
    with pytest.raises(InputError, match="no column 'feed'"):
        tobrep.predict(ridge(batches()), batches().drop(columns="feed"))


def test_one_bad_table_is_named_and_the_others_are_written(batches, tobrep_cli):
    ridge(batches(), output="m.model")
    batches(1).to_csv("a.csv", index=False)
    batches(1).drop(columns="drum").to_csv("b.csv", index=False)
    batches(2).to_csv("c.csv", index=False)
    result = tobrep_cli("predict m.model a.csv b.csv c.csv -o out.csv", status=1)
    assert "b.csv has no column 'drum'" in result.stderr
    assert pd.read_csv("out.csv")["file"].tolist() == ["a.csv"] * 10 + ["c.csv"] * 20


@pytest.mark.parametrize(
    "line",
    [
        "fit redrying log.csv --target moisture -o log.csv",
        "fit redrying log.csv --target moisture -o other.csv",
        "predict m.model log.csv -o ./log.csv",
        "predict m.model . -o log.csv",
        "predict m.model other.csv --labels log.csv -o log.csv",
    ],
)
def test_no_output_replaces_an_input(batches, tobrep_cli, line):
    ridge(batches(), output="m.model")
    for name in ("log.csv", "other.csv"):
        batches().to_csv(name, index=False)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    tobrep_cli(line, status=1)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("blank", ["", "--"])
@pytest.mark.parametrize("target", ["moisture", "verdict"])
def test_rows_without_a_lab_result_are_left_out_and_named(batches, tmp_path, target, blank):
    table = batches(2)
    table["verdict"] = np.where(table["moisture"] > 12, "wet", "dry")
    table.drop([3, 7]).to_csv(tmp_path / "clean.csv", index=False)
    table[target] = table[target].astype(object).mask(table.index.isin([3, 7]), blank)
    table.to_csv(tmp_path / "lab.csv", index=False)
    model, clean = (ridge(tmp_path / name, target, inputs="drum,feed") for name in ("lab.csv", "clean.csv"))
    assert f"Left out, with no value of {target}: 2 rows of lab.csv (5, 9)." in model.notes
    assert_frame_equal(model.predict(batches(1)), clean.predict(batches(1)))


def test_too_few_lab_results_are_refused_by_their_empty_cells(batches):
    table = batches(2)
    with pytest.raises(InputError, match="row 9, column 'moisture'"):
        ridge(table.assign(moisture=table["moisture"].where(table.index < 9)))

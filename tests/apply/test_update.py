"""Moving a model to a second instrument, and noticing that one is needed."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tobrep
from tobrep.evaluate.scores import rmse
from tobrep.hyperspectral.job.transfer import moved_training_rows
from tobrep.hyperspectral.simulator.laboratory import two_cameras
from tobrep.hyperspectral.study.public_spectra import pls_baselines, score_updates

TABLES = two_cameras(seed=1)
FIRST, STANDARDS, PAIRED, LATER = TABLES["first"][:100], *list(TABLES.values())[1:]
BANDS = list(FIRST.columns[2:])


@pytest.fixture(scope="module")
def model():
    return tobrep.fit("hyperspectral", FIRST, "moisture", group="sample", jobs=1)


def pls_with_bias(X, y, standards_X, standards_y, test_X, test_y):
    fitted = [pls.fit(X, y) for pls in pls_baselines().values()]
    return min(
        rmse(test_y, m.predict(test_X) + np.mean(standards_y - m.predict(standards_X))) for m in fitted
    )


def test_a_shifted_instrument_is_flagged(model):
    shifted = two_cameras(seed=1, bandwidth=3, gain=1)["later"]
    with pytest.warns(UserWarning) as caught:
        assert tobrep.predict(model, shifted)["in_domain"].mean() < 0.05
    assert "look shifted by about 7 nm" in " ".join(str(each.message) for each in caught)
    assert model.predictors[0].domain.contains(PAIRED[BANDS].to_numpy()).mean() >= 0.9


@pytest.mark.filterwarnings("ignore:.* outside the model's domain", "ignore:Worse than expected")
def test_the_command_beats_pls_with_a_bias_and_spares_the_old_file(model, tobrep_cli, tmp_path):
    model.save(old := tmp_path / "old.model")
    before = old.read_bytes()
    STANDARDS.to_csv("standards.csv", index=False)
    PAIRED[::-1].to_csv("first.csv", index=False)
    printed = tobrep_cli(f"update {old} standards.csv --paired first.csv -o new.model --jobs 1").stdout
    assert "paired with first.csv by sample" in printed
    assert old.read_bytes() == before
    new = tobrep.load_model("new.model")
    scores = new.validate(LATER).iloc[0]
    arrays = [
        part for table in (FIRST, STANDARDS, LATER) for part in (table[BANDS].values, table.moisture.values)
    ]
    assert scores["rmse"] < 0.9 * pls_with_bias(*arrays)
    assert scores["coverage"] > 0.8
    assert new.predict(LATER)["in_domain"].mean() > 0.9
    assert new.predictors[0].expected["RMSE"] == pytest.approx(scores["rmse"], rel=0.5)


def test_held_out_samples_leave_the_stored_training_rows_too(model):
    ensemble, known = model.predictors[0].estimator, FIRST[BANDS].to_numpy()
    X, y, _ = moved_training_rows(ensemble, known[:3], np.zeros(3), np.arange(3), known[:3], known[3:5])
    assert_allclose(y[:-3], np.delete(FIRST["moisture"], [3, 4]))
    assert_allclose(X[:-3], np.delete(known, [3, 4], axis=0), rtol=1e-3)  # the instruments are the same


def test_any_other_model_gets_a_bias_and_a_slope(batches, tmp_path):
    old, standards, later = (
        tobrep.fit("redrying", batches(), "moisture", model="ridge"),
        batches(1),
        batches(2),
    )
    standards["moisture"] += 2
    standards.loc[0, "moisture"] = np.nan
    tobrep.update(old, standards, tmp_path / "new.model")
    new = tobrep.load_model(tmp_path / "new.model")
    assert "Left out, with no value of moisture: 1 rows." in new.notes
    scores = new.predictors[0].table()["RMSE"]
    assert scores["tobrep update"] < scores["not updated"] / 3
    moved = new.predictors[0].estimator.predict(later[list(old.inputs)].to_numpy())
    assert np.mean(moved - later["moisture"]) == pytest.approx(2, abs=0.3)


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        (STANDARDS[:4], {}, "has 4 values of moisture"),
        (STANDARDS.drop(columns="moisture"), {}, "no column 'moisture'"),
        (STANDARDS.assign(moisture=STANDARDS["moisture"] / 100), {}, "Percent against fractions"),
        (STANDARDS, {"paired": PAIRED[:9]}, "no column names the same samples"),
        (STANDARDS, {"output": "old.model"}, "would be overwritten"),
    ],
)
def test_refusals(model, tmp_path, monkeypatch, inputs, options, message):
    monkeypatch.chdir(tmp_path)
    model.save("old.model")
    with pytest.raises(tobrep.InputError, match=message):
        tobrep.update("old.model", inputs, **{"output": "new.model", **options})
    assert [path.name for path in tmp_path.iterdir()] == ["old.model"]


def test_classes_are_refused():
    table = pd.DataFrame({"x": np.sin(np.arange(20.0)), "state": ["wet", "dry"] * 10})
    with pytest.raises(tobrep.InputError, match="state is a class"):
        tobrep.update(tobrep.fit("redrying", table, "state", model="ridge"), table)


def test_real_and_simulated_instruments(public):
    public("two-instruments")
    errors = score_updates()
    assert (errors[["update", "update, paired"]].max(axis=1) < 0.9 * errors["PLS, bias corrected"]).all()


def test_a_few_easy_samples_do_not_raise_the_promise(batches):
    old = tobrep.fit("redrying", batches(20, rows=3, offset=0.5), "moisture", group="batch", model="ridge")
    easy = batches(10, rows=1, seed=1)  # without the offsets that limit the model
    [before], [after] = old.predictors, tobrep.update(old, easy).predictors
    assert after.scores["tobrep update"]["RMSE"] < before.expected["RMSE"] / 2
    assert after.expected == before.expected
    assert after.grade == before.grade == "rough"

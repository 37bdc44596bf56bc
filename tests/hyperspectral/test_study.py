from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tobrep.core.errors import InputError
from tobrep.core.parallel import workers
from tobrep.core.settings import bundled, load_settings
from tobrep.evaluate.scores import r_squared, rmse
from tobrep.hyperspectral import MLP, AEBiRNN, LeNet
from tobrep.hyperspectral.method.cars import CARS
from tobrep.hyperspectral.method.pls import TunedPLS
from tobrep.hyperspectral.method.uve_pca import UVE, PCALoadings
from tobrep.hyperspectral.simulator.laboratory import Camera, drying_trial, line_trial, write_scenes
from tobrep.hyperspectral.study import audit, line, models, trials
from tobrep.hyperspectral.study.data import load, read_leaves
from tobrep.replication.claims import read_published

COMMITTED = bundled("reports/synthetic/hyperspectral")
SMALL = {"bands": 16, "cube_size": 12, "hidden_size": 8, "epochs": 20, "learning_rate": 0.02}
SETTINGS = load_settings("hyperspectral", overrides=SMALL).but(lenet_epochs=20, mlp_epochs=20)
READINGS = {name: models.Reading(name, "spectrum, band") for name in models.regressors(SETTINGS)}
SELECTORS = {"CARS": CARS(n_runs=10), "PCA": PCALoadings(per_component=2), "UVE": UVE(n_subsets=20)}
MODELS = models.paper_models(SETTINGS, READINGS, SELECTORS)


@pytest.fixture(scope="module")
def spectra():
    with workers(jobs=1):
        yield load(SETTINGS)


def first_fold(spectra, chosen):
    return models.held_out_folds(spectra, SETTINGS).run(chosen, seeds=[0])


def test_shuffled_labels_fall_to_chance(spectra):
    shuffled = replace(spectra, moisture=np.random.default_rng(0).permutation(spectra.moisture))
    results = first_fold(shuffled, MODELS | models.controls(SETTINGS, READINGS))
    chance = pd.Series({name: results.scores(name, r_squared).item() for name in results.runs})
    assert len(chance) == 13
    assert (chance < 0.1).all(), chance
    assert first_fold(spectra, {"PLSR": MODELS["PLSR"]}).scores("PLSR", r_squared) > 0.8


def test_nothing_is_learned_from_the_held_out_rows(spectra):
    test = models.held_out_folds(spectra, SETTINGS).split(155, 0).test
    spoiled = replace(spectra, moisture=spectra.moisture.copy(), reflectance=spectra.reflectance.copy())
    spoiled.moisture[test] += 99
    spoiled.reflectance[test] = spoiled.reflectance[test, ::-1]
    chosen = {name: MODELS[f"{name}+BiRNN"] for name in SELECTORS}
    ours, theirs = (first_fold(data, chosen) for data in (spectra, spoiled))
    for name in chosen:
        assert_array_equal(*(run.runs[name][0].fitted[0].predict(spectra.smoothed) for run in (ours, theirs)))


def test_a_set_counts_only_if_a_model_beats_the_mean(spectra):
    settings, chosen = (
        SETTINGS.but(data="public"),
        {name: MODELS[name] for name in ("PLSR", "tuned PLS", "mean")},
    )
    noise = replace(spectra, reflectance=np.random.default_rng(0).random(spectra.reflectance.shape))
    sets = {
        name: models.held_out_folds(data, settings)
        for name, data in {"easy": spectra, "noise": noise}.items()
    }
    studies = trials.run_studies(sets, settings, chosen)
    pooled = trials.gain_evidence(studies, settings, "tuned PLS", "PLSR")
    assert pooled.values.tolist() == [studies["easy"].gain("tuned PLS", "PLSR").value]
    assert trials.gain_evidence({"noise": studies["noise"]}, settings, "tuned PLS", "PLSR") is None


def test_an_interrupted_study_trains_only_what_is_missing(spectra, tmp_path, monkeypatch):
    monkeypatch.setenv("TOBREP_CACHE_DIR", str(tmp_path))
    folds, chosen = models.held_out_folds(spectra, SETTINGS), {"PLSR": MODELS["PLSR"]}
    finished = folds.run(chosen, folds.seeds[:2]).scores("PLSR", rmse)
    fit, trained = models.SpectralModel.fit, []
    monkeypatch.setattr(
        models.SpectralModel, "fit", lambda *rows, **more: trained.append(1) or fit(*rows, **more)
    )
    assert_array_equal(folds.run(chosen, folds.seeds).scores("PLSR", rmse)[:2], finished)
    assert len(trained) == 1


def as_table(spectra):
    table = pd.DataFrame(spectra.reflectance, columns=[f"{nm}nm" for nm in spectra.wavelengths])
    return table.iloc[:, ::-1].assign(Water=spectra.moisture / 100, Grade=spectra.samples)


def test_a_table_with_its_own_names_and_fractions(spectra, tmp_path):
    as_table(spectra).to_csv(tmp_path / "spectra.csv", index=False)
    read = load(SETTINGS.but(data=str(tmp_path / "spectra.csv"), target="water", group="grade"))
    assert_allclose(read.reflectance, spectra.reflectance)
    assert_allclose(read.moisture, spectra.moisture)
    assert_array_equal(read.samples, spectra.samples)


def test_too_few_samples_are_refused(spectra, tmp_path):
    as_table(spectra).assign(Grade=np.arange(155) % 3).to_csv(tmp_path / "spectra.csv", index=False)
    with pytest.raises(InputError, match="this data has 16, 155 and 3"):
        load(SETTINGS.but(data=str(tmp_path / "spectra.csv"), target="water", group="grade"))


def test_a_folder_of_cubes_feeds_the_line_trial(tmp_path):
    camera, scenes, settings = Camera(24, 16), line_trial(2, strips=1), SETTINGS.but(data=str(tmp_path))
    write_scenes(tmp_path, drying_trial(8), camera)
    spectra = load(settings)
    model = TunedPLS().fit(spectra.smoothed, spectra.moisture)
    assert line.map_line(spectra, model, settings) == []
    write_scenes(tmp_path, scenes, camera, "line", "line-labels.csv")
    table = line.line_table(line.map_line(spectra, model, settings), settings)
    assert table["true"].to_dict() == {scene.name: scene.label for scene in scenes}
    assert table["absolute error"].max() < 4


def test_the_public_leaves(public):
    raw, leaves = (
        pd.read_csv(public("leaf-spectra/ely_plsr_data.csv")),
        read_leaves(SETTINGS.but(public_bands=512)),
    )
    assert (leaves.reflectance.shape, len(set(leaves.samples))) == ((178, 512), 8)
    assert_allclose(100 * leaves.reflectance[:, [0, -1]], raw[["Wave_873", "Wave_1720"]], rtol=1e-4)
    assert_allclose(leaves.moisture, 100 * raw["H20_g_m2"] / (raw["H20_g_m2"] + raw["LMA_g_m2"]))
    chosen = {
        name: models.model_for(models.Reading(name, "band"), SETTINGS) for name in ("tuned PLS", "PLSR")
    }
    sets = {"leaves": models.held_out_folds(leaves, SETTINGS.but(folds=8))}
    studies = trials.run_studies(sets, SETTINGS.but(trial_bands=512), chosen | {"mean": MODELS["mean"]})
    tuned, fixed, mean = trials.set_errors(studies).loc["leaves"]
    assert tuned < fixed < mean


def test_the_published_gains_are_those_of_the_published_tables():
    published = read_published("hyperspectral")
    error = {name: 100 * row[2] for name, row in published["values"]["models"].items()}
    saved = 100 * np.log(error["BiRNN"] / error["AE-BiRNN"])
    assert published["claims"]["2a"].published == pytest.approx(saved, abs=0.05)
    spreads = audit.implied_spreads(published["values"]["models"])["implied SD"]
    assert_allclose(spreads[["RF", "MLP"]], [2.831 / 0.2597**0.5, 1.765 / 0.0841**0.5])


def committed_readings(folder=COMMITTED):
    columns = list(models.Reading._fields)
    return models.best_readings(
        pd.read_csv(folder / "table-readings.csv", index_col=columns, keep_default_na=False)
    )


def test_the_default_scalings_did_best_on_real_spectra():
    best = committed_readings(COMMITTED.parents[1] / "public" / "hyperspectral")
    defaults = {"AE-BiRNN": AEBiRNN(), "LeNet": LeNet(), "MLP": MLP()}
    assert {name: best[name].scaling for name in defaults} == {name: m.scale for name, m in defaults.items()}


def test_committed_trials_can_be_recomputed():
    settings, best = load_settings("hyperspectral", "full"), committed_readings()
    committed = pd.read_csv(COMMITTED / "table-studies.csv", index_col="seed").iloc[[0, -1]]
    chosen = {name: models.model_for(best[name], settings) for name in ("PLSR", "tuned PLS", "RF")}
    again = replace(models.simulated_trials(settings), seeds=committed.index.tolist())
    with workers(jobs=1):
        rows = trials.trial_rows(trials.run_studies({"again": again}, settings, chosen)["again"], settings)
    forest = rows.filter(like="RF").columns  # its splits can flip on a tie
    exact = rows.drop(columns=forest)
    assert_allclose(exact, committed[exact.columns], rtol=1e-3)
    assert_allclose(rows[forest], committed[forest], rtol=0.03)

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from cube_files import AXES, LEAF, NM, disc, scene, write
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from tobrep.apply.model import read_model_file, write_model_file
from tobrep.core.errors import InputError
from tobrep.core.paper import Task
from tobrep.evaluate.splits import fit_model
from tobrep.hyperspectral.job.candidates import PaperModel, ShapePLS
from tobrep.hyperspectral.job.maps import denoise, moisture_map, pixel_blocks, pixel_spectra
from tobrep.hyperspectral.job.measuring import find_leaf, measure_cube
from tobrep.hyperspectral.job.preprocessing import SNV, Absorbance, BinBands, SavitzkyGolay
from tobrep.hyperspectral.job.scans import open_scan, read_references
from tobrep.hyperspectral.paper import PAPER, HyperspectralOptions
from tobrep.hyperspectral.simulator.laboratory import Camera, drying_trial, line_trial, write_scenes
from tobrep.io.columns import table_of
from tobrep.learn.domain import Domain
from tobrep.learn.selection import default_candidates


@pytest.mark.parametrize("step", [BinBands(2), Absorbance(), SavitzkyGolay(), SNV(), ShapePLS()])
def test_steps_are_estimators(step):
    check_estimator(step, on_skip=None)


@given(arrays(np.float32, array_shapes(min_dims=2, max_dims=2), elements=st.floats(-1, 2, width=32)))
def test_steps_take_any_reflectance_and_few_bands(spectra):
    result = make_pipeline(BinBands(2), Absorbance(), SavitzkyGolay(5, 2, 1), SNV()).fit_transform(spectra)
    assert np.isfinite(result).all()
    assert result.dtype == np.float32


@given(st.sampled_from(list(AXES)), st.integers(0, 99))
def test_pixel_spectra_equal_numpy_with_gaps_interpolated(tmp_path, interleave, seed):
    rng = np.random.default_rng(seed)
    cube, mask = rng.random((6, 5, 12), np.float32), rng.random((6, 5)) < 0.7
    cube[rng.random(cube.shape) < 0.15] = -9999
    matrix = rng.random((12, 4)) * (rng.random((12, 4)) < 0.3)
    scan = open_scan(write(tmp_path / "x.hdr", cube, interleave, data_ignore_value=-9999))
    filled = [np.interp(range(12), np.flatnonzero(pixel >= 0), pixel[pixel >= 0]) for pixel in cube[mask]]
    assert_allclose(pixel_spectra(scan, mask, matrix), filled @ matrix, atol=1e-5)


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=12)), st.integers(1, 30))
def test_blocks_hold_each_pixel_once(mask, most):
    counts = [mask[lines].sum() for lines in pixel_blocks(mask, most)]
    assert sum(counts) == mask.sum()
    assert all(counts)


@pytest.mark.parametrize("width", [1, 70])
def test_denoising_keeps_a_small_wet_spot(width):
    rng, trough = np.random.default_rng(0), np.exp(-(((NM - 1440) / width) ** 2))
    clean = LEAF * rng.normal(1, 0.03, (4000, 1))
    clean[:12] -= 0.15 * trough
    result = denoise(clean + rng.normal(0, 0.002, clean.shape))
    assert np.abs(result - clean)[:12].max() < 0.015


@pytest.mark.parametrize("spread", [0, 0.3])
def test_denoising_leaves_clean_spectra_alone(spread):
    clean = (LEAF ** np.random.default_rng(0).normal(1, spread, (30_000, 1))).astype(np.float32)
    assert np.sqrt(np.mean((denoise(clean) - clean) ** 2, axis=1)).max() < 1e-3


def test_map_of_a_plain_estimator_on_other_wavelengths(tmp_path):
    slope = np.linspace(0, 1e-4, 20)[:, None, None] * np.ones((20, 1))
    path = write(tmp_path / "x.hdr", scene(0.3 + slope * NM)[..., ::-1], wavelength=NM[::-1])
    model = LinearRegression().fit([[0, 0], [1, 0], [0, 1]], [0, -1 / 500, 1 / 500])
    values = moisture_map(open_scan(path), disc(), model, np.array([1005.0, 1505.0]), window=1)
    assert_allclose(values, np.where(disc(), slope[..., 0], np.nan), atol=1e-9)
    with pytest.raises(InputError, match="the model needs"):
        moisture_map(open_scan(path), disc(), model, np.array([500.0, 1505.0]))


@pytest.fixture(scope="module")
def laboratory(tmp_path_factory):
    folder = tmp_path_factory.mktemp("laboratory")
    labels = write_scenes(folder, drying_trial(20), Camera(36, 256))
    references = read_references(folder / "white.hdr", folder / "dark.hdr")
    spectra = pd.concat(measure_cube(folder / "cubes" / file, references) for file in labels["file"])
    [line] = line_trial(1, strips=4)
    write_scenes(folder, [line], Camera(80, 256))
    return SimpleNamespace(
        X=spectra.to_numpy(),
        y=labels["moisture"].to_numpy(),
        groups=labels["sample"].to_numpy(),
        task=Task(tuple(spectra), "moisture"),
        cube=folder / "cubes" / "G1.hdr",
        truth=line.strips(80),
        references={"white": folder / "white.hdr", "dark": folder / "dark.hdr"},
    )


def fitted(laboratory, name="ensemble", factor=1):
    model = fit_model(
        PAPER.candidates(laboratory.task)[name], laboratory.X, laboratory.y * factor, laboratory.groups
    )
    return SimpleNamespace(
        task=laboratory.task, estimator=model, domain=Domain().fit(laboratory.X, laboratory.groups)
    )


def mapped(laboratory, name):
    scan = open_scan(laboratory.cube, read_references(**laboratory.references))
    return moisture_map(scan, find_leaf(scan).mask, fitted(laboratory, name).estimator, scan.wavelengths)


@pytest.mark.parametrize("name", ["pls", "ridge", "average"])
def test_other_models_find_the_pattern_of_the_true_pixels(laboratory, name):
    "Unlike the default, they may take a stem's thickness for water."
    values, truth = mapped(laboratory, name), laboratory.truth.moisture
    known = np.isfinite(values - truth)
    assert abs(np.mean(values[known] - truth[known])) < 2
    assert np.corrcoef(values[known], truth[known])[0, 1] > 0.7


def test_default_maps_follow_the_true_pixels(laboratory):
    values, truth = mapped(laboratory, "ensemble"), laboratory.truth
    error = values - truth.moisture
    assert abs(np.nanmean(error)) < 2
    assert np.nanstd(error) < 0.7 * np.nanstd(truth.moisture)
    assert abs(np.nanmean(error[truth.stems]) - np.nanmean(error[~truth.stems])) < 1


def extended(laboratory, model, **options):
    rows = pd.DataFrame({"file": ["a/G1.hdr"]})
    table = replace(table_of(rows), paths={"a/G1.hdr": laboratory.cube})
    return PAPER.extend(rows, table, model, HyperspectralOptions(**laboratory.references, **options)).iloc[0]


def test_columns_describe_the_written_map(laboratory, tmp_path):
    row = extended(laboratory, fitted(laboratory), maps=tmp_path, band=(18, 19))
    values = np.load(tmp_path / "a" / "G1.npy")
    leaf = values[np.isfinite(values)]
    assert_allclose([row["range"], row["variance"]], [np.ptp(leaf), leaf.var()], rtol=1e-5)
    assert row["coverage"] == np.mean((leaf >= 18) & (leaf <= 19))
    assert row["pixels_in_domain"] > 0.7
    assert (tmp_path / "a" / "G1.png").read_bytes().startswith(b"\x89PNG")


def test_band_follows_the_units_of_the_target(laboratory):
    percent, fraction = (fitted(laboratory, factor=factor) for factor in (1, 0.01))
    assert 0.1 < extended(laboratory, percent)["coverage"] < 1
    assert_allclose(
        extended(laboratory, fraction)["coverage"], extended(laboratory, percent)["coverage"], atol=0.002
    )
    with pytest.warns(UserWarning, match="same units"):
        extended(laboratory, fraction, band=(17, 20))


def test_candidates_survive_a_model_file(laboratory, tmp_path):
    X, y = laboratory.X, laboratory.y
    for model in [*default_candidates(PAPER, laboratory.task).values(), PaperModel(epochs=1)]:
        model = fit_model(model, X, y, laboratory.groups)
        write_model_file(tmp_path / "model", {"model": model})
        assert_array_equal(read_model_file(tmp_path / "model")["model"].predict(X), model.predict(X))


@pytest.mark.parametrize("inputs", [("1450",), ("1200", "1450", "1650"), ("1450", "temperature")])
def test_candidates_take_few_or_other_inputs(inputs):
    X = np.random.default_rng(0).random((40, len(inputs)))
    for model in default_candidates(PAPER, Task(inputs, "moisture")).values():
        assert fit_model(model, X, X[:, 0]).score(X, X[:, 0]) > 0.99

"""One set of spectra, exported in every way that instruments do, gives one model."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.signal import savgol_filter
from scipy.stats import zscore
from sklearn.cross_decomposition import PLSRegression

import tobrep
from tobrep.hyperspectral.study.public_spectra import SPECTRA_SETS, load_spectra
from tobrep.io.spectra import band_numbers, guess_mode

NM = np.linspace(1000, 2500, 61)
TRAIN, NEW = slice(0, 30), slice(30, None)


def leaves(nm=NM):
    rng = np.random.default_rng(0)
    water, thickness, level = rng.uniform([10, 0.7, 0.1], [25, 1.3, 0.3], (45, 3)).T
    wet, dry = (np.exp(-(((nm[:, None] - at) / 110) ** 2)) @ [1, 1.6] for at in ([1450, 1940], [1720, 2250]))
    absorbance = level[:, None] + thickness[:, None] * (0.012 * np.outer(water, wet) + 0.15 * dry)
    measured = water + rng.normal(0, 0.2, 45)
    noise = [np.interp(nm, NM, row) for row in rng.normal(0, 3e-4, (45, len(NM)))]
    return 10 ** -(absorbance + noise), measured


R, WATER = leaves()
A = -np.log10(R)
FILES = [f"leaf{number}.csv" for number in range(45)]


def frame(values=R, name="{:.10g}", axis=NM):
    return pd.DataFrame(values, columns=[name.format(value) for value in axis])


def fitted(table, **options):
    return tobrep.fit("hyperspectral", table.assign(water=WATER)[TRAIN], "water", jobs=1, **options)


def answers(model, inputs, **options):
    return tobrep.predict(model, inputs, jobs=1, **options)["prediction"].to_numpy()


pytestmark = pytest.mark.filterwarnings("ignore:.* rows are outside")


@pytest.fixture(scope="module")
def model():
    return fitted(frame())


@pytest.fixture(scope="module")
def expected(model):
    found = answers(model, frame()[NEW])
    assert np.std(found - WATER[NEW]) < 0.4
    return found


WAVENUMBERS = np.linspace(10_000, 4000, 301)
EXPORTS = {
    "percent": frame(100 * R),
    "absorbance": frame(A),
    "absorbance below zero": frame(A - 0.5),
    "reflectance below zero": frame(R - 0.4),
    "cm-1": frame(R, "{:.4f}", 1e7 / NM),
    "even steps in cm-1": frame(-np.log10(leaves(1e7 / WAVENUMBERS)[0]), "X{:g}", WAVENUMBERS),
    "a prefix": frame(R[:, ::-1], "NIR1.{:g}", NM[::-1]),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_every_export_gives_the_same_model(name, expected):
    found = answers(fitted(EXPORTS[name]), EXPORTS[name][NEW])
    errors = [np.sqrt(np.mean((each - WATER[NEW]) ** 2)) for each in (found, expected)]
    assert errors[0] == pytest.approx(errors[1], rel=0.1)
    if name not in ("reflectance below zero", "even steps in cm-1"):  # the others hold the same numbers
        assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (frame(A), {"mode": "absorbance"}),
        (frame(A, "Abs {:g} nm"), {}),
        (frame(100 * R), {"mode": "Percent"}),
        (frame(100 * R, "{:g} (%R)"), {}),
        (frame(R, "{:.4f} cm⁻¹", 1e7 / NM), {}),
        (frame(R, "{:.4f}", 1e7 / NM), {"unit": "1/cm"}),
        (frame(R, "ch_{:.4f}", NM / 1000), {}),
    ],
)
def test_a_model_takes_another_export_whose_mode_is_stated(model, expected, table, options):
    assert_allclose(answers(model, table[NEW], **options), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (frame(A), {}, "peaks where the model's have troughs.*--mode"),
        (frame(100 * R), {}, "Percent against fractions.*--mode"),
        (frame(100 * R), {"mode": "absorbance"}, "taken as absorbance, but reach"),
        (frame(), {"mode": "absorbence"}, "Did you mean 'absorbance'"),
        (frame(), {"unit": "Hz"}, "Unknown unit"),
        (frame(), {"preprocess": "snv"}, "only to fit"),
    ],
)
def test_another_mode_is_refused_unless_stated(model, table, options, message):
    with pytest.raises(tobrep.InputError, match=message):
        tobrep.predict(model, table, **options)


def test_a_stated_unit_is_found_again_by_predict():
    table = frame(R, axis=np.linspace(1800, 600, 61))
    model = fitted(table, unit="cm-1", model="pls")
    assert_allclose(model.wavelengths[[0, -1]], [1e7 / 1800, 1e7 / 600])
    assert np.std(answers(model, table[NEW]) - WATER[NEW]) < 1


@pytest.mark.parametrize("values", [zscore(A, axis=1), savgol_filter(A, 7, 2, 2)], ids=["SNV", "derivative"])
def test_preprocessed_exports_do_as_well_as_pls(values):
    pls = [PLSRegression(k, scale=False).fit(values[TRAIN], WATER[TRAIN]) for k in (2, 3, 4)]
    best = min(np.std(each.predict(values[NEW]) - WATER[NEW]) for each in pls)
    model = fitted(frame(values))
    assert model.predictors[0].task.mode == "other"
    assert np.std(answers(model, frame(values)[NEW]) - WATER[NEW]) < 1.1 * best


@pytest.mark.parametrize(("recipe", "start"), [("snv,d1:7", A), ("Reflectance+snv+d1:7", R)])
def test_a_named_preprocessing_is_plain_pls_after_those_steps(recipe, start):
    model = fitted(frame(100 * R), preprocess=recipe, range=(1200, 2000))
    assert_allclose(model.wavelengths[[0, -1]], [1200, 2000])
    by_hand = savgol_filter(zscore(start[:, (NM >= 1200) & (NM <= 2000)], axis=1), 7, 2, 1)
    pls = PLSRegression(model.predictors[0].estimator[-1].n_components_, scale=False)
    expected = pls.fit(by_hand[TRAIN], WATER[TRAIN]).predict(by_hand[NEW])
    assert_allclose(answers(model, frame(100 * R)[NEW]), expected, atol=0.02)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"preprocess": "snv,d3"}, "Unknown preprocessing step 'd3'"),
        ({"preprocess": "d1:4"}, "odd number"),
        ({"preprocess": "snv", "model": "ridge"}, "Valid: pls"),
        ({"range": (300, 400)}, "from 1000 to 2500, and none within --range"),
    ],
)
def test_bad_options_name_their_cause(options, message):
    with pytest.raises(tobrep.InputError, match=message):
        fitted(frame(), **options)


@pytest.mark.filterwarnings("error::UserWarning")
def test_bands_in_rows_with_a_row_of_reference_values(tmp_path, model, expected):
    in_rows = pd.DataFrame(R.T, pd.Index(NM, name="Wavelength"), np.arange(1001, 1046))
    in_rows.loc["water"] = WATER
    in_rows.iloc[np.r_[-1, :61], TRAIN].to_csv(tmp_path / "train.txt", sep="\t")
    in_rows.iloc[:-1, NEW].to_csv(tmp_path / "new.csv")
    turned = tobrep.fit("hyperspectral", tmp_path / "train.txt", "water", jobs=1)
    found = tobrep.predict(turned, tmp_path / "new.csv")
    assert list(found["file"].astype(int)) == list(range(1031, 1046))
    assert_allclose(found["prediction"], expected, atol=1e-3)


def lines(form, *columns):
    return "".join(form.format(*cells) + "\n" for cells in zip(*columns, strict=True))


SCANS = {
    "named columns under settings": lambda row: (
        "Scan Config Name:,leaves,,\nExposure (ms):,0.635,,\n"
        "Wavelength (nm),Absorbance (AU),Reference Signal (unitless),Sample Signal (unitless)\n"
        + lines("{},{},50000,{:.0f}", NM, A[row], 50_000 * R[row])
    ),
    "the wavelength last": lambda row: "Absorbance,Wavelength\n" + lines("{},{}", A[row], NM),
    "bare columns": lambda row: lines("{:e},{:e}", 1e7 / NM, R[row]),
    "bare columns under a title": lambda row: (
        "Integration Time (sec): 1,0E-1\n>>>>>Begin Spectral Data<<<<<\n"
        + lines("{}\t{}", NM, R[row]).replace(".", ",")
    ),
}


@pytest.mark.parametrize("form", SCANS)
def test_a_file_for_each_scan(tmp_path, model, expected, form):
    for row in range(30, 33):
        (tmp_path / FILES[row]).write_text(SCANS[form](row))
    found = tobrep.predict(model, tmp_path)
    assert list(found["file"]) == FILES[30:33]
    assert_allclose(found["prediction"], expected[:3], atol=0.01)


@pytest.mark.parametrize("header", ["", "Wavelength,Reflectance\n"])
def test_a_bad_value_at_the_end_of_a_scan_is_not_dropped(tmp_path, model, header):
    (tmp_path / "scan.csv").write_text(header + lines("{},{}", [*NM, 2525], [*R[0], "saturated"]))
    with pytest.raises(tobrep.InputError, match=r"scan\.csv"):
        tobrep.predict(model, tmp_path / "scan.csv")


def test_a_folder_of_scans_to_learn_from(tmp_path):
    for row in range(12):
        (tmp_path / FILES[row]).write_text(SCANS["named columns under settings"](row))
    pd.DataFrame({"file": FILES, "water": WATER}).to_csv(labels := tmp_path / "labels.csv", index=False)
    model = tobrep.fit("hyperspectral", tmp_path, "water", labels=labels, jobs=1)
    from_table = tobrep.fit("hyperspectral", frame().assign(water=WATER)[:12], "water", jobs=1)
    assert_allclose(answers(model, frame(A)[NEW]), answers(from_table, frame()[NEW]), atol=1e-3)
    with pytest.raises(tobrep.InputError, match=r"not single scans: labels\.csv"):
        tobrep.fit("hyperspectral", tmp_path, "water")
    (tmp_path / FILES[7]).write_text(SCANS["bare columns"](7))
    with pytest.raises(tobrep.InputError, match=r"other bands or another mode than leaf0\.csv: leaf7\.csv"):
        tobrep.fit("hyperspectral", tmp_path, "water", labels=labels)


@given(st.text("abXY_-. 光谱", max_size=6), st.sampled_from(["", "nm", " (a.u.)"]), st.integers(200, 2400))
def test_any_common_prefix_names_bands(prefix, suffix, first):
    names = [f"{prefix}{first + 2 * step}{suffix}" for step in range(10)]
    assert band_numbers(["lot 7", *names, "water"]) == {name: first + 2 * k for k, name in enumerate(names)}


@pytest.mark.parametrize("name", SPECTRA_SETS)
def test_real_exports_are_told_apart(public, name):
    public(name)
    spectra = load_spectra(name)
    published = {"leaf-spectra": spectra.X / 100, "tobacco-spectra": spectra.X, "soil": spectra.X}
    reflectance = published.get(name, 10**-spectra.X)
    assert guess_mode(reflectance, spectra.wavelengths) == "reflectance"
    assert guess_mode(100 * reflectance, spectra.wavelengths) in ("percent", "reflectance")
    for offset in (0, -1):
        assert guess_mode(offset - np.log10(reflectance), spectra.wavelengths) == "absorbance"


def test_a_counter_and_a_mean_beside_spectra_in_columns_are_no_samples(model, expected):
    columns = pd.DataFrame(R[NEW].T, columns=[f"leaf{number}" for number in range(15)])
    table = pd.concat([pd.DataFrame({"Wavelength (nm)": NM, "Pixel": range(len(NM))}), columns], axis=1)
    with pytest.warns(UserWarning, match="no samples: column Pixel, Average"):
        assert_allclose(answers(model, table.assign(Average=R[NEW].mean(axis=0))), expected)


def test_wavenumbers_that_were_rounded_are_the_same_bands(model, expected):
    assert_allclose(answers(model, frame(name="{:.2f} cm-1", axis=1e7 / NM)[NEW]), expected, atol=0.01)

import subprocess
import sys

import numpy as np
import pytest
from cube_files import AXES, LEAF, NM, disc, scene, write
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from skimage.filters import threshold_otsu

from tobrep.core.errors import InputError
from tobrep.hyperspectral.job.measuring import find_leaf, mean_spectrum, measure_cube
from tobrep.hyperspectral.job.scans import open_scan, read_references
from tobrep.hyperspectral.method.mean_spectrum import savitzky_golay
from tobrep.hyperspectral.paper import PAPER, HyperspectralOptions
from tobrep.io.batch import find_files
from tobrep.io.columns import table_of

pytestmark = pytest.mark.filterwarnings("error")


def measure(path, references=None):
    return measure_cube(path, references).iloc[0]


def counts(reflectance, lines=None):
    return np.broadcast_to(np.round(100 + 1000 * reflectance), (lines or 20, 20, len(NM))).astype(np.uint16)


def references(folder, white=None, dark=None, **fields):
    return read_references(
        write(folder / "white.hdr", counts(1, 3) if white is None else white, **fields),
        write(folder / "dark.hdr", counts(0, 5) if dark is None else dark, **fields),
    )


@given(
    st.sampled_from(list(AXES)), st.sampled_from(["u2", "f4", "i2"]), st.integers(1, 600), st.integers(0, 99)
)
def test_mean_spectrum_equals_numpy(tmp_path, interleave, dtype, lines, seed):
    rng = np.random.default_rng(seed)
    raw, mask = rng.integers(1, 30_000, (lines, 7, 5)).astype(dtype), rng.random((lines, 7)) < 0.5
    raw[rng.random(raw.shape) < 0.1] = 0
    raw[0, 0], mask[0, 0] = 20_000, True
    white, dark = rng.uniform(30_000, 31_000, (3, 7, 5)), rng.uniform(50, 150, (2, 7, 5))
    white[1:] = white[0]
    path = write(tmp_path / "x.hdr", raw, interleave, order=seed % 2, offset=seed % 3, data_ignore_value=0)
    expected = np.where(raw == 0, np.nan, (raw - dark.mean(0)) / (white.mean(0) - dark.mean(0)))
    scan = open_scan(path, references(tmp_path, white, dark))
    assert_allclose(mean_spectrum(scan, mask), np.nanmean(expected[mask], axis=0), rtol=1e-5)


def test_scale_factor_and_column_names(tmp_path):
    values = np.full((3, 4, 3), 1000, np.int16) * np.array([1, 2, 3], np.int16)
    path = write(tmp_path / "x.hdr", values, wavelength=[1200.25, 1038, 950], reflectance_scale_factor=10000)
    row = measure(path)
    assert list(row.index) == ["950", "1038", "1200.25"]
    assert_allclose(row, [0.3, 0.2, 0.1], rtol=1e-6)


@pytest.mark.parametrize("interleave", AXES)
@pytest.mark.parametrize("missing", [-9999, np.nan, np.inf])
def test_missing_values_are_left_out(tmp_path, interleave, missing):
    cube = scene()
    cube[:2], cube[10, 10], cube[9, 9, 7], cube[8, 8, 30] = [missing] * 4
    path = write(tmp_path / "x.hdr", cube, interleave, data_ignore_value=-9999)
    assert_allclose(measure(path), LEAF, rtol=1e-5)
    assert find_leaf(open_scan(path)).mask.sum() == disc().sum() - 1


def test_count_below_dark_is_negative(tmp_path):
    raw = counts(scene())
    raw[..., -1] = 90
    row = measure(write(tmp_path / "x.hdr", raw), references(tmp_path))
    assert_allclose(row, [*LEAF[:-1].round(3), -0.01], rtol=1e-5)


def test_unusable_references(tmp_path):
    path = write(tmp_path / "x.hdr", counts(scene()))
    with pytest.raises(InputError, match=r"20 samples wide.*white\.hdr is 10 wide"):
        measure(path, references(tmp_path, counts(1)[:, :10], counts(0)[:, :10]))
    with pytest.raises(InputError, match=r"41 bands.*with 40"):
        measure(path, references(tmp_path, counts(1)[..., 1:], counts(0)[..., 1:]))
    with pytest.raises(InputError, match="other bands"):
        measure(path, references(tmp_path, wavelength=NM + 5))
    with pytest.raises(InputError, match="swapped"):
        references(tmp_path, counts(0), counts(1))
    with pytest.raises(InputError, match="twice as bright"):
        measure(path, references(tmp_path, white=counts(0.1)))
    with pytest.raises(InputError, match="both --white and --dark"):
        read_references(path, None)
    with pytest.raises(InputError, match="Raw counts need --white"):
        measure(path)


def test_a_cube_in_percent_needs_its_scale_factor(tmp_path):
    with pytest.raises(InputError, match="reflectance scale factor = 100"):
        measure(write(tmp_path / "x.hdr", 100 * scene()))
    scaled = write(tmp_path / "y.hdr", 100 * scene(), reflectance_scale_factor=100)
    assert_allclose(measure(scaled), LEAF, rtol=1e-5)


@pytest.mark.parametrize("dead", [100, 60, 101])
def test_dead_elements_are_left_out_and_counted(tmp_path, dead):
    white, raw = counts(1, 3), counts(scene())
    white[:, 10, [7, 30]], raw[:, 10, [7, 30]] = dead, 700  # band 7 is the mask's
    with pytest.warns(UserWarning, match="2 of 820 detector elements"):
        found = references(tmp_path, white)
    path = write(tmp_path / "x.hdr", raw)
    assert_allclose(measure(path, found), LEAF.round(3), rtol=1e-5)
    assert_array_equal(find_leaf(open_scan(path, found)).mask, disc())


def test_dead_band_is_left_empty_and_is_no_input(tmp_path):
    white = counts(1, 3)
    white[..., 7] = 100
    with pytest.warns(UserWarning, match="detector elements|1 of 41 bands"):
        table = measure_cube(write(tmp_path / "x.hdr", counts(scene())), references(tmp_path, white))
    assert_allclose(table.iloc[0], np.where(NM == 1040, np.nan, LEAF.round(3)), rtol=1e-5)
    assert set(table) - set(PAPER.default_inputs(table_of(table))) == {"1040"}


def test_staring_camera_is_corrected_pixel_by_pixel(tmp_path):
    light = np.linspace(1, 3, 20)[:, None, None] ** 2
    path = write(tmp_path / "x.hdr", counts(scene() * light))
    for dark in (counts(0), counts(0, 2)):
        assert_allclose(measure(path, references(tmp_path, counts(light), dark)), LEAF, atol=3e-4)


def test_no_band_near_1038(tmp_path):
    assert_allclose(measure(write(tmp_path / "x.hdr", scene(), wavelength=NM / 2 - 50)), LEAF, rtol=1e-5)


PAPER_SHEET = 0.85 - 0.15 * np.exp(-(((NM - 1480) / 80) ** 2))
LEFT_HALF = np.indices((20, 20))[1] < 10


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize(
    ("leaf", "stage", "mask"),
    [(LEAF, stage, mask) for stage in (0.03, 0.3, 0.7, 0.95) for mask in (disc(), ~disc(), LEFT_HALF)]
    + [(LEAF, PAPER_SHEET, disc()), (0.3, 0.9, disc()), (0.5, 0.75, disc()), (0.6, 0.2, disc(radius=2))],
)
def test_leaf_is_found_on_any_stage(tmp_path, leaf, stage, mask, noise):
    path = write(tmp_path / "x.hdr", scene(leaf, stage, mask, noise))
    assert_array_equal(find_leaf(open_scan(path)).mask, mask)


@pytest.mark.parametrize("noise", [0, 0.01, 0.05])
@pytest.mark.parametrize(
    "light", [1, np.linspace(0.6, 1.2, 20)[:, None], np.where(disc(), 0.7, 1)[..., None]]
)
def test_crop_that_is_all_leaf(tmp_path, light, noise):
    cube = scene(LEAF * light, mask=np.ones((20, 20), bool), noise=noise)
    assert_allclose(measure(write(tmp_path / "x.hdr", cube)), cube.mean((0, 1)), rtol=1e-5)


def trough(nm, width):
    return np.exp(-(((NM - nm) / width) ** 2))


# Rough shapes of these materials' spectra, and of a leaf that is thicker, wetter or fresh.
SKIN = np.interp(NM, [900, 970, 1080, 1200, 1280, 1450, 1700], [0.55, 0.45, 0.55, 0.28, 0.32, 0.05, 0.12])
WOOD = np.interp(NM, [900, 1120, 1200, 1300, 1470, 1650, 1700], [0.7, 0.76, 0.65, 0.72, 0.44, 0.52, 0.48])
THICK, WET, FRESH = (
    0.68 - 0.35 * trough(1450, 80),
    0.48 - 0.28 * trough(1450, 70),
    0.5 - 0.35 * trough(1450, 90),
)
Y, X = np.indices((60, 90))
BLADE = np.hypot(Y - 30, (X - 32) / 1.2) < 22
HAND = (np.hypot(Y - 30, X - 72) < 11) | ((X > 72) & (abs(Y - 30) < 7)) | ((X > 50) & (abs(Y - 27) < 3))
PIECE = np.hypot(Y - 28, X - 75) < 10 + 3 * np.sin(3 * np.arctan2(Y - 28, X - 75))
SPOT, STEM = np.hypot(Y - 30, X - 30) < 10, BLADE & (abs(Y - 29.5) < 3)


def layered(folder, layers, stage=0.04):
    """A cube of (outline, spectrum) pairs, one over the other, each with grain and noise."""
    random, cube = np.random.default_rng(0), np.full((*X.shape, len(NM)), stage)
    for outline, spectrum in layers:
        cube[outline] = spectrum * random.normal(1, 0.025, (outline.sum(), 1))
    return write(folder / "x.hdr", (cube + random.normal(0, 0.005, cube.shape)).astype(np.float32))


@pytest.mark.parametrize(
    "layers",
    [
        [(BLADE, LEAF), (HAND, SKIN)],
        [(BLADE, FRESH), (HAND, SKIN * (0.7 + Y[HAND, None] / 100))],
        [(BLADE, LEAF), (PIECE, WOOD)],
        [(BLADE, 0.6 * LEAF), (PIECE, 1.1 * WOOD)],
        [(BLADE, LEAF), (PIECE, 0.45 * WOOD)],
        [(BLADE, WOOD), (SPOT, LEAF)],
        [(BLADE, LEAF), ((X > 65) & (X < 85) & (Y > 9), 0.8 * WOOD)],
    ],
)
def test_a_hand_or_wood_fails_the_file(tmp_path, layers):
    with pytest.raises(InputError, match=r"x\.hdr shows two materials"):
        measure(layered(tmp_path, layers))


@pytest.mark.parametrize(
    "part",
    [
        (SPOT, THICK),
        (SPOT, WET),
        (SPOT, 0.65 * LEAF),
        (STEM, SKIN),
        (STEM | (Y == 30), SKIN),
        (PIECE, WET),
        (HAND, WET),
    ],
)
def test_the_parts_of_a_leaf_are_one_material(tmp_path, part):
    path = layered(tmp_path, [(BLADE, LEAF), part])
    assert_array_equal(find_leaf(open_scan(path)).mask, BLADE | part[0])


def test_glint_does_not_take_the_mask(tmp_path):
    cube = scene(mask=disc(100, 30), noise=0.01)
    cube[50, 50] = 500
    assert_array_equal(find_leaf(open_scan(write(tmp_path / "x.hdr", cube))).mask, disc(100, 30))


def test_green_leaf_on_white_for_a_camera_that_ends_in_the_red(tmp_path):
    green = 0.04 + 0.1 * np.exp(-(((NM - 1300) / 100) ** 2))
    path = write(tmp_path / "x.hdr", scene(green, 0.9), wavelength=np.linspace(400, 680, 41))
    assert_allclose(measure(path), green, rtol=1e-5)


def test_empty_stage(tmp_path):
    with pytest.raises(InputError, match="shows no leaf"):
        measure(write(tmp_path / "x.hdr", scene(0.05, 0.05, noise=0.05)))
    for stage in (0.0, 0.04, 0.9):
        with pytest.raises(InputError, match=r"x\.hdr shows no leaf"):
            measure(write(tmp_path / "x.hdr", scene(stage, stage, noise=0.005)))
    with pytest.warns(UserWarning, match="may show no leaf"):
        measure(write(tmp_path / "x.hdr", scene(0.4, 0.4, noise=0.005)))
    with pytest.raises(InputError, match="no valid value"):
        measure(write(tmp_path / "x.hdr", scene(np.nan, np.nan)))
    with pytest.raises(InputError, match="lists no wavelengths"):
        measure(write(tmp_path / "x.hdr", scene(), wavelength=None))


def test_each_cube_counts_once_and_references_not_at_all(tmp_path):
    for header, data in [("a.hdr", "a"), ("b.bil.hdr", "b.bil"), ("white.hdr", "white.raw")]:
        write(tmp_path / header, scene(), data=data)
    (tmp_path / "lost.raw").touch()
    files = PAPER.raw_files(
        find_files(tmp_path, PAPER.suffixes), HyperspectralOptions(white=tmp_path / "white.raw")
    )
    assert [file.name for file in files] == ["a.hdr", "b.bil.hdr", "lost.raw"]


def test_overlays_of_namesakes_are_both_kept(tmp_path):
    for folder in ("dry", "wet"):
        measure_cube(write(tmp_path / folder / "1.hdr", scene()), overlays=tmp_path / "overlays")
    assert len(list(tmp_path.glob("overlays/*"))) == 2


def test_measuring_loads_no_modelling_library():
    heavy = "{'sklearn', 'torch', 'matplotlib', 'scipy.signal', 'scipy.stats'}"
    code = f"import sys, tobrep.hyperspectral.paper; sys.exit(str({heavy} & set(sys.modules)))"
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr.strip() == "set()"
    )


def test_real_kernel(public):
    public("kernel-cube")
    names = "4-22-22_right_same_B73_top_00", "white_reference_crop", "dark_reference_crop"
    paths = [public(f"kernel-cube/{name}.raw") for name in names]
    raw, white, dark = (np.fromfile(path, "<u2").reshape(31, 580, 43).mT * 1.0 for path in paths)
    expected = (raw - dark.mean(0)) / (white.mean(0) - dark.mean(0))
    found = read_references(*paths[1:])
    mask = find_leaf(open_scan(paths[0], found)).mask
    assert np.mean(mask != (expected[..., 571] > threshold_otsu(expected[..., 571]))) < 0.01
    assert mask[15, 21] and not mask[0, 0]
    assert_allclose(measure(paths[0], found), expected[mask].mean(0), atol=1e-5)


@given(st.integers(1, 8), st.integers(0, 4), st.integers(0, 20))
def test_smoothing_leaves_a_polynomial_of_its_order_as_it_is(half, order, bands):
    window, order = 2 * half + 1, min(order, 2 * half)
    spectrum = np.polyval(np.random.default_rng(bands).random(order + 1), np.linspace(0, 1, bands + 1))
    assert_allclose(savitzky_golay(spectrum, window, order), spectrum, atol=1e-9)

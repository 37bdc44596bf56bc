"""What real cameras put into their headers, folders and frames."""

import warnings

import numpy as np
import pytest
from cube_files import AXES, LEAF, NM, disc, scene, write
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import tobrep
from tobrep.core.errors import InputError
from tobrep.hyperspectral import find_leaf, measure_cube, open_scan, read_references

pytestmark = pytest.mark.filterwarnings("error")
PAPER_SHEET = 0.85 - 0.15 * np.exp(-(((NM - 1480) / 80) ** 2))


def measure(path, references=None):
    return measure_cube(path, references).iloc[0]


def listed(values):
    return "{" + ", ".join(map(str, values)) + "}"


def counts(reflectance, lamp=3000, lines=20, dark=100, noise=0, ceiling=65535):
    light = np.broadcast_to(dark + lamp * reflectance, (lines, 20, len(NM)))
    return np.random.default_rng(lines).normal(light, noise).round().clip(0, ceiling).astype(np.uint16)


def references(folder, white=None, **fields):
    return read_references(
        write(folder / "white.hdr", counts(1, lines=3) if white is None else white, **fields),
        write(folder / "dark.hdr", counts(0, lines=5)),
    )


@settings(max_examples=60)
@given(
    interleave=st.sampled_from(list(AXES)),
    dtype=st.sampled_from(["u2", "i2", "u4", "f4", "f8"]),
    stored_as=st.sampled_from(["scaled", "gains", "both", "reflectance gains", "counts", "specim"]),
    step=st.sampled_from([1, -1]),
    nm_per_unit=st.sampled_from([1, 1000]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "gbk"]),
    description=st.sampled_from([None, "{片烟 3; upper}", "{a;\n; b}", "{\nlines = 7\n} ; note"]),
    exposure=st.sampled_from([None, "tint", "shutter", ";Exposure (ms)"]),
    tile=st.booleans(),
    seed=st.integers(0, 999),
)
def test_one_cube_in_many_forms(
    tmp_path_factory,
    interleave,
    dtype,
    stored_as,
    step,
    nm_per_unit,
    encoding,
    description,
    exposure,
    tile,
    seed,
):
    folder, rng = tmp_path_factory.mktemp("forms"), np.random.default_rng(seed)
    truth = scene().astype(float)
    if tile:
        truth[:, :3] = 0.99
    gains, offsets = rng.uniform(5e-5, 1e-4, len(NM)), rng.uniform(-0.2, 0, len(NM))
    conversion = {"gain values": listed(gains[::step]), "offset values": listed(offsets[::step])}

    def save(name, values, **fields):
        path = folder / name
        order, offset = rng.integers(2), rng.integers(20)
        fields |= {"description": description, "wavelength": NM[::step] / nm_per_unit}
        values = (values if "f" in dtype else values.round()).astype(dtype)[..., ::step]
        return write(path, values, interleave, order=order, offset=offset, encoding=encoding, **fields)

    found = None
    if stored_as in ("scaled", "both"):
        same_again = listed([1e-4] * len(NM)) if stored_as == "both" else None
        path = save("x.hdr", truth * 10_000, reflectance_scale_factor=10_000, data_gain_values=same_again)
    elif stored_as == "gains":
        path = save("x.hdr", (truth - offsets) / gains, **{f"data {key}": v for key, v in conversion.items()})
    elif stored_as == "reflectance gains":
        fields = {f"data reflectance {key}": value for key, value in conversion.items()}
        path = save("x.hdr", (truth - offsets) / gains, data_gain_values="{7}", **fields)
    else:
        lamp = rng.uniform(600, 900, (20, len(NM)))

        def scan(name, reflectance, ms):
            ms = ms if exposure else 16
            level = 100 + 5 * ms * (stored_as == "specim")  # a dark current needs the white's own dark
            return save(name, level + lamp * ms * reflectance, **({exposure: ms} if exposure else {}))

        flat = np.ones((3, 20, len(NM)))
        path, *pair = scan("x.hdr", truth, 16), scan("w.hdr", flat, 10), scan("d.hdr", 0 * flat, 16)
        if stored_as == "specim":
            scan("WHITEREF_x.hdr", flat, 10)
            scan("DARKREF_x.hdr", 0 * flat, 16)
            scan("WHITEDARKREF_x.hdr", 0 * flat, 10)
        else:
            with warnings.catch_warnings(action="ignore"):  # that the dark has another exposure
                found = read_references(*pair)
    row = measure(path, found)
    assert_allclose(row.index.astype(float), NM)
    assert_allclose(row, LEAF, atol=2e-4)


@pytest.mark.parametrize("marked_in", ["cube", "white"])
def test_bad_bands_are_left_empty_and_named(tmp_path, marked_in):
    raw, good = counts(scene()), ~np.isin(NM, [1020, 1040, 1460])
    raw[..., ~good] = np.random.default_rng(0).integers(0, 4096, (20, 20, 3))
    marks = {marked_in: listed(good.astype(int))}
    path, found = (
        write(tmp_path / "x.hdr", raw, bbl=marks.get("cube")),
        references(tmp_path, bbl=marks.get("white")),
    )
    with pytest.warns(UserWarning, match=r"3 of 41 bands.*1020-1040 nm, 1460 nm"):
        assert_allclose(measure(path, found), np.where(good, LEAF, np.nan), atol=2e-4)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"gain": 0}, {"gain": 6}),
        ({"x start": 1}, {"x start": 41}),
        ({"tint": "16 us"}, {"tint": "10 ms"}),
        ({"tint1": 8, "tint2": 4}, {"tint1": 4, "tint2": 4}),
    ],
)
def test_settings_that_cannot_be_applied_are_refused_by_name(tmp_path, ours, theirs):
    with pytest.raises(InputError, match=f"x.hdr has `{next(iter(ours))} = "):
        measure(write(tmp_path / "x.hdr", counts(scene()), **ours), references(tmp_path, **theirs))


@pytest.mark.parametrize("interleave", AXES)
@pytest.mark.parametrize("ceiling", [4095, 3571])
def test_a_saturated_glint_is_left_out(tmp_path, interleave, ceiling):
    glint = scene()
    glint[9:11, 8:12, 12:24] = 2
    path = write(tmp_path / "x.hdr", counts(glint, noise=5, ceiling=ceiling), interleave)
    with pytest.warns(UserWarning, match=r"8 of 145 leaf pixels in x\.hdr are saturated"):
        assert_allclose(measure(path, references(tmp_path)), LEAF, atol=1e-3)


@pytest.mark.parametrize("ceiling", [4095, 3571])
def test_overexposure(tmp_path, ceiling):
    lamp = np.where(np.abs(NM - 1200) < 50, 9000, 3000)
    white = counts(1, lamp, lines=3, noise=5, ceiling=ceiling)
    path = write(tmp_path / "x.hdr", counts(scene(), lamp, noise=5, ceiling=ceiling))
    with pytest.raises(InputError, match=r"145 of 145 leaf pixels.*saturated, at 1160-1240 nm"):
        measure(path, references(tmp_path, counts(1, lamp, lines=3)))
    with pytest.warns(UserWarning, match="white.hdr is saturated|left empty: 1160-1240 nm"):
        row = measure(path, references(tmp_path, white))
    assert_allclose(row, np.where(lamp > 3000, np.nan, LEAF), atol=1e-3)
    with pytest.raises(InputError, match="saturated in most bands"):
        references(tmp_path, counts(1, 9000, ceiling=4095))


@pytest.mark.parametrize("lines", [12, 20])
def test_a_white_tile_that_is_shorter_and_narrower_than_its_scan(tmp_path, lines):
    seen = np.full((lines, 20, 1), 0.04)
    seen[3:8, 5:] = 1
    with pytest.warns(UserWarning, match="205 of 820 detector elements"):
        found = references(tmp_path, counts(seen, lines=lines))
    assert_allclose(measure(write(tmp_path / "x.hdr", counts(scene())), found), LEAF, atol=2e-4)


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize(
    "place", [np.s_[2:6, 2:8], np.s_[:, 22:], np.s_[8:32, 8:32]], ids=["apart", "touching", "under"]
)
@pytest.mark.parametrize(
    ("stage", "other"),
    [(0.03, 0.99), (0.03, 0.5), (0.03, 0.25), (0.03, PAPER_SHEET), (0.95, 0.03), (0.3, 0.99)],
)
def test_a_third_material_is_not_leaf(tmp_path, stage, other, place, noise):
    background, leaf = np.full((40, 40, len(NM)), stage), disc(40, 8)
    background[place] = other
    path = write(tmp_path / "x.hdr", scene(LEAF, background, leaf, noise))
    mask = find_leaf(open_scan(path)).mask
    assert not (mask & ~leaf).any()
    assert mask.sum() > 0.95 * leaf.sum()
    assert_allclose(measure(path), LEAF, atol=4e-3)


def test_a_white_tile_before_a_visible_camera(tmp_path):
    nm = np.linspace(400, 1000, len(NM))
    brown, background = np.interp(nm, [450, 800], [0.05, 0.55]), np.full((20, 20, len(NM)), 0.03)
    background[:, :4] = 0.99
    assert_allclose(
        measure(write(tmp_path / "x.hdr", scene(brown, background), wavelength=nm)), brown, rtol=1e-5
    )


def test_dry_and_fresh_leaves_are_both_kept(tmp_path):
    trough = np.exp(-(((NM - 1450) / 70) ** 2))
    leaves = np.where(np.arange(20)[:, None] < 10, 0.5 - 0.05 * trough, 0.5 - 0.4 * trough)
    assert (find_leaf(open_scan(write(tmp_path / "x.hdr", scene(leaves, noise=0.005)))).mask == disc()).all()


@pytest.mark.parametrize(("thing", "stage"), [(PAPER_SHEET, PAPER_SHEET), (PAPER_SHEET, 0.03), (0.99, 0.03)])
def test_paper_or_a_tile_alone_is_no_leaf(tmp_path, thing, stage):
    with pytest.raises(InputError, match="shows no leaf"):
        measure(write(tmp_path / "x.hdr", scene(thing, stage, noise=0.005)))


def test_specim_folders(tmp_path):
    for name, lamp, was_called in (("s1", 3000, "s1"), ("s2", 2550, "renamed")):
        capture = tmp_path / name / "capture"
        write(capture / f"{name}.hdr", counts(scene(), lamp))
        write(capture / f"WHITEREF_{was_called}.hdr", counts(1, lamp, lines=1))
        write(capture / f"DARKREF_{was_called}.hdr", counts(0, lines=1))
    write(tmp_path / "s1/results/REFLECTANCE_s1.hdr", scene(), data="REFLECTANCE_s1.dat")
    of_first = {role: tmp_path / f"s1/capture/{role.upper()}REF_s1.hdr" for role in ("white", "dark")}
    for options in ({}, of_first):
        with pytest.warns(UserWarning, match="REFLECTANCE_s1.hdr is left out"):
            table = tobrep.measure("hyperspectral", tmp_path, **options)
        assert table["file"].tolist() == ["s1.hdr", "s2.hdr"]
        assert_allclose(table.iloc[:, -len(NM) :], [LEAF, LEAF], atol=3e-4)
    with pytest.warns(UserWarning, match="not by its own WHITEREF_renamed"):
        assert_allclose(measure(capture / "s2.hdr", references(tmp_path)), 0.85 * LEAF, atol=3e-4)


@pytest.mark.parametrize("units", ["Radiance", "W/(m2 sr nm)", "DN"])
def test_other_units_than_reflectance_need_references(tmp_path, units):
    with pytest.raises(InputError, match=r"`data units = .* is no reflectance"):
        measure(write(tmp_path / "x.hdr", scene(), data_units=units))
    raw = write(tmp_path / "y.hdr", counts(scene()), data_units=units)
    assert_allclose(measure(raw, references(tmp_path)), LEAF, atol=2e-4)


def test_counts_scaled_by_the_detectors_range_do_not_pass_for_reflectance(tmp_path):
    fields = {"reflectance_scale_factor": 4095, "shutter": 8.5}
    with pytest.raises(InputError, match="may hold raw counts"):
        measure(write(tmp_path / "x.hdr", counts(scene()), **fields))
    declared = write(tmp_path / "y.hdr", counts(scene(), 4095, dark=0), data_units="reflectance", **fields)
    assert_allclose(measure(declared), LEAF, atol=2e-4)


@pytest.mark.parametrize("lit_lines", [1, 6])
def test_lines_before_the_shutter_closed_are_no_part_of_the_dark(tmp_path, lit_lines):
    dark = counts(0.8 * (np.arange(10) < lit_lines)[:, None, None], lines=10)
    with pytest.warns(UserWarning, match=f"{lit_lines} of 10 lines of the dark"):
        found = read_references(write(tmp_path / "w.hdr", counts(1)), write(tmp_path / "d.hdr", dark))
    assert_allclose(measure(write(tmp_path / "x.hdr", counts(scene())), found), LEAF, atol=2e-4)

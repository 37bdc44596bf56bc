import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from skimage import color, feature

import tobrep
from tobrep.core.errors import InputError
from tobrep.core.paper import LeafOptions
from tobrep.io.photos import Photo, write_photo
from tobrep.maturity.method.colour_features import FEATURES, HSV, LAB, SKEWED, leaf_features
from tobrep.maturity.paper import PAPER
from tobrep.maturity.simulator.leaves import Look, photograph_leaf
from tobrep.vision.colour import GREY_WEIGHTS
from tobrep.vision.cutout import find_object
from tobrep.vision.render import expose, lighting

BOARDS = [(235, 235, 235), (20, 20, 20), (60, 90, 200), (190, 60, 70), (128, 128, 128)]
Y, X = np.ogrid[:240, :180]
OVAL = ((Y - 120) / 95) ** 2 + ((X - 90) / 55) ** 2 < 1


def measured(path, **options):
    return PAPER.measurer(LeafOptions(**options))(path).iloc[0]


def saved(path, rgb, alpha=None):
    write_photo(path, np.asarray(rgb, np.uint8), alpha)
    return path


@pytest.fixture(scope="module")
def leaf():
    return photograph_leaf(2, Look(), 300, np.random.default_rng(0))


def test_transparent_white_is_not_averaged_in(tmp_path):
    rgb = np.full((20, 40, 3), 255)
    rgb[:, :20] = 80, 140, 50
    row = measured(saved(tmp_path / "half.png", rgb, rgb[..., 0] == 80))
    assert (row["r_mean"], row["contrast"]) == (80, 0)
    assert row.index[:31].tolist() == list(FEATURES)
    assert np.isfinite(row).all()


@pytest.mark.parametrize("board", BOARDS)
def test_a_flat_leaf_has_no_contrast_on_any_board(tmp_path, board):
    row = measured(saved(tmp_path / "flat.png", np.where(OVAL[..., None], (110, 150, 50), board)))
    assert row[["r_mean", "g_mode", "b_median", "contrast"]].tolist() == [110, 150, 50, 0]


@pytest.mark.parametrize("board", BOARDS)
def test_uneven_light_hides_no_leaf_and_makes_none(tmp_path, board):
    rng = np.random.default_rng(0)
    light = lighting(OVAL.shape, rng, 0.35)
    rgb = expose(np.where(OVAL[..., None], (110, 150, 50), board), rng, light=light)
    row = measured(saved(tmp_path / "leaf.jpg", rgb))
    assert_allclose(row[["r_mean", "g_mean", "b_mean"]], rgb[OVAL].mean(axis=0), atol=1.5)
    bare = expose(np.broadcast_to(board, rgb.shape), rng, light=light)
    with pytest.raises(InputError, match=r"bare\.jpg shows no leaf"):
        measured(saved(tmp_path / "bare.jpg", bare))


def test_a_doubtful_photo_fails_by_name_unless_the_whole_frame_is_asked_for(tmp_path):
    rgb = np.where((abs(X - 0.3 * Y - 40) < 2)[..., None], (110, 150, 50), (235, 235, 235))
    path = saved(tmp_path / "edge.png", rgb)
    with pytest.raises(InputError, match=r"edge\.png .* sliver.*--whole-frame"):
        measured(path, overlays=tmp_path / "checks")
    assert len(list((tmp_path / "checks").iterdir())) == 1
    assert_allclose(tobrep.measure("maturity", path, whole_frame=True)["r_mean"], rgb[..., 0].mean())


def test_the_whole_frame_of_a_barn_includes_its_darker_leaves(tmp_path):
    rgb = np.where(OVAL[..., None], (200, 170, 40), (50, 35, 10))
    path = saved(tmp_path / "barn.png", rgb)
    grown, whole = (tobrep.measure("curing", path, whole_frame=flag)["r_mean"] for flag in (False, True))
    assert_allclose([grown[0], whole[0]], [200, rgb[..., 0].mean()], atol=2)


def test_a_wholly_transparent_photo_is_refused(tmp_path, leaf):
    with pytest.raises(InputError, match="shows no leaf"):
        measured(saved(tmp_path / "clear.png", leaf.rgb, np.zeros_like(leaf.alpha)))


def test_a_sideways_photo_is_turned_before_its_texture_is_taken(tmp_path, leaf):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    PIL.Image.fromarray(np.rot90(leaf.rgb)).save(tmp_path / "烟叶.PNG", exif=exif)
    assert measured(tmp_path / "烟叶.PNG").equals(measured(saved(tmp_path / "upright.png", leaf.rgb)))


def test_the_lamp_moves_the_papers_features_and_not_the_balanced_ones(tmp_path):
    white, warm = (
        measured(
            saved(
                tmp_path / "leaf.png",
                photograph_leaf(2, Look(light=light), 300, np.random.default_rng(0)).rgb,
            )
        )
        for light in [(1, 1, 1), (1, 0.92, 0.84)]
    )
    assert warm["lab_a"] - white["lab_a"] > 4
    assert abs(warm["region_a_mean"] - white["region_a_mean"]) < 1


def test_photos_of_one_name_keep_their_own_overlays(tmp_path, leaf):
    for year in ("2018", "2019"):
        (tmp_path / year / "ripe").mkdir(parents=True)
        measured(saved(tmp_path / year / "ripe/1.jpg", leaf.rgb), overlays=tmp_path / "checks")
    assert len(list((tmp_path / "checks").iterdir())) == 2


@pytest.mark.parametrize("ripeness", [0.3, 2, 3.8])
def test_the_automatic_outline_lies_just_inside_the_true_one(ripeness):
    rgb, outline = photograph_leaf(ripeness, Look(gloss=1.6, veins=1.6), 665, np.random.default_rng(1))
    found = find_object(Photo(rgb))
    assert outline[found].mean() > 0.999
    assert found[outline].mean() > 0.92


@given(st.integers(0, 10**6))
def test_features_equal_scipys_whatever_the_background(seed):
    rng = np.random.default_rng(seed)
    rgb, mask = rng.integers(0, 256, (20, 30, 3), np.uint8), rng.random((20, 30)) < 0.7
    found = leaf_features(rgb, mask, texture_image="value")
    channels = [*rgb[mask].T.astype(float), np.floor(rgb[mask] @ GREY_WEIGHTS + 0.5)]
    expected = [
        [c.mean(), np.median(c), stats.mode(c).mode, stats.skew(c), stats.kurtosis(c)] for c in channels
    ]
    assert_allclose([found[name] for name in SKEWED], np.ravel(expected), atol=1e-9)
    spaces = np.c_[color.rgb2lab(rgb[mask]), color.rgb2hsv(rgb[mask])].mean(axis=0)
    assert_allclose([found[name] for name in LAB + HSV], spaces, atol=1e-3)
    matrix = feature.graycomatrix(np.where(mask, rgb.max(axis=2) // 4, 64), [1], [0], levels=65)[:64, :64]
    assert_allclose(found["contrast"], feature.graycoprops(matrix, "contrast").item())
    assert leaf_features(rgb * mask[..., None], mask) == leaf_features(rgb, mask)

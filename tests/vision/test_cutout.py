import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from tobrep.io.photos import Photo, read_photo, write_photo
from tobrep.vision.board import board_distance, board_gains, fit_board, noise_floor
from tobrep.vision.colour import grey
from tobrep.vision.cutout import find_object
from tobrep.vision.descriptors import describe_region
from tobrep.vision.render import expose, lighting, smooth_noise
from tobrep.vision.texture import cooccurrence, texture_properties

SHAPE = 240, 320
Y, X = np.ogrid[:240, :320]
GREEN, WHITE = (80, 140, 50), (235, 235, 235)
BOARDS = {
    "white": WHITE,
    "clipped": (300, 300, 300),
    "grey": (110, 110, 110),
    "black": (4, 4, 4),
    "blue": (30, 60, 200),
    "red": (190, 30, 40),
    "cardboard": (180, 140, 90),
    "green": (20, 130, 80),
}
boards = pytest.mark.parametrize("board", BOARDS.values(), ids=BOARDS)


def ellipse(row=120, column=160, height=70, width=120):
    return ((Y - row) / height) ** 2 + ((X - column) / width) ** 2 < 1


def shoot(leaf, board=WHITE, colour=GREEN, seed=0, noise=2, unevenness=0.4):
    rng = np.random.default_rng(seed)
    scene = np.where(leaf[..., None], colour, board)
    return expose(scene, rng, noise, lighting(SHAPE, rng, unevenness))


def assert_finds(rgb, leaf, share=0.99):
    mask = find_object(Photo(rgb))
    assert not (mask & ~leaf).any()
    assert mask[ndimage.binary_erosion(leaf, np.ones((7, 7)))].mean() >= share
    return mask


@boards
@pytest.mark.parametrize(
    "leaf",
    [ellipse(), ellipse(height=119, width=159), ellipse(60, 70, 110, 150), ellipse(height=14, width=20)],
    ids=["central", "filling", "in-a-corner", "small"],
)
def test_a_leaf_on_any_board(board, leaf):
    assert_finds(shoot(leaf, board), leaf)


@given(st.tuples(*[st.integers(0, 255)] * 3), st.sampled_from([GREEN, (200, 190, 70), (110, 70, 30)]))
def test_a_flat_leaf_has_no_contrast(board, colour):
    if np.abs(np.subtract(board, colour)).max() < 25:
        board = WHITE
    cover = ndimage.gaussian_filter(ellipse().astype(float), 0.7)[..., None]
    rgb = (cover * colour + (1 - cover) * board).round().astype(np.uint8)
    mask = assert_finds(rgb, ellipse(), share=0.9)
    assert (rgb[mask] == colour).all()
    assert texture_properties(cooccurrence(grey(rgb), mask, 64))["contrast"] == 0


@pytest.mark.parametrize("board", [(56, 98, 35), (100, 175, 62)], ids=["darker", "lighter"])
def test_a_board_of_the_leafs_own_hue(board):
    assert_finds(shoot(ellipse(), board, unevenness=0.2), ellipse())


@boards
@pytest.mark.parametrize("noise", [0, 2, 12])
def test_an_empty_board(tmp_path, board, noise):
    rgb = shoot(np.zeros(SHAPE, bool), board, noise=noise, unevenness=0.5)
    write_photo(tmp_path / "empty.jpg", rgb, quality=70)
    assert not find_object(Photo(rgb)).any()
    assert not find_object(read_photo(tmp_path / "empty.jpg")).any()


def test_dust_and_a_scanner_edge_are_no_object():
    leaf = ellipse(column=120)
    for scene in (leaf, np.zeros(SHAPE, bool)):
        rgb = shoot(scene)
        rgb[:6] = rgb[-4:] = rgb[:, :9] = rgb[:, -3:] = 25
        rgb[20:24, 280:284] = rgb[200:203, 40:46] = 60
        if scene.any():
            assert_finds(rgb, leaf & (X >= 9), share=0.97)
        else:
            assert not find_object(Photo(rgb)).any()


def test_a_pale_midrib_does_not_split_the_leaf_and_a_label_is_left_out():
    rgb = shoot(ellipse(), unevenness=0)
    rgb[119:122, 30:290] = WHITE
    rgb[10:35, 20:90] = (200, 40, 40)
    assert_finds(rgb, ellipse() & (abs(Y - 120) > 1))


def test_gloss_stays_and_a_shaded_hole_goes():
    hole = ellipse(120, 220, 12, 12)
    rgb = shoot(ellipse() & ~hole, colour=(60, 50, 55), unevenness=0)
    rgb[hole] = 150
    rgb[ellipse(120, 120, 20, 20) & (X % 8 < 4)] = 150
    assert_finds(rgb, ellipse() & ~hole)


def test_a_close_up_is_all_leaf():
    rng = np.random.default_rng(0)
    lamina = GREEN + 6 * smooth_noise(SHAPE, 20, rng, 3)[..., None]
    lamina[117:123] = (170, 190, 110)
    assert find_object(Photo(expose(lamina, rng))).all()
    corner = X + Y < 70
    assert_finds(expose(np.where(corner[..., None], WHITE, lamina), rng), ~corner)


def test_transparency_decides_only_where_it_is_a_background():
    rgb = shoot(ellipse())
    assert_array_equal(find_object(Photo(rgb, X + Y < 200)), X + Y < 200)
    assert_array_equal(find_object(Photo(rgb, X + Y > 5)), find_object(Photo(rgb)))


@pytest.mark.parametrize("shape", [(1, 1), (2, 500), (500, 1), (7, 9)])
def test_tiny_photos(shape):
    assert not find_object(Photo(np.full((*shape, 3), GREEN, np.uint8))).any()
    described = describe_region(np.full((*shape, 3), GREEN, np.uint8), np.ones(shape, bool))
    assert np.isfinite(list(described.values())).all()


@boards
def test_the_board_shows_between_crowded_strips(board):
    strips = smooth_noise(SHAPE, 14, np.random.default_rng(1)) > 0
    rgb = shoot(strips, board, colour=(120, 75, 25))
    fitted = fit_board(rgb)
    assert ((board_distance(rgb, fitted) > noise_floor(fitted)) == strips).mean() > 0.999


@pytest.mark.parametrize("name", ["black", "blue", "cardboard", "green"])
def test_a_dark_or_coloured_board_is_no_white_reference(name):
    assert_array_equal(board_gains(fit_board(shoot(ellipse(), BOARDS[name]))), 1)


def test_a_description_ignores_the_background_and_can_ignore_the_lamp():
    leaf = ellipse()
    colour = GREEN + 8 * smooth_noise(SHAPE, 20, np.random.default_rng(0), 3)[..., None]
    on_white, on_blue = (shoot(leaf, BOARDS[name], colour, unevenness=0) for name in ("white", "blue"))
    assert describe_region(on_white, leaf) == describe_region(on_blue, leaf)

    linear = ((on_white / 255 + 0.055) / 1.055) ** 2.4 * (0.8, 0.65, 0.5)
    dim = (255 * (1.055 * linear ** (1 / 2.4) - 0.055)).round().astype(np.uint8)
    balanced = [
        list(describe_region(rgb, leaf, board_gains(fit_board(rgb))).values()) for rgb in (on_white, dim)
    ]
    assert_allclose(*balanced, rtol=0.03, atol=0.1)


def test_avocados_come_out_whole(public):
    for path in public("avocado")[::40]:
        rgb, _ = photo = read_photo(path)
        mask = find_object(photo)
        # On this near-white board, the fruit is what has little blue.
        fruit = ndimage.binary_fill_holes(rgb[..., 2] < 140)
        assert (mask & fruit).sum() > 0.995 * mask.sum()
        assert mask.sum() > 0.88 * fruit.sum()

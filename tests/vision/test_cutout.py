import cv2
import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from tobrep.io.photos import Photo, read_photo, write_photo
from tobrep.vision.board import board_distance, board_gains, fit_board, noise_floor
from tobrep.vision.colour import grey
from tobrep.vision.cutout import cut_out, find_object, is_cut_out
from tobrep.vision.render import expose, lighting, smooth_noise
from tobrep.vision.texture import cooccurrence, describe_region, texture_properties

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
    rgb, part = shoot(ellipse()), ellipse(height=50, width=90)
    assert_array_equal(find_object(Photo(rgb, part)), part)
    for loose in (X + Y > 5, ellipse(height=90, width=140)):
        assert_array_equal(find_object(Photo(rgb, loose)), find_object(Photo(rgb)))


@pytest.mark.parametrize("name", ["white", "black", "cardboard", "green"])
@pytest.mark.parametrize(("degrees", "expand"), [(2, False), (-12, False), (20, True)])
def test_a_straightened_photo_is_no_cut_out(name, degrees, expand):
    def turned(picture):
        return np.array(PIL.Image.fromarray(picture).convert("RGBA").rotate(degrees, expand=expand))

    leaf = ellipse(height=60, width=100)
    rgba = turned(shoot(leaf, BOARDS[name], unevenness=0.1))
    photo = Photo(rgba[..., :3].copy(), rgba[..., 3] > 127)
    mask, inside = find_object(photo), turned(leaf)[..., 0] > 0
    assert not is_cut_out(photo)
    assert inside[mask].all()
    assert mask[inside].mean() > 0.85


def mottled(colour, seed=0, depth=0.06, size=12):
    return colour * np.exp(depth * smooth_noise(SHAPE, size, np.random.default_rng(seed), 3))[..., None]


def strewn(ground, colours, count, seed=0):
    "Leaves dropped at random, each shading what lies under it."
    rng, scene = np.random.default_rng(seed), np.broadcast_to(ground, (*SHAPE, 3)).astype(np.float32)
    veins = mottled(np.ones(3, np.float32), seed)
    for number in range(count):
        centre, axes = rng.integers((320, 240)).tolist(), rng.integers((35, 15), (70, 35)).tolist()
        leaf = cv2.ellipse(np.zeros(SHAPE, np.float32), centre, axes, rng.uniform(0, 180), 0, 360, 1, -1)
        scene *= 1 - 0.5 * cv2.blur(leaf, (9, 9))[..., None]
        scene[leaf > 0] = veins[leaf > 0] * colours[number % len(colours)] * rng.uniform(0.6, 1.25)
    return scene


def over(ground, part, colour=None):
    return np.where(part[..., None], mottled(GREEN) if colour is None else colour, ground)


def cut(scene, **options):
    rgb = expose(np.broadcast_to(scene, (*SHAPE, 3)).astype(float), np.random.default_rng(0))
    return cut_out(Photo(rgb), **options)


YELLOW, BROWN, SOIL = (190, 170, 50), (150, 100, 40), mottled((120, 95, 70), depth=0.2, size=4)


@pytest.mark.parametrize("colours", [[GREEN], [BROWN], [YELLOW, (130, 150, 50), (200, 150, 40)]], ids=str)
@pytest.mark.parametrize("seed", range(4))
def test_leaves_in_bulk_are_measured_without_their_gaps(colours, seed):
    scene = strewn(15, colours, 80, seed)
    mask, board, doubt = cut(scene)
    assert (doubt, board) == ("", None)
    assert_allclose(scene[mask].mean(axis=0), scene[scene.max(axis=2) > 20].mean(axis=0), atol=3)


@pytest.mark.parametrize("column", [80, 160])
@pytest.mark.parametrize("colour", [(48, 66, 32), (150, 140, 50)])
def test_gloss_in_a_close_up_is_not_the_leaf(column, colour):
    gloss = ndimage.gaussian_filter(ellipse(110, column, 40, 75) * 80.0, 7)[..., None]
    mask, _, doubt = cut(mottled(colour, depth=0.1) + gloss)
    assert not doubt
    assert mask.mean() > 0.95


SHEET = (abs(Y - 120 + 0.05 * X) < 95) & (abs(X - 160) < 145)
ENVELOPE = over(WHITE, (abs(X - 220) < 70) & (abs(Y - 120) < 90), (235, 180, 90))
WOOD = (180, 125, 65) * (1 + 0.08 * smooth_noise((240, 4), 3, np.random.default_rng(0))[:, :1, None])
PARQUET = np.where(((Y // 80 + X // 80) % 2 == 0)[..., None], WOOD, WOOD[X[0] % 240].swapaxes(0, 1))
TAG, CARD = (abs(Y - 120) < 18) & (abs(X - 225) < 30), (abs(Y - 120) < 100) & (abs(X - 262) < 48)
AT_THE_LEFT, SMALL = ellipse(120, 110, 55, 90), ellipse(height=35, width=70)
DOUBTFUL = {
    "on red soil": (over(mottled((150, 85, 50), 1, 0.15, 4), SMALL, mottled(YELLOW)), "background"),
    "on grass": (over(mottled((90, 130, 55), 1, 0.15, 2), ellipse()), "background"),
    "on a yellow cloth": (over(mottled((225, 200, 70), 1, 0.02, 8), ellipse(), mottled(BROWN)), "background"),
    "a yellow tag": (over(over(WHITE, TAG, (240, 220, 40)), AT_THE_LEFT), "square corners"),
    "a green card": (over(over(WHITE, CARD, (60, 170, 70)), AT_THE_LEFT), "less like a leaf"),
    "weeds on soil": (over(strewn(SOIL, [GREEN], 8), ellipse(height=45)), "not a plain board"),
    "dense plants on soil": (over(strewn(SOIL, [GREEN], 25), ellipse(height=45)), "not a plain board"),
    "weeds on smooth soil": (
        over(strewn((110, 80, 55), [GREEN], 8), ellipse(height=45)),
        "not a plain board",
    ),
    "among other plants": (over(mottled((50, 100, 35), 1, 0.4, 8), ellipse()), "background"),
    "gloss on a board": (30 + ndimage.gaussian_filter(ellipse(height=40) * 90.0, 14)[..., None], "glossy"),
    "a sliver": (over(WHITE, abs(Y - 100 - 0.1 * X) < 3), "sliver"),
    "a table's edge": (over(WHITE, X + 0.1 * Y < 60, (90, 70, 40)), "straight sides"),
    "a leaf on a sheet": (over(over(40, SHEET, WHITE), ellipse(height=60)), "paper"),
    "a leaf on a plate": (over(over(40, ellipse(height=110), WHITE), ellipse(height=50, width=90)), "paper"),
    "an envelope": (over(ENVELOPE, ellipse(120, 70, 60, 20)), "less like a leaf"),
    "a hard shadow": (over(WHITE, ellipse(), (110, 110, 110)), "shadow"),
    "an empty wooden table": (WOOD, "background"),
    "a cured leaf on parquet": (over(PARQUET, ellipse(height=50), mottled(BROWN)), "background"),
    "a leaf on green wood": (over(WOOD * (0.5, 1.1, 0.9), ellipse(height=50)), "background"),
    "bare soil": (SOIL * (1, 1.05, 1.15), "background"),
}


@pytest.mark.parametrize("name", DOUBTFUL)
def test_a_doubtful_mask_says_why(name):
    scene, cause = DOUBTFUL[name]
    assert cause in cut(scene).doubt
    mask, _, doubt = cut(scene, whole_frame=True)
    assert mask.all()
    assert not doubt


@pytest.mark.parametrize("depth", [0.5, 0.65, 0.8])
def test_a_deep_shadow_is_left_out(depth):
    shadow = ndimage.gaussian_filter(ellipse(135, 175) * depth, 1.5)[..., None]
    assert_finds(expose(over(WHITE * (1 - shadow), ellipse()), np.random.default_rng(0)), ellipse(), 0.95)


def test_a_label_that_nearly_touches_the_leaf_is_left_out():
    rgb = shoot(ellipse(), unevenness=0)
    rgb[20:48, 140:180] = (220, 90, 90)
    assert_finds(rgb, ellipse())


def test_a_square_piece_of_leaf_is_no_card():
    assert not cut(over(WHITE, (abs(Y - 120) < 60) & (abs(X - 160) < 90))).doubt


def test_a_pale_leaf_is_not_taken_for_a_shadow():
    paler = (X / 320)[..., None] * np.array([45, 35, 55]) + (125, 145, 95)
    assert_finds(shoot(ellipse(), (215, 215, 215), paler, noise=1, unevenness=0.1), ellipse())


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

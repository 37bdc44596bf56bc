"""Shadows, glare, pale strips and labels change no strip's size."""

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose

import tobrep
from tobrep.io.photos import write_photo
from tobrep.threshing import measure_board
from tobrep.vision.render import expose, lighting

SHAPE = 260, 420
ROWS, COLUMNS = np.indices(SHAPE)
BOARDS = {
    "white": (235, 235, 232),
    "grey": (165, 160, 158),
    "blue": (40, 80, 190),
    "green": (60, 150, 80),
    "black": (25, 25, 28),
}
BROWN, DARK, PALE = (150, 100, 45), (85, 52, 28), (215, 200, 150)
STRIPS = [
    np.hypot(ROWS - 80, COLUMNS - 90) <= 36,
    (abs(ROWS - 170) <= 24) & (abs(COLUMNS - 200) <= 24),
    np.hypot((ROWS - 90) / 22, (COLUMNS - 320) / 50) <= 1,
]
AREAS_MM2 = sorted(strip.sum() / 4 for strip in STRIPS)


def tolerance(name):
    "A JPEG holds colour at half the resolution, which moves an edge most on a board of a strong colour."
    return 0.06 if name in ("blue", "green") else 0.04


def blurred(mask, sigma):
    return cv2.GaussianBlur(mask.astype(np.float32), (0, 0), sigma)[..., None]


def board(name):
    return np.full((*SHAPE, 3), BOARDS[name], np.float32)


def with_strips(scene, colours=(BROWN, DARK, BROWN)):
    for strip, colour in zip(STRIPS, colours, strict=True):
        scene[strip] = colour
    return scene


def with_shadows(scene, depth, sigma):
    return scene * (1 - depth * blurred(np.roll(np.any(STRIPS, axis=0), (9, 7), (0, 1)), sigma))


@pytest.fixture
def saved(tmp_path):
    def save(scene):
        rng = np.random.default_rng(0)
        write_photo(tmp_path / "a.jpg", expose(scene, rng, light=lighting(SHAPE, rng, 0.2)), quality=90)
        return tmp_path / "a.jpg"

    return save


@pytest.fixture
def areas(saved):
    return lambda scene: sorted(measure_board(saved(scene), 0.5)["area_mm2"])


@pytest.mark.parametrize(("depth", "sigma"), [(0.3, 0.7), (0.4, 4), (0.55, 1.5)])
@pytest.mark.parametrize("name", ["white", "grey", "blue", "green"])
def test_a_shadow_is_no_part_of_its_strip(areas, name, depth, sigma):
    assert_allclose(
        areas(with_strips(with_shadows(board(name), depth, sigma))), AREAS_MM2, rtol=tolerance(name)
    )


@pytest.mark.parametrize("left", [(0.78, 0.72, 0.64), (0.68, 0.62, 0.53), (0.55, 0.48, 0.4)], ids=str)
@pytest.mark.parametrize("sigma", [1, 3])
def test_a_shadow_that_warm_light_fills_is_no_part_of_its_strip(areas, left, sigma):
    scene = with_strips(with_shadows(board("white"), 1 - np.array(left), sigma))
    assert_allclose(areas(scene), AREAS_MM2, rtol=0.04)


@pytest.mark.parametrize("sigma", [1.5, 12])
@pytest.mark.parametrize("name", ["white", "blue"])
def test_strips_in_the_photographers_shadow_are_measured(areas, name, sigma):
    shadow = blurred(np.hypot(ROWS - 60, COLUMNS - 60) < 95, sigma)
    assert_allclose(areas(with_strips(board(name)) * (1 - 0.4 * shadow)), AREAS_MM2, rtol=tolerance(name))


@pytest.mark.parametrize("lamp", [(255, 255, 255), (255, 245, 205)], ids=["white", "warm"])
@pytest.mark.parametrize("centre", [(200, 80), (165, 235)], ids=["apart", "at a strip"])
@pytest.mark.parametrize("name", BOARDS)
def test_glare_is_no_strip(areas, name, centre, lamp):
    glare = 0.9 * blurred(np.hypot((ROWS - centre[0]) / 25, (COLUMNS - centre[1]) / 35) < 1, 7)
    assert_allclose(areas(with_strips(board(name) * (1 - glare) + glare * lamp)), AREAS_MM2, rtol=0.04)


@pytest.mark.parametrize("depth", [0, 0.35])
@pytest.mark.parametrize("pale", [PALE, (228, 216, 180), (190, 205, 150)])
@pytest.mark.parametrize("name", ["white", "blue", "black"])
def test_a_pale_strip_is_found_beside_dark_ones(areas, name, pale, depth):
    scene = with_strips(with_shadows(board(name), depth, 1.5), (DARK, pale, BROWN))
    assert_allclose(areas(scene), AREAS_MM2, rtol=tolerance(name))


def test_a_strip_that_is_half_pale_stays_whole(areas):
    scene = with_strips(board("white"))
    scene[STRIPS[0] & (COLUMNS > 90)] = PALE
    assert_allclose(areas(scene), AREAS_MM2, rtol=0.03)


def test_a_grey_photo_is_measured(areas):
    scene = with_strips(board("white"), [(110,) * 3, (60,) * 3, (140,) * 3])
    assert_allclose(areas(scene), AREAS_MM2, rtol=0.03)


@pytest.mark.parametrize(
    ("name", "label"), [("white", (120, 120, 125)), ("white", (200, 30, 30)), ("blue", (240, 240, 240))]
)
def test_a_label_is_left_out_and_counted(saved, name, label):
    scene = with_strips(board(name))
    scene[190:230, 300:380] = label
    with pytest.warns(UserWarning, match=r"1 in all: see a\.jpg"):
        summary = tobrep.measure("threshing", saved(scene), mm_per_px=0.5, summary=True)
    assert summary.loc[0, ["strips", "not_strips"]].tolist() == [3, 1]


@pytest.mark.parametrize("colour", [(60, 140, 50), (120, 150, 60), BROWN, (240, 240, 240)])
@pytest.mark.parametrize("name", ["blue", "black"])
def test_a_square_of_100_mm_is_not_the_board(areas, name, colour):
    scene = board(name)
    scene[30:230, 110:310] = colour
    assert_allclose(areas(scene), [100**2], rtol=0.02)


@pytest.mark.parametrize("gap", [2, 3])
def test_strips_that_lie_close_stay_apart(tmp_path, gap):
    scene = board("white")
    scene[50:90, 50:90] = scene[50:90, 90 + gap : 130 + gap] = BROWN
    write_photo(tmp_path / "a.png", scene.astype(np.uint8))
    assert_allclose(measure_board(tmp_path / "a.png", 0.5)["area_mm2"], [400, 400], rtol=0.03)

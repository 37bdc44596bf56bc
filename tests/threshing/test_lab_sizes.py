"""Width, sieve classes, D50, fines, touching strips and the marker board, against exact geometry."""

import re

import cv2
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import tobrep
from tobrep.core.errors import InputError
from tobrep.core.settings import load_settings
from tobrep.io.photos import write_photo
from tobrep.threshing import Camera, measure_board, trial, write_marker_board
from tobrep.threshing.job.sieves import hull_width
from tobrep.threshing.simulator.boards import photograph, polygon_area
from tobrep.threshing.simulator.examples import handful, phone_photo, push_together
from tobrep.threshing.study.data import load

SEED = 7000  # no constant was chosen on these boards


def width_by_turning(points):
    turned = (points @ [1, 1j])[:, None] * np.exp(1j * np.linspace(0, np.pi, 1000))
    return np.ptp(turned.real, axis=0).min()


@given(seed=st.integers(0, 2**32 - 1), count=st.integers(3, 30))
def test_the_width_is_the_least_over_all_directions(seed, count):
    points = np.random.default_rng(seed).uniform(0, 100, (count, 2)).astype(np.float32)
    width = hull_width(cv2.convexHull(points)[:, 0].astype(float))
    assert width == pytest.approx(width_by_turning(points), abs=0.25)


@pytest.fixture(scope="module")
def boards(tmp_path_factory):
    "Four boards, each with its strips apart and with a fifth of them touching."
    folder, rng = tmp_path_factory.mktemp("boards"), np.random.default_rng(SEED)
    scenes = trial(photos=1, seed=SEED)[::5]
    for scene in scenes:
        for name, strips in {
            "apart": scene.strips,
            "touching": push_together(scene.strips, 0.2, rng),
        }.items():
            write_photo(folder / name / scene.file, photograph(strips, Camera(), rng), quality=92)
    pieces = [piece for scene in scenes for piece in scene.strips]
    return (
        folder,
        np.array([polygon_area(piece) for piece in pieces]),
        np.array(list(map(width_by_turning, pieces))),
    )


def class_shares(areas):
    areas = np.asarray(areas)[areas >= 6.35**2]
    classes = np.digitize(areas, [12.7**2, 25.4**2])
    return np.r_[np.bincount(classes) / len(areas), np.bincount(classes, areas) / areas.sum()]


def test_touching_strips_are_separated_and_whole_ones_are_not(boards):
    folder, areas, _ = boards
    touching = tobrep.measure("threshing", folder / "touching", mm_per_px=0.5)
    assert_allclose(class_shares(touching["area_mm2"]), class_shares(areas), atol=0.03)
    apart = tobrep.measure("threshing", folder / "apart", mm_per_px=0.5, summary=True)
    assert apart["touching_strips"].tolist() == [0] * 4
    joined = tobrep.measure("threshing", folder / "touching/B01-1.jpg", mm_per_px=0.5, apart=True)
    assert len(joined) < (touching["file"] == "B01-1.jpg").sum()


@pytest.mark.parametrize(
    ("second", "slit", "count"), [((0, 0, 0), 0, 1), ((30, 45, 20), 0, 2), ((0, 0, 0), 1, 2)]
)
def test_a_wide_joint_is_cut_only_at_a_change_of_hue_or_a_gap(tmp_path, second, slit, count):
    rows, columns = np.indices((200, 300))
    left, right = (np.hypot(rows - 100, columns - middle) < 30 for middle in (129, 171))
    photo = (
        np.where((left | right)[..., None], (150, 100, 40), 230)
        + (right & (columns > 150))[..., None] * second
    )
    photo[83:118, 150 : 150 + 2 * slit] = 200
    write_photo(tmp_path / "a.png", photo.astype(np.uint8))
    areas = measure_board(tmp_path / "a.png", 0.5)["area_mm2"]
    assert_allclose(areas, np.full(count, (left | right).sum() / 4 / count), rtol=0.04)


def test_a_board_with_a_strong_grain_is_refused(tmp_path):
    grain = np.random.default_rng(SEED).normal(0, 20, (75, 1, 1)).repeat(4, axis=0).repeat(400, axis=1)
    photo = grain + np.array([120, 150, 190])
    write_photo(tmp_path / "a.png", photo.clip(0, 255).astype(np.uint8))
    with pytest.raises(InputError, match="grain"):
        measure_board(tmp_path / "a.png", 0.5)


def test_sieve_shares_and_d50_are_those_of_the_exact_outlines(boards):
    folder, areas, widths = boards
    summary = tobrep.measure("threshing", folder / "apart", mm_per_px=0.5, sieves="30,15,8", summary=True)
    names = ["fines", "sieve_8_to_15", "sieve_15_to_30", "sieve_over_30"]
    shares = summary[[f"{name}_area_share" for name in names]]
    assert_allclose(shares.sum(axis=1), 1)
    exact = np.bincount(np.digitize(widths, [8, 15, 30]), areas) / areas.sum()
    assert_allclose(np.average(shares, axis=0, weights=summary["total_area_mm2"]), exact, atol=0.02)
    exact_d50 = np.quantile(widths, 0.5, weights=areas, method="inverted_cdf")
    assert summary["d50_mm"].mean() == pytest.approx(exact_d50, rel=0.06)


def test_fines_count_in_the_summary_and_get_no_row(tmp_path):
    photo = np.full((300, 400, 3), 230, np.uint8)
    photo[40:100, 40:240] = photo[200:260, 380:] = 150, 100, 40
    for column in range(40, 240, 20):
        photo[150:160, column : column + 10] = 150, 100, 40
    write_photo(tmp_path / "a.png", photo)
    strips = tobrep.measure("threshing", tmp_path / "a.png", tmp_path / "s.csv", mm_per_px=0.5)
    assert strips[["width_mm", "sieve_class"]].to_numpy().tolist() == [[30, "over_25.4"]]
    summary = pd.read_csv(tmp_path / "s-summary.csv").iloc[0]
    assert summary["fines_area_share"] == pytest.approx(250 / 3250, abs=0.004)
    assert (summary["strips"], summary["cut_strips"], summary["large_area_share"]) == (1, 1, 1)


@pytest.mark.parametrize("sieves", ["", "large", "25.4,0", "25,4;12,7", "10,10", "nan", "1,0.5,0.25"])
def test_apertures_that_cannot_be_right_are_refused(boards, sieves):
    with pytest.raises(InputError, match="in mm"):
        tobrep.measure("threshing", boards[0] / "apart/B01-1.jpg", mm_per_px=0.5, sieves=sieves)


def bent_by_a_lens(photo, k):
    rows, columns, _ = photo.shape
    radius = np.hypot(rows, columns) / 2
    camera = np.array([[radius, 0, columns / 2], [0, radius, rows / 2], [0, 0, 1]])
    return cv2.undistort(photo, camera, np.array([k, 0, 0, 0]))


@pytest.mark.parametrize(("sheet", "lens", "quarter_turns"), [("A4", 0, 1), ("A3", 0.06, 2), ("A2", 0, 0)])
def test_a_tilted_photo_of_the_marker_board_needs_no_scale(tmp_path, sheet, lens, quarter_turns):
    rng = np.random.default_rng(SEED)
    strips = handful(rng, sheet, 20)
    photo = bent_by_a_lens(phone_photo(strips, rng, tilt=20, sheet=sheet), lens)
    write_photo(tmp_path / "a.jpg", np.rot90(photo, quarter_turns).copy(), quality=90)
    measured = np.sort(tobrep.measure("threshing", tmp_path)["area_mm2"])
    exact = np.sort([area for area in map(polygon_area, strips) if area > 1.02 * 6.35**2])
    assert_allclose(measured[-len(exact) :], exact, rtol=0.02)


def test_a_photo_whose_scale_is_in_doubt_is_refused(tmp_path):
    rng = np.random.default_rng(SEED)
    photo = phone_photo(handful(rng, "A4", 5), rng, sheet="A4", size=(800, 600))
    rows, columns = np.indices(photo.shape[:2], np.float32)
    curled = cv2.remap(photo, columns, rows + 12 * np.square(columns / 400 - 1), cv2.INTER_LINEAR)
    cases = [
        (photo, {"mm_per_px": 0.5}, "Leave out --mm-per-px"),
        (photo[:, :480], {}, "markers show"),
        (curled, {}, "lay it flat"),
        (photo[220:380, 280:520], {}, "Give --mm-per-px"),
    ]
    for picture, options, message in cases:
        write_photo(tmp_path / "a.png", picture.copy())
        with pytest.raises(InputError, match=message):
            tobrep.measure("threshing", tmp_path, **options)
    write_photo(tmp_path / "a.png", photo)
    assert len(measure_board(tmp_path / "a.png"))


def test_the_printed_board_has_its_true_size(tmp_path):
    write_marker_board(tmp_path / "board.pdf", "A4")
    page = re.search(rb"/MediaBox \[ 0 0 ([\d.]+) ([\d.]+)", (tmp_path / "board.pdf").read_bytes())
    assert_allclose([float(points) * 25.4 / 72 for points in page.groups()], [297, 210])


def sieved(tmp_path, names, scale=100, **settings):
    opening, speed = np.repeat([70, 80, 90], 3), np.tile([500, 600, 700], 3)
    large = opening / 100 - speed / 2000
    shares = np.column_stack([large, 0.995 - large, np.full(9, 0.005)])
    pd.DataFrame(np.column_stack([opening, speed, scale * shares]), columns=names).to_csv(
        tmp_path / "sieves.csv", index=False
    )
    return load(load_settings("threshing", data=str(tmp_path / "sieves.csv")).but(**settings)).batches, shares


@pytest.mark.parametrize(
    ("names", "scale"),
    [
        (["opening", "speed", "large_share", "medium_share", "fines_share"], 1),
        (["框栏开口/mm", "打辊转速", "大片率/%", "中片率/%", "碎末率/%"], 100),
        (["Gap", "Drum", ">25.4 mm", "12.7-25.4 mm", "<12.7 mm"], 100),
    ],
)
def test_the_study_reads_sieve_results(tmp_path, names, scale):
    batches, shares = sieved(tmp_path, names, scale)
    assert list(batches.machine) == names[:2]
    assert_allclose(batches.dataset("all").y, shares)
    assert batches.tasks["ideal"] == [names[2]]


def test_sieve_results_whose_meaning_is_unclear_are_refused(tmp_path):
    with pytest.raises(InputError, match="ideal_shares"):
        sieved(tmp_path, ["opening", "speed", "a (%)", "b (%)", "c (%)"])
    batches, _ = sieved(tmp_path, ["opening", "speed", "a (%)", "b (%)", "c (%)"], ideal_shares=["b"])
    assert batches.tasks["ideal"] == ["b (%)"]
    with pytest.raises(InputError, match="masses"):
        sieved(tmp_path, ["opening", "speed", "large (g)", "medium (g)", "fines (g)"])


def test_sieve_results_may_have_named_levels_and_repeated_batches(tmp_path):
    runs = pd.DataFrame({"Batch": list("abcdefgh"), "basket": ["round", "square"] * 4})
    runs["speed"] = np.repeat([450, 550, 650, 750], 2)
    rows = pd.concat([runs.assign(large_share=0.4), runs.assign(large_share=0.5)])
    rows.to_csv(tmp_path / "sieves.csv", index=False)
    batches = load(load_settings("threshing", data=str(tmp_path / "sieves.csv"))).batches
    assert batches.machine["basket = square"].tolist() == [0, 1] * 4
    assert_allclose(batches.shares, np.full((8, 1), 0.45))

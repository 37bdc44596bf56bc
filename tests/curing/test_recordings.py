import subprocess
import sys
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import PIL.Image
import pytest

import tobrep
from tobrep.core.errors import InputError
from tobrep.curing.job.recordings import preprocess
from tobrep.curing.method.features import IMAGE_FEATURES
from tobrep.curing.simulator.barn import Barn, simulate_cure
from tobrep.io.photos import Photo, read_photo, write_photo
from tobrep.io.video import write_video
from tobrep.vision.cutout import find_object

TEN = pd.Timestamp("2019-09-21 10:00")


def leaf(colour=(90, 140, 40), background=(15, 15, 15)):
    frame = np.full((48, 64, 3), background, np.uint8)
    frame[8:40, 12:52] = colour
    return frame


def video(path, n_frames=5, every=3600, start=None, yellowing=0):
    write_video(path, [leaf((90 + yellowing * k, 140, 40)) for k in range(n_frames)], every, start)
    return path


def log(path, times, **columns):
    """A log whose temperature is 30 plus its row number."""
    pd.DataFrame(
        {"time": times, "temperature": 30 + np.arange(len(times)), "humidity": 80, **columns}
    ).to_csv(path, index=False)
    return path


def hourly(count, start=TEN):
    return pd.date_range(start, periods=count, freq="h")


def temperatures(inputs, sensors, **options):
    return tobrep.measure("curing", inputs, sensors=sensors, **options)["temperature"].round(3).tolist()


@pytest.mark.parametrize(
    "background", [(0, 0, 0), (255, 255, 255), (128, 128, 128), (30, 60, 200), (200, 30, 30)]
)
def test_a_flat_leaf_has_its_own_colour_and_no_contrast(tmp_path, background):
    write_photo(tmp_path / "叶.PNG", leaf(background=background))
    table = tobrep.measure("curing", tmp_path)
    assert table.columns.tolist() == ["file", *IMAGE_FEATURES]
    assert table.loc[0, ["r_mean", "g_mean", "contrast"]].tolist() == [90, 140, 0]


def test_transparent_pixels_are_left_out(tmp_path):
    frame = leaf((80, 140, 40), (255, 255, 255))
    write_photo(tmp_path / "leaf.png", frame, frame[..., 0] == 80)
    assert tobrep.measure("curing", tmp_path).loc[0, "r_mean"] == 80


@pytest.mark.parametrize("level", [3, 120, 240])
def test_a_frame_without_leaves_is_refused(tmp_path, level):
    write_photo(
        tmp_path / "empty.png", np.random.default_rng(0).integers(level - 3, level + 3, (48, 64, 3), np.uint8)
    )
    with pytest.raises(InputError, match=r"No leaves were found in empty\.png"):
        tobrep.measure("curing", tmp_path)


def test_dark_frames_of_a_video_are_counted(tmp_path):
    write_video(tmp_path / "barn.mp4", [leaf(), 0 * leaf(), leaf()], 60)
    with pytest.warns(UserWarning, match="1 of 3 frames show no leaves"):
        assert tobrep.measure("curing", tmp_path)["time"].tolist() == [0, 120]


@pytest.mark.parametrize(
    "tint",
    [
        (1, 1, 1),
        (1.3, 1, 1.35),
        (1.4, 1, 1.1),
        (0.9, 1, 1.15),
        (0.98, 1, 0.96),
        (1.5, 1, 0.86),
        (0.85, 1, 0.8),
        (1.15, 1, 0.8),
    ],
)
def test_night_frames_get_no_row(tmp_path, tint):
    rng = np.random.default_rng(0)
    barn = Barn(simulate_cure(rng), rng, 160)
    days = [barn.frame(hour, rng) for hour in range(0, 168, 24)]
    nights = [(day[..., 1:2] * np.array(tint)).clip(0, 255).astype(np.uint8) for day in days]
    write_video(tmp_path / "barn.mp4", days + nights, 3600)
    with pytest.warns(UserWarning, match="7 of 14 frames .* infrared"):
        assert tobrep.measure("curing", tmp_path)["time"].tolist() == list(range(0, 7 * 3600, 3600))


def test_exif_time_wins_over_the_name_and_a_name_in_utc_is_not_local(tmp_path):
    sensors = log(tmp_path / "log.csv", hourly(24, "2019-09-21 00:00"))
    exif = PIL.Image.Exif()
    exif[0x8769] = {0x9003: "2019:09:21 14:00:00", 0x9011: "+08:00"}
    for name in ("PXL_20190921_060000123.jpg", "微信图片_20190921203000.jpg"):
        PIL.Image.fromarray(leaf()).save(tmp_path / name, exif=exif)
        assert temperatures(tmp_path / name, sensors) == [44]
    assert temperatures(tmp_path / name, log(tmp_path / "utc.csv", hourly(24, "2019-09-21 00:00Z"))) == [36]
    write_photo(tmp_path / "PXL_20190921_060000123.jpg", leaf())
    with pytest.raises(InputError, match="no local time"):
        temperatures(tmp_path / "PXL_20190921_060000123.jpg", sensors)


def test_a_half_copied_video_is_refused(tmp_path):
    path = video(tmp_path / "barn.mp4")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=r"barn\.mp4.*partly copied"):
        tobrep.measure("curing", path)


@pytest.mark.parametrize("seed", range(3))
def test_the_leaves_are_found_all_through_a_cure(seed):
    rng = np.random.default_rng(seed)
    barn = Barn(simulate_cure(rng, 2), rng, 320, 2)
    for hour in range(0, 169, 12):
        smooth, region = preprocess(Photo(barn.frame(hour, rng)))
        coloured = np.ptp(smooth, axis=2) > 15
        assert coloured[region].mean() > 0.99
        assert region[coloured].mean() > 0.4


def test_avocados_are_found_on_their_board(public):
    for path in public("avocado")[::20]:
        photo = read_photo(path)
        region, fruit = preprocess(photo)[1], find_object(photo)
        assert (region & fruit).sum() > 0.7 * (region | fruit).sum(), path.name


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi", ".mov"])
def test_a_named_start_places_a_video_in_a_longer_log(tmp_path, suffix):
    path = video(tmp_path / f"barn_20190921_130000{suffix}", start=datetime(2019, 9, 21, 5, tzinfo=UTC))
    assert temperatures(path, log(tmp_path / "log.csv", hourly(24))) == [33, 34, 35, 36, 37]
    assert temperatures(path, tmp_path / "log.csv", every=7200) == [33, 35, 37]


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi"])
def test_a_time_lapse_is_spread_between_its_named_ends(tmp_path, suffix):
    path = video(tmp_path / f"20190921_110000-20190921_190000{suffix}", every=1 / 25, yellowing=25)
    assert temperatures(path, log(tmp_path / "log.csv", hourly(24))) == [31, 33, 35, 37, 39]
    assert temperatures(path, tmp_path / "log.csv", every=4 * 3600) == [31, 35, 39]


@pytest.mark.parametrize(
    ("name", "times"),
    [("20190921_110000.mp4", hourly(24)), ("a.mp4", hourly(24)), ("a.mp4", 3600 * np.arange(24))],
)
def test_an_unmarked_time_lapse_is_refused(tmp_path, name, times):
    with pytest.raises(InputError, match="time-lapse"):
        temperatures(video(tmp_path / name, every=1 / 25, yellowing=25), log(tmp_path / "log.csv", times))


def test_a_video_that_lacks_half_of_its_named_hours_is_not_spread_over_them(tmp_path):
    with pytest.raises(InputError, match="plays for 4 h of the 8 h"):
        tobrep.measure("curing", video(tmp_path / "20190921_110000-20190921_190000.mp4"))


def test_a_start_in_utc_meets_only_a_log_with_a_zone(tmp_path):
    path = video(tmp_path / "barn.mp4", start=datetime(2019, 9, 21, 12, tzinfo=UTC))
    with pytest.raises(InputError, match="Put the start in the name"):
        temperatures(path, log(tmp_path / "local.csv", hourly(24)))
    assert temperatures(path, log(tmp_path / "zoned.csv", hourly(24, "2019-09-21 10:00+08:00")))[0] == 40


def test_a_local_start_is_not_read_against_a_log_in_utc(tmp_path):
    with pytest.raises(InputError, match="time zone"):
        temperatures(
            video(tmp_path / "20190921_130000.mp4"),
            log(tmp_path / "log.csv", hourly(24, "2019-09-21 02:00Z")),
        )


@pytest.mark.parametrize("times", [hourly(5), 3600 * np.arange(5)])
def test_a_video_as_long_as_its_log_needs_no_start(tmp_path, times):
    assert temperatures(video(tmp_path / "barn.mp4"), log(tmp_path / "log.csv", times)) == [
        30,
        31,
        32,
        33,
        34,
    ]


def test_a_video_past_the_end_of_the_log_is_refused(tmp_path):
    with pytest.raises(InputError, match="does not cover"):
        temperatures(video(tmp_path / "20190921_130000.mp4"), log(tmp_path / "log.csv", hourly(5)))


def test_undated_videos_share_a_log_only_if_it_names_them(tmp_path):
    videos = [video(tmp_path / name, 2) for name in ("a.mp4", "b.mp4")]
    with pytest.raises(InputError, match="cannot be shared"):
        temperatures(videos, log(tmp_path / "log.csv", [0, 3600]))
    assert temperatures(videos, log(tmp_path / "log.csv", [0, 3600] * 2, file=[*"bbaa"])) == [32, 33, 30, 31]


def test_two_barns_in_one_log_are_never_mixed(tmp_path):
    sensors = log(tmp_path / "log.csv", [*hourly(2)] * 2, barn=["east", "east", "west", "west"])
    assert temperatures(video(tmp_path / "west_20190921_100000.mp4", 2), sensors) == [32, 33]
    with pytest.raises(InputError, match=r"no rows of its own .* names east, west"):
        temperatures(video(tmp_path / "20190921_100000.mp4", 2), sensors)


def test_dated_and_undated_videos_do_not_share_a_table(tmp_path):
    with pytest.raises(InputError, match=r"these have none: a\.mp4"):
        tobrep.measure("curing", [video(tmp_path / name) for name in ("a.mp4", "20190921_100000.mp4")])


def test_dated_frames_are_joined_and_thinned(tmp_path):
    for moment in hourly(5):
        write_photo(tmp_path / f"{moment:%Y-%m-%d %H.%M.%S}.jpg", leaf())
    assert temperatures(tmp_path, log(tmp_path / "log.csv", hourly(9)), every=7200) == [30, 32, 34]
    with pytest.raises(InputError, match="has no dates"):
        temperatures(tmp_path, log(tmp_path / "log.csv", 3600 * np.arange(5)))


def test_numbered_frames_are_timed_by_every_unless_one_is_missing(tmp_path):
    for number in (8, 9, 10):
        write_photo(tmp_path / f"frame{number}.jpg", leaf())
    sensors = log(tmp_path / "log.csv", [0, 60, 120])
    assert temperatures(tmp_path, sensors, every=60) == [30, 31, 32]
    with pytest.raises(InputError, match="has no time"):
        temperatures(tmp_path, sensors)
    (tmp_path / "frame9.jpg").unlink()
    with pytest.raises(InputError, match="not numbered one by one"):
        temperatures(tmp_path, sensors, every=60)


def test_overlays_keep_every_frame(tmp_path):
    (tmp_path / "in").mkdir()
    tobrep.measure("curing", video(tmp_path / "in/barn.mp4"), overlays=tmp_path / "out")
    assert len(list((tmp_path / "out").rglob("*.jpg"))) == 5


def test_measuring_loads_no_learning_library():
    code = "import sys, tobrep.curing.job.recordings; assert not {'sklearn', 'torch'} & {*sys.modules}"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

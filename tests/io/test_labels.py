from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tobrep.core.errors import InputError
from tobrep.io.columns import numbers
from tobrep.io.labels import join_labels, join_recordings
from tobrep.io.logs import join_by_time
from tobrep.io.tables import load_table


@pytest.fixture
def table(tmp_path):
    def table(text):
        (tmp_path / "log.csv").write_text(text.replace(" | ", "\n"), encoding="utf-8")
        return load_table(tmp_path / "log.csv")

    return table


def files(*names, **columns):
    return pd.DataFrame({"file": names, **columns})


@pytest.mark.parametrize(
    ("file", "entry"),
    [
        ("Leaf1.JPG", "leaf1.jpg"),
        ("leaf1.jpg", "leaf1"),
        ("leaf.1.jpg", "leaf.1"),
        ("leaf1.jpg", r"D:\photos\leaf1.jpg"),
        ("ripe/leaf1.jpg", "./photos/Ripe/leaf1.jpg"),
        ("ripe/leaf1.jpg", "leaf1.jpg"),
        ("x.bil.hdr", "x.raw"),
        ("007.png", "7"),
        ("mu\u0302r.jpg", "mûr.jpg"),
    ],
)
@pytest.mark.parametrize("column", ["file", "样品"])
def test_names_that_fit(table, file, entry, column):
    labels = table(f"y,{column} | 11,99 | 22,{entry}")
    assert join_labels(files(file, file), labels)["y"].tolist() == [22, 22]


def test_the_closest_name_wins(table):
    labels = table("file,Label | b/1.jpg,B | a/1.jpg,A | 2.png,png | 2.jpg,jpg | 2.jpg,jpg")
    joined = join_labels(files("a/1.jpg", "b/1.jpg", "2.jpg", "2.png", label="folder"), labels)
    assert joined.columns.tolist() == ["file", "Label"]
    assert joined["Label"].tolist() == ["A", "B", "jpg", "png"]


@pytest.mark.parametrize(
    ("names", "text", "cause"),
    [
        (["a.jpg"], "file,y | a.jpg,1 | a.jpg,2", "rows 2, 3 all fit a.jpg"),
        (["p/a.jpg", "q/a.jpg"], "file,y | a.jpg,1", "could be any of p/a.jpg, q/a.jpg"),
        (["p/a.jpg", "q/a.jpg"], "file,y | p/a.jpg,1", "no row for 1 of 2 files: q/a.jpg"),
        (["a.jpg", "a.png"], "file,y | a.jpg,1", "no row for 1 of 2 files: a.png"),
        (["leaf.top.jpg"], "file,y | leaf.side.jpg,1", "no row"),
        (["a.jpg"], "sample,y | b,1", "needs a column called 'file'"),
        (["a.jpg"], "file,area | a.jpg,1", "also measured: area"),
    ],
)
def test_refused_labels(table, names, text, cause):
    with pytest.raises(InputError, match=cause):
        join_labels(files(*names, area=1.0), table(text))


def test_a_bad_label_is_traced_to_its_row(table):
    joined = join_labels(files("b.jpg", "a.jpg"), table("file,y | a.jpg,1 | b.jpg,wet"))
    with pytest.raises(InputError, match=r"log\.csv, row 3 \(b\.jpg\), column 'y'"):
        numbers(joined, ["y"])


@pytest.mark.parametrize(
    "text",
    [
        "time,dry | 0,38 | 3600,40",
        "Time (min),Dry | 60,40 | 0,38",
        "time_h,dry | 0,38 | 1,40",
        "hours,dry | 0,38 | 1,40",
        "time,dry | h,degC | 0,38 | 1,40",
        "time,dry | 0 min,38 | 60 min,40",
        "时间/h,dry | 0,38 | 1,40",
        "time,dry | 0:00:00,38 | 1:00:00,40",
        "timestamp,dry | 2024-08-01 09:00,40 | 2024-08-01 08:00,38",
        "date,time,dry | 2024-08-01,23:30,38 | 2024-08-02,00:30,40",
        "time,dry | 0,37 | 0,39 | 1800,-- | 3600,40",
    ],
)
def test_readings_between_rows(table, text):
    assert join_by_time([900, 0, 3600], table(text), ["dry"])["dry"].tolist() == [38.5, 38, 40]


def test_dated_frames(table):
    log = table("time,dry,note | 2024-08-01 08:00,38,lit | 2024-08-01 09:00,40,")
    half_past = pd.Timestamp("2024-08-01 08:30")
    assert join_by_time([half_past], log).to_dict("list") == {"dry": [39]}
    assert join_by_time([900], log, start=half_past)["dry"].tolist() == [39.5]
    with pytest.raises(InputError, match="time zone"):
        join_by_time([half_past.tz_localize("UTC")], log)


@pytest.mark.parametrize(
    ("at", "cause"), [(-61, "run from 0 s to 9060 s"), (9200, "run from"), (5000, "gap between rows 4 and 5")]
)
def test_readings_are_not_invented(table, at, cause):
    log = table("time,dry | 0,38 | 60,38 | 120,38 | 9000,45 | 9060,45")
    assert join_by_time([120, 9000, 9100], log)["dry"].tolist() == [38, 45, 45]
    with pytest.raises(InputError, match=rf"log\.csv does not cover 1 of 2 times, such as {at} s.*{cause}"):
        join_by_time([30, at], log)


@given(st.permutations(range(12)), st.lists(st.floats(0, 110), min_size=1))
def test_a_straight_line_in_any_order(order, at):
    log = pd.DataFrame({"time": 10 * np.array(order), "dry": 30 + 5 * np.array(order)})
    assert_allclose(join_by_time(at, log)["dry"], 30 + np.array(at) / 2)


def test_stages_hold_until_the_next(table):
    stages = table("start_h,stage | 1.1,fixing | 0,yellowing")
    held = join_by_time([0, 3959, 3960, 10**6], stages, hold=True)
    assert held.to_dict("list") == {"stage": ["yellowing", "yellowing", "fixing", "fixing"]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("start,stage | 60,a", "first row, 2, starts later"),
        ("start,end,stage | 0,40,a | 60,,b", "no row runs"),
        ("start,end,stage | 0,70,a | 60,90,b", "rows 2, 3 overlap"),
        ("start,end,stage | 40,0,a", "ends before it starts"),
        ("start,stage | 0,a | 0,b", "rows 2 and 3 have the same time"),
        ("when,stage | 0,a", "needs a column called 'time'"),
    ],
)
def test_refused_stages(table, text, cause):
    with pytest.raises(InputError, match=cause):
        join_by_time([50], table(text), hold=True)


@pytest.mark.parametrize(
    "text",
    [
        "file,y | cure-1/a.jpg,1 | cure-2/a.jpg,2 | cure-1/b.jpg,3",
        "cure,file,y | Cure 01,a.jpg,1 | Cure 02,a.jpg,2 | Cure 01,b.jpg,3",
    ],
)
def test_a_file_never_takes_the_row_of_its_namesake_in_another_folder(table, text):
    assert join_labels(files("a.jpg", label="cure-2"), table(text))["y"].tolist() == [2]
    for name, folder in (("b.jpg", "cure-2"), ("a.jpg", "cure-3")):
        with pytest.raises(InputError, match=f"no row for 1 of 1 files: {folder}/{name}"):
            join_labels(files(name, label=folder), table(text))


def stages_for(path, first_day, labels):
    "The stages on days 1 and 7 of a recording."
    at = pd.Series(pd.Timestamp(f"2024-08-{first_day} 12:00") + pd.to_timedelta([0, 6], "D"))
    return join_recordings([(path, Path(path), at)], labels)["stage"].tolist()


SEASON = "A,cure-1,2024-08-01 08:00,soft | A,cure-1,2024-08-06 08:00,dry | A,cure-3,2024-08-20 08:00,soft"


@pytest.mark.parametrize(
    ("columns", "path"),
    [
        ("barn,cure", "cure-{}.mp4"),
        ("barn,cure", "barn A/2024_cure_0{}.mp4"),
        ("barn,cure", "cure-{}/1.jpg"),
        ("barn,note", "barn A/video.mp4"),
        ("site,note", "video.mp4"),
    ],
)
def test_a_cure_that_the_table_lacks_takes_no_other_cures_stage(table, columns, path):
    labels = table(f"{columns},start,stage | {SEASON}")
    assert stages_for(path.format(1), 1, labels) == ["soft", "dry"]
    with pytest.raises(InputError, match="no rows of its own"):
        stages_for(path.format(2), 9, labels)


def test_videos_of_one_name_are_told_apart_by_their_folders(table):
    labels = table("file,start,stage | east/a.mp4,2024-08-01 08:00,e | west/a.mp4,2024-08-01 12:00,w")
    assert stages_for("farm/west/a.mp4", 1, labels) == ["w", "w"]
    with pytest.raises(InputError, match="no rows of its own"):
        stages_for("north/a.mp4", 1, labels)


def test_one_folder_of_dated_frames_may_hold_a_whole_season(table):
    labels = table(f"barn,cure,start,stage | {SEASON}")
    path = Path("frames/20240801_120000.jpg")
    at = pd.Series(pd.to_datetime(["2024-08-01 12:00", "2024-08-07 12:00", "2024-08-21 12:00"]))
    assert join_recordings([("frames", path, at)], labels)["stage"].tolist() == ["soft", "dry", "soft"]
    at[1] = pd.Timestamp("2024-08-14 12:00")
    with pytest.raises(InputError, match="no rows of its own for frames at 2024-08-14"):
        join_recordings([("frames", path, at)], labels)


def stage_table(*days):
    stages = ["yellowing", "wilting", "fixing", "drying"]
    return "start,stage | " + " | ".join(
        f"2024-{day} 08:00,{stage}" for day, stage in zip(days, stages, strict=True)
    )


@pytest.mark.parametrize(
    ("days", "row"), [(["08-01", "07-03", "08-05", "08-07"], 3), (["08-01", "09-03", "08-05", "08-07"], 3)]
)
def test_a_stage_with_a_mistyped_month_is_refused_by_row(table, days, row):
    with pytest.raises(InputError, match=f"row {row}: .* is out of order"):
        stages_for("cure.mp4", "01", table(stage_table(*days)))


def test_a_stage_that_is_a_little_out_of_order_is_named(table):
    with pytest.warns(UserWarning, match="row 3 or 4 is out of order. Is it mistyped"):
        stages_for("cure.mp4", "01", table(stage_table("08-01", "08-06", "08-05", "08-07")))


def test_stages_listed_from_last_to_first_are_in_order(table):
    labels = table(stage_table("08-07", "08-05", "08-03", "08-01"))
    assert stages_for("cure.mp4", "01", labels) == ["drying", "yellowing"]


def test_a_stage_table_whose_title_names_a_barn_serves_that_barn_alone(table):
    labels = table("5号烤房烘烤记录, | " + stage_table("08-01", "08-03", "08-05", "08-07"))
    assert (
        stages_for("5号烤房.mp4", "01", labels)
        == stages_for("cure.mp4", "01", labels)
        == ["yellowing", "drying"]
    )
    with pytest.raises(InputError, match="It is about barn 5"):
        stages_for("3号烤房.mp4", "01", labels)

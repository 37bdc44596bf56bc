"""One table, log, cube or video in the other forms that people bring, each with its known answer."""

import io
import warnings
from itertools import product
from pathlib import Path

import av
import numpy as np
import pandas as pd
import pytest
from cube_files import LEAF, NM, disc, scene, write
from numpy.testing import assert_allclose

import tobrep
from tobrep.apply.entry_errors import check_entries, check_target
from tobrep.core.errors import InputError
from tobrep.curing.job.sensors import SensorLog
from tobrep.io.columns import table_of
from tobrep.io.labels import join_labels, join_recordings
from tobrep.io.logs import join_by_time, log_times, seconds, time_column
from tobrep.io.tables import GrowingLog, load_table
from tobrep.io.video import read_frames

pytestmark = pytest.mark.filterwarnings("ignore:.*Left out as")
HEADER = "id,temp,moisture\n"
FIRST, SECOND = "a,61,12.1\nb,62.5,12.5\nc,60,11.9\n", "d,63,12.9\ne,64,12.3\nf,60.5,11.7\n"
MOISTURE = [12.1, 12.5, 11.9, 12.9, 12.3, 11.7]
NIGHT = pd.date_range("2024-07-20 22:00", periods=60, freq="30min")


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "t.csv").write_text(text, "utf-8")
        return load_table(tmp_path / "t.csv")

    return read


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER}{FIRST}{SECOND}Mittelwert,61.83,12.23\n",
        f"{HEADER}{FIRST}{SECOND}總計,371,73.4\n",
        f"{HEADER}{FIRST}{SECOND}S.D.,1.57,0.43\n",
        f"{HEADER}{FIRST}{SECOND}Mean±SD,61.8±1.6,12.2±0.4\n",
        f"{HEADER}{FIRST}{SECOND}\n,61.83,12.23\n,1.57,0.43\n",
        f"{HEADER}{FIRST}{SECOND}记录人：张三,审核：李四,日期：2024-07-01\n",
        f"{HEADER}{FIRST}Average,61.17,12.17\n{SECOND}Average,62.5,12.3\n",
        f"{HEADER}{FIRST}Yunyan Total,183.5,36.5\n{SECOND}Hongda Total,187.5,36.9\nGrand Total,371,73.4\n",
        f"{HEADER}{FIRST},183.5,36.5\n{SECOND},187.5,36.9\n",
        f"{HEADER},°C,%\n{FIRST}{HEADER},°C,%\n{SECOND}",
        f"Line,3,\nOperator,Li,\nDate,2024-07-01,\n\n{HEADER}{FIRST}{SECOND}",
    ],
    ids=range(11),
)
def test_only_the_samples_are_read(read, text):
    assert read(text)["moisture"].tolist() == MOISTURE


def lots(labels):
    rows = (FIRST + SECOND).splitlines()
    return "".join(f"{label}{row[1:]}\n" for label, row in zip(labels.split(), rows, strict=True))


def test_min_is_a_name_unless_its_row_holds_the_minimum(read):
    assert read(HEADER + lots("op1 op2 Min op3 Min op1"))["moisture"].tolist() == MOISTURE
    rows = lots("L1 L2 L3 L4 L5 L6").replace("L4", "Min,60,11.9\nL4") + "Min,60.5,11.7\n"
    assert read(HEADER + rows)["moisture"].tolist() == MOISTURE
    assert read(f"{HEADER}{FIRST}{SECOND}Highest,64,12.9\n")["moisture"].tolist() == MOISTURE


@pytest.mark.parametrize("labels", ["L1 L2 L3 L4 L5 L6", "1 2 3 4 5 6"])
@pytest.mark.parametrize("word", ["CK", "Sollwert"])
def test_a_word_among_numbered_samples_is_named(read, labels, word):
    for row, text in [(8, f"{lots(labels)}{word},5,3\n"), (2, f"{word},5,3\n{lots(labels)}")]:
        with pytest.warns(UserWarning, match=rf"unlike the others: row {row} \({word}\)"):
            assert len(read(HEADER + text)) == 7


@pytest.mark.parametrize("labels", ["L1 L2 L3 L4 L5 L6", "1 2 3 4 5 6", "YN GZ HN FJ SC CP"])
@pytest.mark.parametrize("word", ["Cpk", "Ppk", "合格率(%)", "Pass rate"])
def test_an_index_of_quality_is_no_sample(read, labels, word):
    with pytest.warns(UserWarning, match="Left out as summaries or notes: row 8"):
        assert read(f"{HEADER}{lots(labels)}{word},1.4,1.1\n")["moisture"].tolist() == MOISTURE


def test_among_named_samples_only_the_numbers_show_a_summary(read):
    rows = HEADER + lots("YN GZ HN FJ SC CP")
    assert read(f"{rows}Cp,1.6,1.2\nCpk,1.4,1.1\n")["moisture"].tolist() == MOISTURE
    with pytest.warns(UserWarning, match=r"unlike the others: row 8 \(Streuung\)"):
        assert len(read(f"{rows}Streuung,3,1\n")) == 7


def test_row_numbers_without_a_name(read):
    assert read(",moisture\n0,12.1\n1,12.5\n")["moisture"].tolist() == MOISTURE[:2]
    assert read(",a,b,c,d\n1,5.1,7.2,10.3,12.4\n2,5,7,10,12\n")["d"].tolist() == [12.4, 12]


def test_rows_that_stop_short_of_the_header(read):
    table = read("x,y,event\n" + "1.5,2\n" * 400 + "Bad,3\n")
    assert (table.unread("x").sum(), table["event"].count()) == (1, 0)


def test_a_centre_point_is_a_sample(read):
    assert len(read("run,speed,gap\nR1,40,2\nR2,60,2\nR3,40,4\nR4,60,4\ncentre,50,3\n")) == 5


def test_no_sample_of_a_random_table_is_taken_for_a_summary(read):
    rng = np.random.default_rng(0)
    for spread in (0.003, 0.5, 20) * 10:
        rows = pd.DataFrame(rng.normal(12, spread, (8, 3)).round(4), list("abcdefgh"), list("xyz"))
        assert len(read(rows.to_csv(index_label="id"))) == 8


def day_number(moment):
    return (moment - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)


def log(header, cell, moments=NIGHT):
    form = cell if callable(cell) else lambda moment: moment.strftime(cell)
    return f"{header},temp\n" + "".join(f"{form(moment)},{k}.5\n" for k, moment in enumerate(moments))


@pytest.mark.parametrize(
    ("header", "cell"),
    [
        *[("time", form) for form in ("%Y%m%d_%H%M%S", "%Y-%m-%d_%H-%M-%S", "%d.%m.%Y %H.%M.%S")],
        *[("time", form) for form in ("%H:%M %d/%m/%Y", "%d/%m/%Y - %H:%M", "%Y:%m:%d %H:%M:%S")],
        *[("time", form) for form in ("%y%m%d%H%M", "%y%m%d%H%M%S", "%d%m%y%H%M")],
        *[("date,time", form) for form in ("%Y-%m-%d,%H%M", "%Y%m%d,%H%M%S", "%Y-%m-%d,%H.%M")],
        ("time", "%d.%m.%Y %H.%M"),
        ("year,month,day,hour,minute", "%Y,%m,%d,%H,%M"),
        ("年,月,日,时间", "%y,%m,%d,%H:%M"),
        ("Year,Month,Day,Time", "%Y,%m,%d,%H%M"),
        ("date,hour,minute", "%Y-%m-%d,%H,%M"),
        ("时间", lambda moment: f"{day_number(moment):.8f}"),
        ("date,time", lambda moment: f"{int(day_number(moment))},{moment:%H:%M}"),
    ],
)
def test_a_moment_in_other_spellings(read, header, cell):
    assert log_times(read(log(header, cell))).tolist() == NIGHT.tolist()


@pytest.mark.parametrize("form", ["%H%M", "%H.%M", "%H%M%S"])
@pytest.mark.parametrize("start", ["0:00", "14:05", "22:40"])
def test_clock_times_typed_as_numbers_with_no_date(read, form, start):
    moments = pd.date_range(f"2024-07-20 {start}", periods=30, freq="5min")
    expected = (moments - pd.Timestamp("2024-07-20")).total_seconds().tolist()
    for spell in (form, lambda moment: f"{float(moment.strftime(form)):g}"):  # Excel drops the zeros
        assert seconds(read(log("time", spell, moments)), "time").tolist() == expected


@pytest.mark.parametrize("step", [0.1, 0.25, 0.5, 1, 10, 50, 100, 200, 600, 3600])
def test_elapsed_seconds_are_no_clock_times(step):
    frames = pd.DataFrame(
        {"file": np.repeat(["a.mp4", "b.mp4"], 24), "time": np.tile(step * np.arange(24), 2)}
    )
    assert_allclose(seconds(frames, "time"), frames["time"])
    for first, count in product([0, 1], [3, 8, 12, 24]):
        elapsed = (step * np.arange(first, first + count)).round(2)
        assert_allclose(seconds(pd.DataFrame({"time": elapsed}), "time"), elapsed)


@pytest.mark.parametrize(
    ("header", "cell"),
    [
        *[("time", form) for form in ("%m-%d %H:%M", "%d.%m. %H:%M", "%b %d %H:%M:%S", "%m月%d日 %H:%M")],
        *[("date,time", form) for form in ("%m/%d,%H:%M", "%d-%b,%H:%M")],
        ("month,day,hour,minute", "%m,%d,%H,%M"),
    ],
)
@pytest.mark.parametrize("start", ["2023-07-03 22:00", "2024-02-28 22:00", "2025-12-31 22:00"])
def test_a_log_without_years_takes_the_year_of_the_frames(read, header, cell, start):
    moments = pd.date_range(start, periods=60, freq="30min")
    table = read(log(header, cell, moments))
    assert set(np.diff(seconds(table, time_column(table)))) == {1800}
    for rows in ([1, 58], [58]):
        assert join_by_time(moments[rows], table)["temp"].tolist() == [row + 0.5 for row in rows]


def test_a_lot_is_no_date_without_a_year(read):
    assert log_times(read("lot,time\n1-1,8:00\n1-2,9:00\n")).tolist() == [8 * 3600, 9 * 3600]


def test_hours_beside_a_date(read):
    assert log_times(read(log("日期,时间", "%Y-%m-%d,%H", NIGHT[::2]))).tolist() == NIGHT[::2].tolist()
    runs = "date,time\n" + "".join(f"2024-07-0{day},{at}\n" for day in (1, 2) for at in (0, 10, 20))
    with pytest.raises(InputError, match="start again with each day"):
        log_times(read(runs))


@pytest.mark.parametrize("separator", ", \t;")
def test_row_names_from_r(tmp_path, separator):
    rows = "".join(f'"{line[0]}"{line[1:]}\n' for line in (FIRST + SECOND).splitlines())
    (tmp_path / "t.txt").write_text(f'"temp","moisture"\n{rows}'.replace(",", separator))
    table = load_table(tmp_path / "t.txt")
    assert (table["moisture"].tolist(), table["index"].tolist()) == (MOISTURE, list("abcdef"))


def test_decimal_commas_are_no_row_names(read):
    with pytest.raises(InputError, match="more cells"):
        read('"lot","moisture"\n"1",12,1\n"2",12,4\n')


def test_a_growing_log_keeps_to_day_numbers():
    start = log("time", lambda moment: f"{day_number(moment):.8f}", NIGHT[:4]).encode()
    assert log_times(GrowingLog(Path("t.csv"), start).read(b"45494,7\n", 6)).tolist() == [NIGHT[4]]


def test_a_growing_log_keeps_to_clock_times_in_digits():
    start = log("date,time", "%Y-%m-%d,%H%M", NIGHT[:4]).encode()
    assert log_times(GrowingLog(Path("t.csv"), start).read(b"2024-07-21,0,7\n", 6)).tolist() == [NIGHT[4]]


def test_plain_numbers_as_times(read):
    assert seconds(read("time,x\n45000.25,1\n45000.5,2\n"), "time").tolist() == [45000.25, 45000.5]
    assert np.diff(seconds(read("time,x\n1721512800000,1\n1721512860000,2\n"), "time")) == [60]
    cures = "cure,date,time_h\nA,2024-07-01,0\nA,2024-07-01,9\nB,2024-07-02,0\nB,2024-07-02,9\n"
    assert log_times(read(cures)).tolist() == [0, 32_400] * 2


@pytest.mark.parametrize(
    ("header", "cell", "cause"),
    [
        ("date,time", lambda t: f"{t:%F},{t.hour + t.minute / 60}", "start again with each day"),
        ("day,hour", "%d,%H", "start again with each day"),
        ("date,time,half", "%Y-%m-%d,%I:%M,%p", "from 12 back to 1"),
        ("time (wk)", "%d", "unit of 'time .wk.' is not known"),
    ],
)
def test_a_time_with_several_readings_is_refused(read, header, cell, cause):
    with pytest.raises(InputError, match=cause):
        log_times(read(log(header, cell)))


def test_a_log_of_one_day_needs_no_order_until_it_is_joined(tmp_path):
    drum = np.random.default_rng(0).normal(60, 2, 80)
    moments = pd.date_range("2024-04-03 08:00", periods=80, freq="5min")
    clear = pd.DataFrame({"time": moments, "drum": drum, "moisture": drum / 5 + np.sin(np.arange(80)) / 9})
    unclear = clear.assign(time=moments.strftime("%d/%m/%Y %H:%M"))
    model = tobrep.fit("redrying", unclear, "moisture", time="time", model="ridge", jobs=1)
    with warnings.catch_warnings(action="ignore"):
        answers = [tobrep.predict(model, rows)["prediction"] for rows in (clear, unclear)]
    assert answers[0].count() > 0
    assert_allclose(*answers)
    with pytest.raises(InputError, match="day or the month first"):
        tobrep.fit("redrying", unclear, "moisture", time="time", labels=clear[["time", "moisture"]])


def stages_of(name, labels, at=NIGHT[[28, 59]]):
    return join_recordings([(name, Path(name), pd.Series(at))], labels)["stage"].tolist()


@pytest.mark.parametrize("column", ["炉号", "Barn #", "Estufa", "curing_barn", "Device (+"])
def test_a_barn_is_known_by_its_cells(read, column):
    first = f"{column},start,stage\nbarn1,2024-07-21 06:00,a\nbarn1,2024-07-22 02:00,b\n"
    assert stages_of("barn2.mp4", read(f"{first}barn2,2024-07-21 00:00,c\n")) == ["c", "c"]
    with pytest.raises(InputError, match="no rows of its own"):
        stages_of("barn2.mp4", read(first))


def test_a_barn_number_before_its_chinese_word(read):
    barns = read("barn,start,stage\n1,2024-07-21 00:00,a\n3,2024-07-21 00:00,c\n")
    for name in ("东3号烤房.mp4", "3号烤房.mp4", "1_东3#烤房.mp4", "3号烤房1号相机.mp4"):
        assert stages_of(name, barns) == ["c", "c"]
    with pytest.raises(InputError, match="no rows of its own"):
        stages_of("东13号烤房.mp4", barns)


def test_a_further_number_in_a_name_is_named_or_refused(read):
    cures = "cure,start,stage\ncure1,2024-07-21 00:00,a\n"
    with pytest.warns(UserWarning, match="cure1-2.mp4 is taken for a part of cure 'cure1'"):
        assert stages_of("cure1-2.mp4", read(cures)) == ["a", "a"]
    both = read(f"{cures}cure1-3,2024-07-21 00:00,b\n")
    with pytest.raises(InputError, match="names cure1, cure1-3"):
        stages_of("cure1-2.mp4", both)
    with pytest.raises(InputError, match="names cure1, cure1-3"):
        stages_of("cure1-2/video.mp4", both)
    with warnings.catch_warnings(action="error"):
        assert stages_of("cure1-3.mp4", both) == ["b", "b"]
        assert stages_of("cure1_20240721_000000.mp4", both) == ["a", "a"]


def test_a_file_name_is_no_decimal_number(read):
    files = pd.DataFrame({"file": ["1.1.jpg", "1.10.jpg"]})
    assert join_labels(files, read("file,y\n1.10,6\n1.1,5\n"))["y"].tolist() == [5, 6]
    with pytest.raises(InputError, match=r"no row for 1 of 2 files: 1\.1\.jpg"):
        join_labels(files, read("file,y\n1.10,6\n1.2,5\n"))
    with pytest.warns(UserWarning, match="1.10 cannot be told from 1.1"):
        join_labels(files[:1], read("leaf,y\n1.10,6\n1.2,5\n"))


def test_stage_tables(read):
    pairs = "stage,start time,start date,end time,end date\na,8:00,2024-07-21,8:00,2024-07-22\n"
    assert stages_of("c.mp4", read(pairs)) == ["a", "a"]
    with pytest.raises(InputError, match="does not cover 1 of 2"):
        stages_of("c.mp4", read("stage,开始时间,截止时间\na,2024-07-21 00:00,2024-07-21 20:00\n"))
    with pytest.raises(InputError, match="Add the unit"):
        stages_of("c.mp4", read("stage,start\na,0\nb,24\n"), [0, 108_000])
    assert stages_of("c.mp4", read("stage,start (s)\na,0\nb,24\n"), [0, 108_000]) == ["a", "b"]


def test_file_names(read):
    padded = pd.DataFrame({"file": ["leaf01.jpg", "IMG_2.jpg"]})
    assert join_labels(padded, read("file,y\nIMG_2.HEIC,6\nleaf1,5\n"))["y"].tolist() == [5, 6]
    by_accident = ["sample,y\na,1\nb,2\n", "y,x\n1,6\n2,7\n", "no,sample,y\n1,2,6\n2,3,7\n"]
    for text in [*by_accident, "序号,photo,y\n1,a.jpg,6\n2,b.jpg,7\n"]:
        with pytest.raises(InputError, match="needs a column called 'file'"):
            join_labels(pd.DataFrame({"file": ["1.jpg", "2.jpg"]}), read(text))


def readings(folder, header, cells):
    (folder / "log.csv").write_text(f"time,{header}\n0,{cells}\n60,{cells}\n", "utf-8")
    return SensorLog(folder / "log.csv").readings[["temperature", "humidity"]].iloc[0].tolist()


@pytest.mark.parametrize("name", ["TempF_avg", "Temp degF avg", "Fahrenheit temperature"])
def test_fahrenheit_within_a_name(tmp_path, name):
    assert readings(tmp_path, f"{name},RH", "68,80") == pytest.approx([20, 80])


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("temp,humidity deficit", "38,5"),
        ("干球,干湿球差(℃)", "38,20"),
        ("温度差,湿度(%)", "2,80"),
        ("temp,rh", "77,80"),
    ],
)
def test_another_quantity_or_an_unlikely_celsius_is_asked_for(tmp_path, header, cells):
    with pytest.raises(InputError, match="--temperature-"):
        readings(tmp_path, header, cells)


def test_several_errors_in_a_short_table_are_named():
    values = np.array([121, 125, 119, *MOISTURE, 12.2, 12.6, 12.0])
    with pytest.warns(UserWarning, match="121 is far from.*Also row 1, 2"):
        check_entries(table_of(pd.DataFrame({"y": values})), "y", values)


@pytest.mark.parametrize("factor", [0, -1])
@pytest.mark.parametrize("count", [18, 40])
def test_many_zeros_or_minus_signs_in_a_target_are_named(factor, count):
    values = np.random.default_rng(0).normal(12, 1, 60)
    table = table_of(pd.DataFrame({"y": values}))
    with warnings.catch_warnings(action="error"):
        check_target(table, "y", values - 12)
    values[:count] *= factor
    with pytest.warns(UserWarning, match=f"{count} of 60 values are zero or negative"):
        check_target(table, "y", values)


def counts(reflectance):
    return np.round(100 + 3000 * reflectance).astype("u2")


TILE = np.random.default_rng(0).normal(1, 0.003, (5, 20, len(NM)))


def test_specim_scans_take_the_class_of_the_folder_above_their_own(tmp_path):
    for scan in ("dry/s1", "dry/s2", "wet/s3"):
        for prefix, values in {"": scene(noise=0.002), "WHITEREF_": TILE, "DARKREF_": 0 * TILE}.items():
            write(tmp_path / scan / "capture" / f"{prefix}{scan[-2:]}.hdr", counts(values))
    assert tobrep.measure("hyperspectral", tmp_path, jobs=1)["label"].tolist() == ["dry", "dry", "wet"]
    assert "label" not in tobrep.measure("hyperspectral", tmp_path / "dry", jobs=1)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("exposure_ms", "{}"),
        ("exposure time [ms]", "{}"),
        ("exposure", "{}000 us"),
        ("description", "{{\nFrameperiod = 1\nIntegration time = {}000\n}}"),
    ],
)
def test_an_exposure_under_other_names(tmp_path, field, value):
    white = write(tmp_path / "w.hdr", counts(TILE), **{field: value.format(20)})
    dark = write(tmp_path / "d.hdr", counts(0 * TILE))
    cube = write(tmp_path / "x.hdr", counts(scene(noise=0.002) / 2), **{field: value.format(10)})
    assert_allclose(
        tobrep.measure("hyperspectral", cube, white=white, dark=dark).iloc[0, 1:].tolist(), LEAF, 0.01
    )


@pytest.mark.parametrize("columns", [8, 40])
def test_wood_beside_or_under_a_leaf_fails_the_cube(tmp_path, columns):
    wood = 0.7 - 0.25 * np.exp(-(((NM - 1480) / 90) ** 2))
    stage = np.where(np.arange(40)[:, None] < columns, wood, 0.04)
    cube = write(tmp_path / "x.hdr", scene(stage=stage, mask=disc(40, 8), noise=0.002))
    with pytest.raises(InputError, match="wood, cardboard"):
        tobrep.measure("hyperspectral", cube)


@pytest.mark.parametrize(("kind", "suffix"), [("matroska", ".mkv"), ("mp4", ".mp4"), ("avi", ".avi")])
def test_files_copied_end_to_end_lose_no_clip_in_silence(tmp_path, kind, suffix):
    with av.open(clip := io.BytesIO(), "w", kind) as video:
        stream = video.add_stream("mpeg4", 1, width=32, height=32)
        for level in range(10):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((32, 32, 3), level, "u1"), "rgb24")))
        video.mux(stream.encode())
    (path := tmp_path / f"joined{suffix}").write_bytes(3 * clip.getvalue())
    try:
        with warnings.catch_warnings(action="ignore"):
            times = [time for time, _ in read_frames(path)]
    except InputError as error:
        assert "several files copied into one" in str(error)
    else:
        assert times == list(range(30))

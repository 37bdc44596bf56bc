"""Tables as loggers, historians and laboratories write them."""

import io
import random
import warnings
import zipfile
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tobrep.core.errors import InputError
from tobrep.io.columns import categories, find_column, numbers, numeric_columns, seconds, times
from tobrep.io.formats import text_encoding
from tobrep.io.tables import GrowingLog, load_table
from tobrep.io.writing import text_rows, write_table

pytestmark = pytest.mark.filterwarnings("ignore:.*(Left out as|It was read as|row per tag)")
NIGHT = pd.date_range("2024-03-04 22:00", periods=8, freq="30min")


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", name="log.csv"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return load_table(tmp_path / name)

    return read


def lines(*rows):
    return "\n".join(rows) + "\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
@pytest.mark.parametrize("labels", [["云烟87", "K326"], ["青", "黄"], ["优", "良", "差"]])
def test_a_few_chinese_labels_among_many_digits(read, encoding, labels):
    with warnings.catch_warnings(record=True, action="always") as said:
        table = read(
            lines("file,label", *(f"{k}.jpg,{labels[k % len(labels)]}" for k in range(129))), encoding
        )
    assert set(table["label"]) == set(labels)
    assert ["read as gb18030" in str(note.message) for note in said] == [True] * (encoding == "gb18030")


def test_a_named_encoding_wins_over_all_but_a_mark(read):
    text = "Température (°F),x\n98.6,1\n"
    with text_encoding("windows-1252"), warnings.catch_warnings(action="error"):
        for encoding in ("cp1252", "utf-8-sig", "utf-16"):
            assert read(text, encoding).unit("Température (°F)") == "°F"
    with pytest.raises(InputError, match="Unknown encoding 'ansi2'"), text_encoding("ansi2"):
        pass


@pytest.mark.parametrize(
    "header", ["Date Time, GMT+08:00", "Date Time - GMT +08:00", "Date-Time (UTC+8)", "Date Time GMT+0800"]
)
@pytest.mark.parametrize(
    "form",
    ["%m/%d/%y %I:%M:%S %p", "%y.%m.%d %H:%M:%S", "%d/%m/%Y %H:%M", "%m/%d/%y %p%I时%M分%S秒", "%F %T"],
)
def test_a_hobo_export(read, header, form):
    stamps = [t.strftime(form) for t in NIGHT]
    stamps = [s.replace("AM", "上午").replace("PM", "下午") if "时" in s else s for s in stamps]
    names = f'"#","{header}","Temp, °F (LGR S/N: 1, SEN S/N: 1)","RH, (%)",Coupler,Host,Stop,EOF,Battery'
    rows = [f"{k},{stamp},98.600,85.100,,,,," for k, stamp in enumerate(stamps[:-1], 1)]
    table = read(lines('"Plot Title: barn 3"', names, *rows, f"8,{stamps[-1]},,,Logged,,,Logged,"))
    assert times(table, "date time").tolist() == NIGHT.tz_localize("Asia/Shanghai").tolist()
    assert [table.unit(find_column(table, name)) for name in ("temp", "rh")] == ["°F", "%"]
    assert_array_equal(numbers(table, ["temp"], allow_missing=True)[:, 0], [98.6] * 7 + [np.nan])


@pytest.mark.parametrize("name", ["date", "生产日期", "Day", "x"])
@pytest.mark.parametrize(
    "dates",
    [
        NIGHT.strftime("%Y/%m/%d"),
        NIGHT.strftime("%Y%m%d"),
        NIGHT.strftime("%m.%d.%y"),
        NIGHT.strftime("%Y-%m-%d 00:00:00"),
        ["2024-03-04", "", "", "", "2024-03-05", "", "", ""],
        ["2024-03-04"] + [""] * 7,
        ["2024-03-04"] * 8,
    ],
    ids=["slashes", "digits", "short", "midnights", "first rows", "first row", "night shift"],
)
def test_dates_beside_clock_times(read, name, dates):
    table = read(lines(f"{name},y,clock", *(f"{d},1.5,{t:%H:%M}" for d, t in zip(dates, NIGHT, strict=True))))
    assert times(table, "clock").tolist() == times(table, name).tolist() == NIGHT.tolist()
    assert numeric_columns(table) == ["y"]


def test_which_date_a_clock_time_belongs_to(read):
    table = read(
        "start day,start,end day,end,duration,shift\n2024-03-04,23:00,2024-03-05,24:00,25:00,8:00-12:00\n"
    )
    assert times(table, "start").tolist() == [datetime(2024, 3, 4, 23)]
    assert times(table, "end").tolist() == [datetime(2024, 3, 6)]
    assert (seconds(table, "duration"), table.kind("shift")) == ([25 * 3600], "text")


def test_two_barns_on_one_day_stay_on_that_day(read):
    rows = [f"{barn},2024-03-04,{hour}:00" for barn in "AB" for hour in range(24)]
    assert set(times(read(lines("barn,date,time", *rows)), "time").dt.day) == {4}


@pytest.mark.parametrize(
    "cells",
    [
        ["23:00", "24:00", "1:00"],
        ["23:00", "24:00", "25:00"],
        ["11:00 p.m.", "12:00 a.m.", "1:00 a.m."],
        ["2024-02-29 23:00", "2024-02-29 24:00", "2024-03-01 01:00"],
        ["2024-02-29T23:00:00+08:00", "2024-02-29T24:00:00+08:00", "2024-03-01T01:00:00+08:00"],
        ["2024/2/29 星期四 下午 11:00", "2024/3/1 星期五 上午 12:00", "2024/3/1 周五 1:00"],
        ["2024-02-29 23:00 CST", "2024-03-01 00:00 CST", "2024-03-01 01:00 CST"],
        ["Thu Feb 29 23:00:00 2024", "Fri Mar 1 00:00:00 2024", "Fri Mar 1 01:00:00 2024"],
    ],
)
@pytest.mark.parametrize("direction", [1, -1])
def test_midnight(read, cells, direction):
    table = read(lines("time,x", *(f"{cell},1" for cell in cells[::direction])))
    assert np.diff(seconds(table, "time")).tolist() == [3600 * direction] * 2


def test_a_header_settles_the_order_of_a_date(read):
    assert times(read("date (mm/dd/yy),x\n01/02/24,1\n"), "date").tolist() == [datetime(2024, 1, 2)]
    assert times(read("date,x\ndd/mm/yyyy,%\n01/02/2024,1\n"), "date").tolist() == [datetime(2024, 2, 1)]
    with pytest.raises(InputError, match=r"column 'day'.*day or the month first"):
        times(read("day,time\n01/02/2024,8:00\n01/02/2024,9:00\n"), "time")


@pytest.mark.parametrize("separator", ",;\t")
def test_padded_signs(read, separator):
    cells = ["+ 12.5", "-  0.5", "+0012.0", "-003", "012.5"]
    table = read(lines(f"a{separator}b", *(f"{cell}{separator}{cell}" for cell in cells)))
    assert table["a"].tolist() == table["b"].tolist() == [12.5, -0.5, 12, -3, 12.5]


def test_three_decimals_after_a_comma(read):
    rows = [f"{t:%d.%m.%Y %H:%M};38,250;100,000" for t in NIGHT]
    assert numbers(read(lines("time;a;b", *rows)), ["a", "b"])[0].tolist() == [38.25, 100]
    with pytest.raises(InputError, match=r"could be 1200 or 1\.2"):
        numbers(read("lot;feed\nA;1,200\nB;980\nC;1,100\n"), ["feed"])


HEADERS = {
    "groups": ["时间,入口参数,,出口参数,", ",入口水分,入口温度,出口水分,出口温度"],
    "groups of equal names": ["时间,入口,,出口,", ",水分,温度,水分,温度", ",%,℃,%,℃"],
    "repeated groups": ["时间,入口,入口,出口,出口", "时间,水分,温度,水分,温度"],
    "three rows": ["生产记录,,,,", "时间,一号线,,,", ",入口,,出口,", ",水分,温度,水分,温度"],
    "tags above": ["时间,MT101,TT101,MT102,TT102", ",入口水分,入口温度,出口水分,出口温度"],
    "tags below": ["时间,入口水分,入口温度,出口水分,出口温度", "Time,MT101,TT101,MT102,TT102"],
    "remarks": ["时间,入口水分,入口温度,出口水分,出口温度", ",湿基,实测,湿基,实测"],
    "tolerances": ["时间,入口水分,入口温度,出口水分,出口温度", "标准,17±1,60±2,11±0.5,50±2"],
    "ranges": ["时间,入口水分,入口温度,出口水分,出口温度", "单位,%,℃,%,℃", ",16～18,≥58,10.5-11.5,≤52"],
    "limits": ["时间,入口水分,入口温度,出口水分,出口温度", "上限,18,62,11.5,52", "LSL,16,58,10.5,48"],
    "Campbell": [
        "TOA5,barn,CR1000,1234,Std.32,CPU:barn.CR1,5678,Table1",
        "时间,入口水分,入口温度,出口水分,出口温度",
        "TS,%,Deg C,%,Deg C",
        ",Smp,Avg,Smp,Avg",
    ],
}


@pytest.mark.parametrize("form", HEADERS)
def test_several_header_rows(read, form):
    table = read(lines(*HEADERS[form], *(f"{t},17.1,60.2,11.3,50.4" for t in NIGHT)))
    assert times(table, "时间").tolist() == NIGHT.tolist()
    found = numbers(table, ["入口水分", "入口温度", "出口水分", "出口温度"])
    assert (found.tolist(), len(table.columns)) == ([[17.1, 60.2, 11.3, 50.4]] * 8, 5)


def test_a_first_sample_that_failed_is_no_header(read):
    assert read("lot,a,b\nL1,Bad,I/O Timeout\nL2,1,2\nL3,3,4\n").unread("a").tolist() == [True, False, False]


def test_words_among_numbers_are_remembered(read):
    cells = ["Bad"] * 400 + [f"{12 + k / 100}" for k in range(100)]
    table = read(lines("n,x,lab", *(f"{k},{x},{12.5 if k == 450 else ''}" for k, x in enumerate(cells))))
    assert numeric_columns(table) == ["n", "x", "lab"]
    assert (table.unread("x").sum(), table.unread("lab").sum(), table.floats("x")[400]) == (400, 0, 12)


LOTS = pd.DataFrame({"a": [17.2, 16.8, 17.5, 16.9, 17.1], "b": [61, 59, 64, 60, 58]})
NUMBERED, NAMED = ["L1", "L2", "L3", "L4", "L5"], ["YN", "GZ", "HN", "FJ", "SC"]


@pytest.mark.parametrize("labels", [NUMBERED, NAMED])
@pytest.mark.parametrize(
    "footer",
    [
        {"平均值": LOTS.mean(), "标准偏差": LOTS.std(), "CV%": 100 * LOTS.std() / LOTS.mean()},
        {"Average": LOTS.mean(), "SD": LOTS.std(ddof=0), "n": LOTS.count()},
        {"Max": LOTS.max(), "Min": LOTS.min(), "Range": LOTS.max() - LOTS.min()},
        {"Std. Dev.": LOTS.std(), "RSD (%)": 100 * LOTS.std() / LOTS.mean()},
        {"本班 合计：": LOTS.sum()},
        {"Total": LOTS.sum() + 30},
        {"Average of 5": LOTS.mean()},
        {"": LOTS.mean()},
    ],
    ids=lambda footer: ascii(next(iter(footer))),
)
def test_summary_rows_are_left_out_and_named(read, labels, footer):
    rows = pd.concat([LOTS.set_axis(labels), pd.DataFrame(footer).T.round(2)])
    with pytest.warns(UserWarning, match=r"log\.csv: Left out as summaries or notes: row 7 "):
        assert read(rows.to_csv(index_label="lot"))["lot"].tolist() == labels


def test_an_exact_mean_is_a_summary_in_any_language_and_a_control_is_none(read):
    rows = LOTS.set_axis(NUMBERED).to_csv(index_label="lot")
    assert len(read(f"{rows}Mittelwert,17.1,60.4\ns,0.27,2.3\n")) == 5
    assert len(read(f"{rows}CK,17.1,60\n平均,17.1,60.3\n")) == 6


def test_summaries_of_each_shift(read):
    table = read(
        "day,lot,a\nMon,L1,1\nMon,L2,3\nMon,Average,2\nTue,L3,5\nTue,L4,7\nTue,Average,6\n合计,,16\n"
    )
    assert table["a"].tolist() == [1, 3, 5, 7]


@pytest.mark.parametrize("label", ["SD", "SE", "CV", "N", "Max", "average", "Total sugar", ""])
def test_a_sample_with_the_name_of_a_statistic_is_kept(read, label):
    rows = LOTS.set_axis(NAMED).to_csv(index_label="origin")
    assert len(read(f"{rows}{label},16.7,57\n")) == 6


def wincc(stamp=lambda moment, tag: moment):
    rows = [
        f'"{tag}";"{stamp(t, tag):%d/%m/%Y %H:%M:%S}";{k + offset},5;{int((k, tag) != (2, "feed"))};45355,7'
        for k, t in enumerate(NIGHT)
        for tag, offset in [("drum", 60), ("feed", 900)]
    ]
    events = ['"$RT_OFF$";"05/03/2024 01:31:00";0;2;45356063194,4', '"$RT_COUNT$";17;;;']
    return lines('"VarName";"TimeString";"VarValue";"Validity";"Time_ms"', *rows, *events)


@pytest.mark.parametrize("late", [0, 1])
def test_a_row_per_tag(read, late):
    with pytest.warns(UserWarning, match=r"8 rows with TimeString, drum, feed.*empty: row 7.*no tag: 2"):
        table = read(wincc(lambda moment, tag: moment + timedelta(seconds=late * (tag == "feed"))))
    assert list(table.columns) == ["TimeString", "drum", "feed"]
    assert times(table, "TimeString").tolist() == NIGHT.tolist()
    assert table["drum"].tolist() == [60.5 + k for k in range(8)]
    assert_array_equal(table["feed"][:4], [900.5, 901.5, np.nan, 903.5])


def test_tags_one_after_another_and_at_other_rates(read):
    rows = [
        f"A,{tag},{t},{k},{unit},Good"
        for tag, unit, step in [("dry", "degF", 1), ("rh", "%", 2)]
        for k, t in enumerate(NIGHT[::step])
    ]
    table = read(lines("barn,Tag Name,Timestamp,Value,Unit,Quality", *rows, f"B,dry,{NIGHT[0]},7,degF,Good"))
    assert (table.unit("dry"), table["barn"].tolist()) == ("°F", ["A"] * 8 + ["B"])
    assert_array_equal(table["rh"][:3], [0, np.nan, 1])


def test_names_and_values_without_times_are_no_tags(read):
    assert list(read("name,value\na,1\nb,2\na,3\nb,4\n").columns) == ["name", "value"]


def saved(rows, formats):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for letter, code in formats.items():
        for cell in book.active[letter][1:]:
            cell.number_format = code
    book.save(file)
    return file


@pytest.mark.parametrize("dated", [False, True])
def test_a_workbook_with_times_filled_down_past_midnight(tmp_path, dated):
    rows = [["time", "day"], *([(22 + k / 2) / 24, t.date() if dated else 1] for k, t in enumerate(NIGHT))]
    (tmp_path / "log.xlsx").write_bytes(saved(rows, {"A": "h:mm"}).getvalue())
    assert_allclose(np.diff(seconds(load_table(tmp_path / "log.xlsx"), "time")), 1800)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b'<family val="2"', b'<family val="34"'),
        (b"<fills ", b'<fills ></fills><fills odd="1" '),
        (b"<workbookView ", b'<workbookView odd="1" '),
        (b"<sheetView ", b'<sheetView odd="1" '),
        (b' r="B2"', b""),
    ],
)
def test_a_workbook_that_only_excel_forgives(tmp_path, old, new):
    source = saved([["lot", "moisture"], [7, 0.121]], {"A": "000", "B": "0.0%"})
    with zipfile.ZipFile(source) as good, zipfile.ZipFile(tmp_path / "odd.xlsx", "w") as odd:
        assert any(old in good.read(name) for name in good.namelist())
        for name in good.namelist():
            odd.writestr(name, good.read(name).replace(old, new))
    assert load_table(tmp_path / "odd.xlsx").frame.to_numpy().tolist() == [["007", 12.1]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
def test_a_growing_log_is_read_as_the_whole_file_is(read, encoding):
    rows = [f"{t:%d/%m/%Y %H:%M};{'Bad' if k == 6 else f'{k},125'};0,5" for k, t in enumerate(NIGHT)]
    start = lines("复烤记录", "时间;水分;x", *rows[:5]).encode(encoding)
    growing = GrowingLog(Path("log.csv"), start)
    whole = read(lines("复烤记录", "时间;水分;x", *rows), encoding)
    assert len(growing.read(start[growing.header_bytes :], growing.first_row)) == 5
    assert len(growing.read(b"", 9)) == 0
    for k in (5, 6):
        row = growing.read(lines(rows[k]).encode(growing.form.encoding), growing.first_row + k)
        assert times(row, "时间").to_dict() == times(whole.take([k]), "时间").to_dict()
        assert_array_equal(row.floats("水分"), whole.floats("水分")[[k]])


def test_appended_rows_are_those_of_a_written_table(tmp_path):
    table = pd.DataFrame({"file": ["=a", "b,c"], "x": [0.1, np.nan]})
    write_table(table, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "file,x\n" + text_rows(table)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats()))
def test_a_float_is_written_as_python_writes_it(values):
    expected = "".join(f"{'' if value != value else value}\n" for value in values)
    assert text_rows(pd.DataFrame({"x": np.array(values, float)})) == expected


DATE_FORMS = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%d.%m.%Y",
    "%m/%d/%y",
    "%d/%m/%Y",
    "%d-%b-%Y",
    "%Y年%m月%d日",
    "%Y%m%d",
]


def written_somehow(clean, choose):
    "The rows of cells of `clean` in a form that `choose` picks, and a separator that suits them."
    separator, comma = choose([(",", False), (";", True), (";", False), ("\t", True), ("\t", False)])
    day, clock = choose(DATE_FORMS), choose(["%H:%M", "%H:%M:%S", "%I:%M:%S %p"])
    number = choose(["{:.2f}", "{:+.2f}", "{:=+8.2f}", "{:9.2f}", "{:+08.2f}"])
    moments = clean["时间"].dt
    columns = {"批次": clean["批次"], "等级": clean["等级"]}
    columns |= choose(
        [
            {"时间": moments.strftime(f"{day} {clock}")},
            {"生产日": moments.strftime(day), "时间": moments.strftime(clock)},
        ]
    )
    units, place = {"温度": "℃", "水分": "%"}, choose(["name", "row", "cells"])
    for name, unit in units.items():
        cells = [number.format(value).replace(".", "," if comma else ".") for value in clean[name]]
        columns[f"{name} ({unit})" if place == "name" else name] = [
            c + unit * (place == "cells") for c in cells
        ]
    rows = [list(columns), *map(list, zip(*columns.values(), strict=True))]
    blank = [""] * (len(columns) - 2)
    rows[1:1] = [[*blank, *units.values()]] * (place == "row") + choose(
        [[], [["标准", *blank[1:], "5±9", "12±1"]]]
    )
    rows[:0] = choose([[], [["复烤记录"], []], [["Exported:", "2024-03-05"]], [[*blank, "出口", ""]]])
    rows += choose([[], [["平均", *blank[1:], *rows[-1][-2:]]], [[], ["制表人：张三"]]])
    return rows, separator


@pytest.mark.parametrize("seed", range(60))
def test_one_table_in_many_forms(tmp_path, seed):
    rng, choose = np.random.default_rng(seed), random.Random(seed).choice
    count = choose([4, 12, 350])
    start = pd.Timestamp("2024-01-01 23:30") + pd.Timedelta(days=int(rng.integers(365)))
    clean = pd.DataFrame(
        {
            "批次": [f"{k:04d}" for k in range(count)],
            "等级": rng.choice(["优", "良", "average"], count),
            "时间": pd.date_range(start, periods=count, freq="20min"),
            "温度": rng.normal(5, 20, count).round(2),
            "水分": rng.normal(12, 1, count).round(2),
        }
    )
    rows, separator = written_somehow(clean, choose)
    path = tmp_path / choose(["a.csv", "a.csv", "a.txt", "a.xlsx"])
    if path.suffix == ".xlsx":
        path.write_bytes(saved(rows, {}).getvalue())
    else:
        end = choose(["\n", "\r\n", separator + "\r\n"])
        text = "".join(separator.join(row) + end for row in rows)
        path.write_bytes(text.encode(choose(["utf-8", "utf-8-sig", "utf-16", "gb18030"])))
    table = load_table(path)
    assert [categories(table, name).tolist() for name in ("批次", "等级")] == [
        clean[name].tolist() for name in ("批次", "等级")
    ]
    assert times(table, "时间").tolist() == clean["时间"].tolist()
    assert_allclose(numbers(table, ["温度", "水分"]), clean[["温度", "水分"]], rtol=1e-12)
    assert [table.unit(name) for name in numeric_columns(table)] == ["°C", "%"]


@pytest.fixture(params=[".csv", ".xlsx"])
def typed(request, tmp_path):
    def typed(**columns):
        path, frame = tmp_path / f"typed{request.param}", pd.DataFrame(columns)
        (frame.to_csv if request.param == ".csv" else frame.to_excel)(path, index=False)
        return load_table(path)

    return typed


@pytest.mark.parametrize("header", ["样品编号", "批次", "Lot No.", "日期"])
def test_names_that_look_like_decimals_keep_their_zeros(typed, header):
    table = typed(**{header: ["3.1", "3.10", "3.20"]}, 水分=["12.1", "12.10", "12.20"])
    assert table[header].tolist() == ["3.1", "3.10", "3.20"]
    assert table["水分"].tolist() == [12.1, 12.1, 12.2]


def test_a_ditto_mark_stands_for_the_cell_above(typed):
    table = typed(批次=["P1", "同上", "〃", "P2", "同上"], 温度=[70, 71, "同上", 72, 73])
    assert table.frame.to_dict("list") == {"批次": ["P1"] * 3 + ["P2"] * 2, "温度": [70, 71, 71, 72, 73]}


@pytest.mark.parametrize("labels", [["标准值", "上限", "下限"], ["LSL", "Upper limit", "指标要求"]], ids=str)
def test_limits_under_a_table_are_no_samples(typed, labels):
    with pytest.warns(UserWarning, match="Left out as summaries or notes: row 5"):
        table = typed(批次=["P1", "P2", "P3", *labels], 水分=[12.2, 11.9, 12.4, 12, 13, 11])
    assert table["水分"].tolist() == [12.2, 11.9, 12.4]


def production_days(starts_at, hours_ahead):
    at = pd.Series(pd.date_range(f"2024-03-04 {starts_at}:00", periods=24, freq="2h"))
    return at, pd.DataFrame({"日期": (at + pd.Timedelta(hours=hours_ahead)).dt.date, "时间": at.dt.time})


@pytest.mark.parametrize("step", [1, -1])
def test_a_production_day_from_the_morning_is_read_in_either_order(typed, step):
    at, sheet = production_days(8, -8)
    assert typed(**sheet[::step]).values("时间").tolist() == at.tolist()[::step]


def test_a_production_day_from_the_evening_is_unclear(typed):
    with pytest.raises(InputError, match="calendar date"):
        seconds(typed(**production_days(22, 2)[1]), "时间")

import csv
import zipfile
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlwt
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

from tobrep.core.errors import InputError
from tobrep.io import layout
from tobrep.io.columns import categories, find_column, numbers, numeric_columns, wavelength_columns
from tobrep.io.logs import times
from tobrep.io.tables import load_table, read_table, write_table

pytestmark = pytest.mark.filterwarnings("ignore:.*(Left out as|It was read as)")
CLEAN = "batch,flow,moisture\n001,1200,12.1\n002,1350,-0.5\n010,980,13.25\n"
EXPECTED = {"batch": ["001", "002", "010"], "flow": [1200, 1350, 980], "moisture": [12.1, -0.5, 13.25]}
HEADER, ROWS = CLEAN.split("\n", 1)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", name="log.csv"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return load_table(tmp_path / name)

    return read


def workbook(path, rows, change=lambda sheet: None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    change(book.active)
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("encoding", "name", "label"),
    [
        *((code, "水分", "成熟") for code in ["utf-8", "utf-8-sig", "gb18030", "utf-16"]),
        ("gb18030", "一区温度℃", "欠熟"),
        ("cp1252", "Température (°C)", "mûr"),
        ("cp1252", "Feuchte", "überreif"),
        ("utf-8", "λ (µm) ±", "—x—"),
    ],
)
def test_encodings(read, monkeypatch, encoding, name, label):
    monkeypatch.setattr("locale.getencoding", lambda: "cp1252" if encoding == "cp1252" else "utf-8")
    table = read(f"file,{name},label\na.jpg,12.5,{label}\nb.jpg,13,{label}\n", encoding)
    assert table.frame.to_dict("list") == {"file": ["a.jpg", "b.jpg"], name: [12.5, 13], "label": [label] * 2}


SAME_AS_CLEAN = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "full-width commas": CLEAN.replace(",", "，"),
    "spaces": CLEAN.replace(",", " , "),
    "titles": "Line 2, night shift\nExported:,2024-02-13\n\n" + CLEAN,
    "title as wide as the table": "Plant,Yuxi,North\n" + CLEAN,
    "padded title": "Redrying log,,\n,,\n" + CLEAN,
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,\n\n"),
    "trailing commas": CLEAN.replace("\n", ",,\n"),
    "trailing commas under the header": HEADER + "\n" + ROWS.replace("\n", ",\n"),
    "empty first column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "decimal commas": EUROPEAN,
    "title with a comma": "Log, line 2\nYuxi, Yunnan\n" + EUROPEAN,
    "declared separator": "sep=;\n" + EUROPEAN,
    "thousands points": EUROPEAN.replace("1200", "1.200").replace("1350", "1.350"),
    "thousands commas": CLEAN.replace("1200", '"1,200"'),
    "thousands spaces": CLEAN.replace("1200", "1\u00a0200"),
    "percent": CLEAN.replace("12.1", "12.1%").replace("13.25", "13.25 %"),
    "units in cells": CLEAN.replace("1200", "1200 kg/h"),
    "full-width digits": CLEAN.replace("12.1", "１２．１").replace("001", "００１").replace("-", "−"),
    "units row": f"{HEADER}\n,kg/h,%\n{ROWS}",
    "bracketed units row": f"{HEADER}\n[-],(t/h),(% w.b.)\n{ROWS}",
    "total": CLEAN + "合计,3530,24.85\n",
    "summaries and notes": CLEAN + "平 均,1176.7,8.28\nMax,1350,13.25\n\n制表人：张三\nEnd of report\n",
    "subtotal": CLEAN.replace("010", "小计,2550,11.6\n010"),
    "repeated header": CLEAN.replace("010", HEADER + "\n010"),
    "comments": "# by hand, twice\n" + CLEAN.replace("010", "# new shift\n010"),
    "Markdown fence": f"```csv\n{CLEAN}```\n",
    "Markdown fence under a sentence": f"Here it is:\n\n```\n{CLEAN}```".replace("\n", "\r\n"),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
}


@pytest.mark.parametrize("form", SAME_AS_CLEAN)
def test_same_as_the_clean_file(read, form):
    assert_frame_equal(read(SAME_AS_CLEAN[form]).frame.reset_index(drop=True), pd.DataFrame(EXPECTED))


def test_text_that_is_not_called_csv(read):
    assert read(CLEAN.replace(",", "\t"), name="export.xls").frame.to_dict("list") == EXPECTED
    assert read(CLEAN.replace(",", "   "), name="export.txt").frame.to_dict("list") == EXPECTED


def test_index_is_the_row_in_the_file(read):
    table = read("Title\n\n" + CLEAN.replace("010", "\n010"))
    assert (table.index.tolist(), table.source) == ([4, 5, 7], "log.csv")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        (HEADER + "\n", "no rows"),
        (ROWS, "row 1 holds values"),
        ("a,b,a\n1,2,3\n", "columns 1 and 3 have the same name"),
        (CLEAN.replace("13.25", "13,25"), "row 4 has more cells"),
        (HEADER + "\n" + ROWS * 200 + "011,990,13,5\n", "row 602 has more cells"),
        (HEADER + "\n" + ROWS * 200 + '"011,990,13\n', "row 602 is never closed"),
        ("<html><table><tr><td>1", "web page"),
        ("a,b\n1,\0\0\0\n", "not a workbook, nor text"),
        ("PK\x03\x04 cut short", "damaged"),
    ],
    ids=range(10),
)
def test_refusals(read, text, cause):
    with pytest.raises(InputError, match=rf"log\.csv cannot be read as a table: .*{cause}"):
        read(text)


def test_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"gone\.csv.*does not exist"):
        read_table(tmp_path / "gone.csv")


@pytest.mark.parametrize("limit", ["BYTES", "ROWS", "COLUMNS", "CELLS"])
def test_limits(read, monkeypatch, limit):
    monkeypatch.setattr(layout, f"MAX_{limit}", 2)
    with pytest.raises(InputError, match=f"{limit.lower()}, and the limit is 2"):
        read(CLEAN)


def test_a_cell_in_the_far_corner_is_refused_unread(tmp_path):
    path = workbook(tmp_path / "a.xlsx", [["a"], [1]], lambda sheet: sheet.cell(2, 3, 1))
    with zipfile.ZipFile(path) as small, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as large:
        for name in small.namelist():
            large.writestr(name, small.read(name).replace(b"A1:C2", b"A1:XFD1048576"))
    with pytest.raises(InputError, match="cells, and the limit"):
        read_table(tmp_path / "b.xlsx")


@pytest.mark.parametrize(
    ("cell", "cause"),
    [("--", "missing"), ("", "missing"), ("wet", "'wet' is not"), ("<0.1", "is not"), ("inf", "is not")],
)
@pytest.mark.parametrize("row", [2, 3, 500])
def test_a_bad_cell_is_named_and_spoils_no_other(read, cell, cause, row):
    values = [cell if line == row else "12.5" for line in range(2, 501)]
    table = read("file,moisture\n" + "".join(f"leaf{k}.jpg,{value}\n" for k, value in enumerate(values)))
    with pytest.raises(
        InputError, match=rf"log\.csv, row {row} \(leaf{row - 2}\.jpg\), column 'moisture'.*{cause}"
    ):
        numbers(table, ["moisture"])
    assert_array_equal(numbers(table.take(table.index != row), ["moisture"]), np.full((498, 1), 12.5))
    assert numeric_columns(table) == ["moisture"]


def test_what_turns_up_far_down_a_file(read):
    table = read("a,b,c,d\n" + "1,2.5,3,4\n" * 1000 + "007,２.５％,12345678901234567891,4\n")
    assert table.frame.iloc[-1].tolist() == ["007", 2.5, "12345678901234567891", 4]
    assert table.frame.iloc[0].tolist() == ["1", 2.5, "3", 4]


@pytest.mark.parametrize("text", ['a,b\n"1,234",1\n"2,500",2\n', "a;b\n1,234;1\n2,500;2\n"])
def test_a_comma_that_could_be_either(read, text):
    with pytest.raises(InputError, match=r"row 2, column 'a': '1,234' could be 1234 or 1\.234"):
        numbers(read(text), ["a"])


def test_one_decimal_comma_does_not_make_thousands_of_the_rest(read):
    assert read('a,b\n1.234,x\n2.345,y\n"1,5",z\n')["a"].tolist() == [1.234, 2.345, 1.5]


@pytest.mark.parametrize("cells", [("12.1%", "13%", "0.12"), ("2 kg", "3 kg", "500 g")])
def test_mixed_units(read, cells):
    with pytest.raises(InputError, match=r"row 4.*same unit"):
        numbers(read("a\n" + "\n".join(cells)), ["a"])


@pytest.mark.parametrize(
    "text",
    [
        "grade,moisture\naverage,12\ngood,13\naverage,14\n",
        "file,grade\na.jpg,good\nb.jpg,poor\nc.jpg,average\n",
        "file,grade,moisture\na.jpg,good,1\nb.jpg,poor,2\nc.jpg,average,3\n",
        "file,grade,moisture\na.jpg,good,1\nb.jpg,poor,3\nc.jpg,average,2.1\n",
        "sample,a,b\nS1,1,2\nS2,3,4\nS3,,\n",
        "sample,a,b\nS1,ERR,ERR\nS2,3,4\nS3,5,6\n",
        "sample,a\n#1,1\n#2,2\n#3,\n",
        "file,label\nC:\\a.jpg,None\nC:\\b.jpg,mild\nC:\\c.jpg,\n",
        "sample,a\ns,1\nm,2\nh,3\n",
    ],
)
def test_samples_that_look_like_something_else_are_kept(read, text):
    assert read(text).index.tolist() == [2, 3, 4]


@pytest.mark.parametrize("form", ["{}", "{}nm", "{} nm", "Wave_{}", "X{}", "{}.0", "{:.2e}"])
def test_wavelengths(read, form):
    header = ",".join(form.format(nm) for nm in (970, 960, 950))
    table = read(f"Spectra\n{header},Moisture\n0.3,0.2,0.1,12\n0.6,0.5,0.4,13\n")
    assert list(wavelength_columns(table).values()) == [950, 960, 970]
    assert numbers(table, ["950", "960", "970", "moisture"])[0].tolist() == [0.1, 0.2, 0.3, 12]


def test_a_header_of_nothing_but_wavelengths(read):
    table = read("950,5;960,5\n0,1;0,2\n")
    assert wavelength_columns(table) == {"950,5": 950.5, "960,5": 960.5}


def test_a_class_typed_in_several_ways(read):
    table = read("label,grade\nRipe,1\nripe,1.0\nｒｉｐｅ.,-1\nripe,1.5\nover\u00a0ripe,\n", "utf-8-sig")
    assert categories(table, "Label").tolist()[:4] == ["ripe"] * 4
    assert categories(table.take(slice(4)), "grade").tolist() == ["1", "1", "-1", "1.5"]
    with pytest.raises(InputError, match="row 6, column 'grade': a value is missing"):
        categories(table, "grade")


def test_names_that_clash():
    table = pd.DataFrame(columns=["b", "B", "950", "950nm", "flow (kg/h)"])
    assert [find_column(table, name) for name in ("b", "B")] == ["b", "B"]
    with pytest.raises(InputError, match="no column"):
        find_column(table, "flow (t/h)")
    with pytest.raises(InputError, match="two columns for 950 nm"):
        wavelength_columns(table)
    with pytest.raises(InputError, match="only the column 'b' for b, B"):
        numbers(table[["b"]], ["b", "B"])


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%dT%H:%M:%S",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M:%S %p",
        "%d.%m.%Y %H:%M",
        "%d-%b-%Y %H:%M:%S",
        "%Y年%m月%d日 %H时%M分",
        "%Y%m%d%H%M%S",
    ],
)
def test_dates(read, form):
    moments = [datetime(2024, 2, 1, 8, 5), datetime(2024, 2, 13, 14, 0)]
    table = read("time,x\n" + "".join(f"{moment.strftime(form)},1\n" for moment in moments))
    assert times(table, "Time").tolist() == moments


def test_a_date_with_points_has_the_day_first(read):
    assert times(read("time,x\n01.02.2024,1\n02.02.2024,2\n"), "time").dt.month.tolist() == [2, 2]


def test_summer_time(read):
    table = read("time,x\n2024-03-31T01:50+01:00,1\n2024-03-31T03:00+02:00,2\n")
    assert times(table, "time").diff().iloc[1] == pd.Timedelta(minutes=10)


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        ("01/02/2024", "02/02/2024", "day or the month first"),
        ("13/02/2024", "02/14/2024", "day or the month first"),
        ("24/01/02", "24/01/03", "year first and in full"),
        ("2024-02-13", "2024-02-30", "row 3.*not a time"),
        ("2024-02-13", "", "row 3.*missing"),
        ("2024-02-13 08:00Z", "2024-02-13 09:00", "time zone"),
    ],
)
def test_unclear_dates(read, first, second, cause):
    table = read(f"time,x\n{first},1\n{second},2\n")
    with pytest.raises(InputError, match=cause):
        times(table, "time")


SHEET = [
    ["复烤记录"],
    [],
    list(EXPECTED),
    *map(list, zip(*EXPECTED.values(), strict=True)),
    ["合计", 3530, 24.85],
]


def test_xlsx_and_xls(tmp_path):
    old = xlwt.Workbook()
    sheet = old.add_sheet("log")
    for row, cells in enumerate(SHEET):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    old.save(tmp_path / "log.xls")
    for path in (tmp_path / "log.xls", workbook(tmp_path / "log.xlsx", SHEET)):
        assert_frame_equal(read_table(path), pd.DataFrame(EXPECTED, index=[4, 5, 6]))


def test_cells_as_excel_shows_them(tmp_path):
    def formats(sheet):
        sheet["A2"].number_format, sheet["B2"].number_format = "000", "0.0%"

    rows = [["batch", "moisture", "time"], [1, 0.121, datetime(2024, 2, 1)], ["002", "12.4", "2024/2/1 8:00"]]
    table = read_table(workbook(tmp_path / "log.xlsx", rows, formats))
    assert table[["batch", "moisture"]].to_numpy().tolist() == [["001", 12.1], ["002", 12.4]]
    assert times(table, "time").tolist() == [datetime(2024, 2, 1), datetime(2024, 2, 1, 8)]


def test_cells_of_an_xls_as_excel_shows_them(tmp_path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("log")
    for column, (name, value, code) in enumerate([("batch", 1, "000"), ("moisture", 0.121, "0.0%")]):
        sheet.write(0, column, name)
        sheet.write(1, column, value, xlwt.easyxf(num_format_str=code))
    book.save(tmp_path / "log.xls")
    assert read_table(tmp_path / "log.xls").to_numpy().tolist() == [["001", 12.1]]


def test_several_sheets(tmp_path):
    def more(sheet):
        sheet.parent.create_sheet("notes", 0).append(["Sampled at the outlet"])
        other = sheet.parent.copy_worksheet(sheet)
        other.title, other.sheet_state = "March", state

    state = "hidden"
    assert read_table(workbook(tmp_path / "a.xlsx", SHEET, more)).to_dict("list") == EXPECTED
    state = "visible"
    with pytest.raises(InputError, match="'Sheet', 'March' all hold data"):
        read_table(workbook(tmp_path / "a.xlsx", SHEET, more))
    assert read_table(tmp_path / "a.xlsx", sheet="March").to_dict("list") == EXPECTED


RISKY = ["=1+1", "+86", "-5", "@SUM(A1)", "<b>叶</b>", "001", "NA", 'a "b", c', "'quoted'", "two\nlines"]


def test_csv_is_safe_in_a_spreadsheet(tmp_path):
    table = pd.DataFrame({"=name": RISKY, "value": -1.5})
    write_table(table, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert not any(row[0].startswith(tuple("=+-@")) for row in [header, *rows])
    assert {row[1] for row in rows} == {"-1.5"}
    assert_frame_equal(read_table(tmp_path / "out.csv").reset_index(drop=True), table)


def test_xlsx_holds_no_formula(tmp_path):
    write_table(pd.DataFrame({"=name": RISKY, "value": -1.5}), tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert [(cell.value, cell.data_type) for cell in sheet["A"]] == [
        (text, "s") for text in ["=name", *RISKY]
    ]
    assert sheet["B2"].value == -1.5


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx"])
def test_every_dtype_is_written(tmp_path, suffix):
    table = pd.DataFrame(
        {
            "time": pd.to_datetime(["2024-02-13 08:00:00.5", "2024-02-14 00:00:00.0"]),
            "single": np.float32([0.25, np.nan]),
            "count": pd.array([3, None], "Int64"),
            "in_domain": [True, False],
            "maybe": pd.array([None, True], "boolean"),
            "label": pd.Categorical(["ripe", None]),
            950.5: [-1e-20, 1e20],
        }
    )
    write_table(table, tmp_path / f"out{suffix}")
    back = read_table(tmp_path / f"out{suffix}")
    assert times(back, "time").tolist() == table["time"].tolist()
    assert_array_equal(numbers(back, ["single", "count"], allow_missing=True), [[0.25, 3], [np.nan, np.nan]])
    assert back["in_domain"].tolist() == [True, False]
    assert back["label"].fillna("gap").tolist() == ["ripe", "gap"]
    assert_allclose(back["950.5"], [-1e-20, 1e20])


def test_a_refused_write_leaves_nothing(tmp_path):
    with pytest.raises(InputError, match="do not fit on an Excel sheet"):
        write_table(pd.DataFrame({"a": np.zeros(2**20)}), tmp_path / "out.xlsx")
    with pytest.raises(InputError, match="must end in"):
        write_table(pd.DataFrame({"a": [1]}), tmp_path / "out.json")
    assert not list(tmp_path.iterdir())


NAMES = st.text("ab1 叶片熟=+-@'\",;|#<>%", max_size=8).map(lambda text: f"{text}.jpg".strip())
FLOATS = st.floats(-1e12, 1e12).filter(lambda value: value == 0 or abs(value) > 1e-12)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx"])
@given(
    st.lists(st.tuples(NAMES, st.from_regex(r"\A0[0-9]{1,3}\Z"), st.integers(-999, 999), FLOATS), min_size=1)
)
def test_round_trip(tmp_path, suffix, rows):
    table = pd.DataFrame(rows, columns=["file", "batch", "count", "水分"])
    write_table(table, tmp_path / f"out{suffix}")
    back = read_table(tmp_path / f"out{suffix}").reset_index(drop=True)
    assert_frame_equal(back, table, check_dtype=False, rtol=1e-12, atol=0)


@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=1),
    st.sampled_from([("", "."), (",", "."), ("", ","), (".", ","), (" ", ","), ("'", ".")]),
    st.sampled_from(";\t"),
    st.sampled_from(["", "%", " kg"]),
)
def test_numbers_in_any_locale(read, cents, marks, separator, unit):
    spelled = [
        f"{value / 100:,.2f}".translate(str.maketrans(dict(zip(",.", marks, strict=True)))) for value in cents
    ]
    table = read(f"id{separator}x\n" + "".join(f"a{separator}{cell}{unit}\n" for cell in spelled))
    assert_allclose(numbers(table, ["x"])[:, 0], np.array(cents) / 100, rtol=1e-14)


@given(st.text('a1,;."\n\r\t #-%', max_size=40))
def test_any_text_is_read_or_refused(read, text):
    try:
        table = read(text)
    except InputError as error:
        assert "log.csv" in str(error)
    else:
        assert len(table)
        assert table.columns.is_unique


def test_real_spectra_match_pandas(public):
    path = public("leaf-spectra/ely_plsr_data.csv")
    table = read_table(path)
    assert_frame_equal(table.reset_index(drop=True), pd.read_csv(path))
    assert list(wavelength_columns(table).values()) == list(range(500, 2401))

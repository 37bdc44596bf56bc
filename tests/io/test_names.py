"""A column's name means the same to every reader and every join."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tobrep.apply.labelling import with_labels
from tobrep.core.errors import InputError
from tobrep.io import join_labels, load_table
from tobrep.io.columns import find_column, is_identifier
from tobrep.io.labels import join_recordings
from tobrep.io.logs import log_times
from tobrep.io.places import check_one_place, recording_column


@pytest.mark.parametrize("name", ["样品名称", "Batch name", "filename", "样品", "leaf", "Tray No."])
def test_numbers_that_name_files_also_name_samples(name):
    lab = pd.DataFrame({name: [7, 3, 12], "y": [0.7, 0.3, 1.2]})
    assert join_labels(pd.DataFrame({"file": ["3.jpg", "7.jpg"]}), lab)["y"].tolist() == [0.3, 0.7]
    spectra = pd.DataFrame({name: [3, 7], "950": 0.4})
    assert with_labels(load_table(spectra), load_table(lab))["y"].tolist() == [0.3, 0.7]


@pytest.mark.parametrize("name", ["样品名称", "Batch name", "文件名"])
def test_a_name_in_digits_is_no_input(name):
    assert is_identifier(pd.Series([7, 3, 12], name=name))


@pytest.mark.parametrize(
    ("values", "counts"),
    [
        (range(20, 0, -1), True),
        (np.delete(np.arange(30), [4, 17]), True),
        (np.tile(np.arange(24), 3), False),  # the hours of each cure
        (range(0, 40, 2), False),
        (range(5), False),
    ],
)
def test_a_count_of_the_rows_may_skip_a_few(values, counts):
    assert is_identifier(pd.Series(values, name="x")) == counts


def test_a_count_with_a_deleted_row_does_not_join_where_names_do():
    count = [1, 2, 3, 5, 6, 7, 8]
    spectra = pd.DataFrame({"编号": count, "样品名称": list("abcdefg"), "950": 0.4})
    lab = pd.DataFrame({"编号": count, "样品名称": list("gfedcba"), "y": [7.5, 6, 5, 4, 3, 2, 1]})
    assert with_labels(load_table(spectra), load_table(lab))["y"].tolist() == [1, 2, 3, 4, 5, 6, 7.5]


@pytest.mark.parametrize("name", ["barn", "烤房", "炉号", "curing_barn", "Chamber No."])
def test_a_barn_is_both_a_recording_and_a_place(name):
    table = load_table(pd.DataFrame({name: [1, 3], "start": 0, "stage": ["a", "c"]}))
    assert recording_column(table) == name
    assert join_recordings([("", Path("东3号烤房.mp4"), pd.Series([0]))], table)["stage"].tolist() == ["c"]
    with pytest.raises(InputError, match="several places: 1, 3"):
        check_one_place(table, "")


@pytest.mark.parametrize("name", ["time", "Uhrzeit", "clock", "取样时间", "时间戳"])
def test_a_name_under_which_numbers_are_clock_times_is_the_time_of_a_log(name):
    log = pd.DataFrame({name: [1440, 1445, 1450, 1455, 1500, 1505], "x": 0.5})
    assert log_times(log).tolist() == [14 * 3600 + 60 * minutes for minutes in range(40, 70, 5)]


@pytest.mark.parametrize(("name", "unit"), [("time_min", 60), ("TimeMin", 60), ("烘烤时长/天", 86_400)])
def test_numbers_with_a_unit_in_their_name_are_no_clock_times(name, unit):
    values = np.array([1440, 1445, 1450, 1455, 1500, 1505])
    assert log_times(pd.DataFrame({name: values})).tolist() == list(unit * values)


@pytest.mark.parametrize("name", ["day", "date", "start time"])
def test_excels_day_numbers_under_any_name_of_a_time(name):
    assert log_times(pd.DataFrame({name: [45335.586806]}), name)[0] == pd.Timestamp("2024-02-13 14:05")


def stages_of(name):
    labels = pd.DataFrame({name: [0, 24], "stage": ["a", "b"]})
    return join_recordings([("c.mp4", Path("c.mp4"), pd.Series([0, 108_000]))], labels)["stage"].tolist()


@pytest.mark.parametrize("name", ["start", "start_time", "Start time", "开始"])
def test_hours_are_not_taken_for_seconds_under_any_bare_name(name):
    with pytest.raises(InputError, match="Add the unit"):
        stages_of(name)
    assert stages_of(f"{name} (h)") == stages_of("seconds") == ["a", "b"]


def test_a_row_of_units_is_not_overlooked(tmp_path):
    (tmp_path / "t.csv").write_text("lot,temp\n,°F\nL1,140\nL2,141\n", "utf-8")
    table = load_table(tmp_path / "t.csv")
    assert find_column(table, "temp") == find_column(table, "Temp (°F)") == "temp"
    with pytest.raises(InputError, match="no column"):
        find_column(table, "temp (°C)")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("axis", ["Wavelength (nm)", "wl nm", "波长"])
def test_reference_values_under_bands_are_no_doubtful_sample(tmp_path, axis):
    rows = "".join(f"{nm},0.{nm},0.5\n" for nm in range(950, 990, 5))
    (tmp_path / "t.csv").write_text(f"{axis},a,b\n{rows}moisture,12.1,13.4\n", "utf-8")
    assert len(load_table(tmp_path / "t.csv")) == 9

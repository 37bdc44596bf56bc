"""Barn logs as controllers and loggers write them, joined to a frame."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tobrep
from tobrep.core.errors import InputError
from tobrep.curing.job.sensors import SensorLog
from tobrep.io.photos import write_photo

TIMES = pd.date_range("2024-07-08", periods=96, freq="30min")


@pytest.fixture
def readings(tmp_path):
    def readings(text, photo="frames/20240709_140000.jpg", **options):
        (tmp_path / photo).parent.mkdir(parents=True, exist_ok=True)
        write_photo(tmp_path / photo, np.full((24, 32, 3), (150, 140, 50), np.uint8))
        (tmp_path / "log.csv").write_text(text, "utf-8-sig", newline="")
        table = tobrep.measure("curing", tmp_path / photo, sensors=tmp_path / "log.csv", **options)
        return table.loc[0, ["temperature", "humidity"]].tolist()

    return readings


def steady(header, cells):
    return f"time,{header}\n2024-07-09 13:00,{cells}\n2024-07-09 15:00,{cells}\n"


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Temp (°C),RH (%)", "54,38"),
        ("temperature_c,humidity_pct", "54,38"),
        ("相对湿度,温度", "38%,54℃"),
        ("温度,湿度", "54,38"),
        ("Dry bulb (°F),Wet bulb (°F)", "129.2,101.3"),
        ("temp_f,rh", "129.2,0.38"),
        ("T,RH", "54,38"),
        ("干球温度,湿球温度,目标干球,目标湿球", "54,38.5,60,40"),
        ("温度(℃),湿度(℃)", "54,38.5"),
        ("Temperature set point,Outdoor humidity,Temperature,Relative humidity", "60,90,54,38"),
    ],
)
def test_sensor_columns_are_found_by_name(tmp_path, header, cells):
    (tmp_path / "log.csv").write_text(f"时间,{header}\n0,{cells}\n60,{cells}\n", "utf-8")
    assert_allclose(
        SensorLog(tmp_path / "log.csv").readings[["temperature", "humidity"]], [[54, 38]] * 2, atol=0.6
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,上棚干球,下棚干球,湿度\n0,40,41,80", "could be any of 上棚干球, 下棚干球"),
        ("time,temperature\n0,40", "needs a temperature"),
        ("time,temperature,humidity\n0,40,80\n60,-999,80", "row 3, column 'temperature'"),
    ],
)
def test_an_unclear_log_is_refused(tmp_path, text, message):
    (tmp_path / "log.csv").write_text(text, "utf-8")
    with pytest.raises(InputError, match=message):
        SensorLog(tmp_path / "log.csv")


SERIAL = "(LGR S/N: 2002, SEN S/N: 2002)"
HOBOWARE = f'"Temp, °F {SERIAL}","RH, % {SERIAL}","DewPt, °F {SERIAL}","End Of File (LGR S/N: 2002)"'


@pytest.mark.parametrize(
    ("header", "stamp"),
    [
        (f'"Plot Title: barn"\n"#","Date Time, GMT+08:00",{HOBOWARE}', "%m/%d/%y %I:%M:%S %p"),
        (f'"#","Date Time, GMT-04:00",{HOBOWARE}', "%m.%d.%y %H:%M:%S"),
        (f'"Plot Title: barn"\n"#","Date","Time, GMT+08:00",{HOBOWARE}', "%m/%d/%y,%I:%M:%S %p"),
        ('#,Date Time - GMT +08:00,"Temp, (*F)","RH, (%)","DewPt, (*F)",EOF', "%Y-%m-%d %H:%M:%S"),
        (
            "#,Date-Time (China Standard Time),Ch:1 - Temperature (°F),Ch:2 - RH (%),Dew Point (°F),End",
            "%m/%d/%Y %H:%M:%S",
        ),
        ("#,Date Time,Temp (°F) c:1,RH (%) c:1 2,DewPt (°F) c:1 2,EOF", "%Y.%m.%d %H:%M:%S"),
        ("No.,Logged at,T (°F),RH,Dew point,Event", "%Y-%m-%d %H:%M"),
    ],
)
def test_a_logger_export_meets_a_frame_on_the_barn_clock(readings, header, stamp):
    "The barn warms by 1 °F and dries by 0.5 % in each half hour. The frame is 76 half hours in."
    rows = [f"{i + 1},{time:{stamp}},{55 + i:.3f},{95 - i / 2:.3f},50.000," for i, time in enumerate(TIMES)]
    last = f"97,{TIMES[-1] + pd.Timedelta('7min'):{stamp}},,,,Logged"
    assert readings("\n".join([header, *rows, last]) + "\n") == pytest.approx([55, 57])


@pytest.mark.parametrize(
    ("header", "cells", "options"),
    [
        ("Temp (degF),RH", "129.2,38", {}),
        ("TempF,RelHum", "129.2,38", {}),
        ("温度(华氏度),相对湿度(%RH)", "129.2,38", {}),
        ("Temp (K),RH", "327.15,38", {}),
        ("Dry bulb (°F),Wet bulb", "129.2,101.3", {}),
        ("DryBulb,WetBulb,humidifier,dehumidify,attempt,dry weight", "54,38.5,1,0,3,900", {}),
        ("干球1,湿球1,炉膛温度,排湿风门,加湿", "54,38.5,300,20,1", {}),
        ("Temp,Temp max,Temp alarm,RH,Abs humidity (g/m3)", "54,56,0,38,37", {}),
        ("Temp,RH", "129.2,38", {"temperature_unit": "F"}),
        ("AI1,AI2", "54,38", {"temperature_column": "ai1", "humidity_column": "AI2"}),
        (
            "上棚干球,下棚干球,湿度,W",
            "60,54,90,38.5",
            {"temperature_column": "下棚干球", "wet_bulb_column": "W"},
        ),
    ],
)
def test_units_and_roles(readings, header, cells, options):
    assert readings(steady(header, cells), **options) == pytest.approx([54, 38], abs=0.6)


@pytest.mark.parametrize(
    ("header", "cells", "message"),
    [
        ("Temp,RH", "98.6,85", "unit of 'Temp'.*--temperature-unit"),
        ("Temp (癋),RH", "77,85", "unit of .* is unclear"),
        ("dry bulb,wet bulb", "36,45", "not a possible wet bulb"),
        ("temperature,humidifier", "38,1", "needs a temperature"),
        ("temperature,humidity", "38,1", "not a relative humidity"),
        ("temperature,humidity (g/kg)", "38,30", "not a relative humidity"),
        ("温度,湿度", "38,36", "look like a wet bulb"),
    ],
)
def test_an_unclear_unit_or_role_is_asked_for(readings, header, cells, message):
    with pytest.raises(InputError, match=message):
        readings(steady(header, cells))


@pytest.mark.parametrize(
    ("column", "entry", "own", "other"),
    [
        ("barn", "east", "east/1_20240709_140000.jpg", "west/20240709_140000.jpg"),
        ("barn", "3", "Barn 03/20240709_140000.jpg", "frames/barn13_20240709_140000.jpg"),
        ("烤房号", "3", "3号烤房/20240709_140000.jpg", "4号烤房/20240709_140000.jpg"),
        ("barn", "barn1021", "frames/IMG_20240709_140000.jpg", "barn1022/20240709_140000.jpg"),
    ],
)
def test_a_log_that_names_one_barn_serves_no_other(readings, column, entry, own, other):
    text = steady(f"{column},temperature,humidity", f"{entry},38,85")
    assert readings(text, own) == [38, 85]
    with pytest.raises(InputError, match="no rows of its own"):
        readings(text, other)


def test_two_barns_that_the_log_does_not_name_are_not_averaged(readings):
    text = steady("temperature,humidity", "38,85")
    assert readings(text + "2024-07-09 15:00,39,85\n") == [38.25, 85]
    with pytest.raises(InputError, match="rows 3, 4 have one time and different temperatures"):
        readings(text + "2024-07-09 15:00,54,38\n")


@pytest.mark.parametrize("outdoors", ["棚外湿度", "大气湿度", "weather humidity", "Inlet RH"])
def test_the_humidity_outdoors_does_not_replace_the_wet_bulb(readings, outdoors):
    assert_allclose(readings(steady(f"干球,湿球,{outdoors}", "54,38.5,85")), [54, 38], atol=0.5)


def test_a_humidity_that_disagrees_with_the_wet_bulb_is_asked_about(readings):
    text = steady("干球,湿球,湿度", "54,38.5,85")
    with pytest.raises(InputError, match="not of the same air"):
        readings(text)
    assert_allclose(readings(text, wet_bulb_column="湿球"), [54, 38], atol=0.5)


def test_probes_that_take_turns_are_not_read_as_one(readings):
    log = pd.DataFrame({"time": TIMES, "探头": ["上棚", "下棚"] * 48, "温度": [50, 54] * 48, "湿度": 38})
    with pytest.raises(InputError, match="several places: 上棚, 下棚"):
        readings(log.to_csv(index=False))
    replaced = log.assign(探头=np.repeat(["A1", "A2"], 48), 温度=54)
    assert readings(replaced.to_csv(index=False)) == [54, 38]


@pytest.mark.parametrize(("temperature", "humidity"), [(0, 0), (85, 38), (54, 0), (20, 38), (54, 99)])
def test_a_fault_of_a_probe_is_left_out_and_named(readings, temperature, humidity):
    log = pd.DataFrame({"time": TIMES, "温度": 54, "湿度": 38})
    log.loc[log["time"] == "2024-07-09 14:00", ["温度", "湿度"]] = temperature, humidity
    with pytest.warns(UserWarning, match="faults of the sensors: row 78"):
        assert readings(log.to_csv(index=False)) == [54, 38]


def test_a_log_whose_header_names_a_barn_serves_that_barn_alone(readings):
    text = steady("5号烤房温度,5号烤房湿度", "54,38")
    assert readings(text, "barn5/20240709_140000.jpg") == [54, 38]
    with pytest.raises(InputError, match="It is about barn 5"):
        readings(text, "barn3/20240709_140000.jpg")


def test_a_log_of_nothing_but_faults_is_refused(readings):
    with pytest.raises(InputError, match=r"only faults of the sensors.*row 2, 3"):
        readings(steady("Temp (°C),RH", "85,38"))


def test_a_data_frame_stands_for_the_log(tmp_path):
    frames = tmp_path / "frames"
    for barn, hour in [("a", 14), ("b", 15)]:
        (frames / barn).mkdir(parents=True)
        write_photo(
            frames / barn / f"20240709_{hour}0000.jpg", np.full((24, 32, 3), (150, 140, 50), np.uint8)
        )
    log = pd.DataFrame({"time": TIMES, "Temp": 35 + np.arange(96) / 4, "RH": 38})
    for sensors in (log, log.set_index("time")):
        table = tobrep.measure("curing", frames, sensors=sensors, every=60, output=tmp_path / "out.csv")
        assert table["temperature"].tolist() == [54, 54.5]
    with pytest.raises(InputError, match="a path or a pandas DataFrame, not this dict"):
        tobrep.measure("curing", frames, sensors=log.to_dict())

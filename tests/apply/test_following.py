"""`predict --follow` and `Live`: the rows of a batch run, whatever happens to the files."""

import shutil
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from plant_logs import DELAY_ROWS, plant, sensor_for, with_lab_column

import tobrep
from tobrep.apply import following
from tobrep.curing.simulator.barn import Recording, write_cures

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def model():
    return sensor_for(with_lab_column(plant(800)))


@pytest.fixture
def log():
    rows = with_lab_column(plant(150, seed=1)).astype({"steam": object})
    rows.loc[[30, *range(60, 75)], "steam"] = "Bad"
    return pd.concat([rows[:100], rows[99:]], ignore_index=True)  # one row comes twice


def catch_up(model, path, output, **options):
    "Run until all that is there has been answered. Each call is a restart."
    stop = threading.Event()
    stop.set()
    tobrep.predict(model, path, output, follow=stop, **options)


@contextmanager
def running(model, path, output, **options):
    stop = threading.Event()
    thread = threading.Thread(
        target=tobrep.predict, args=(model, path, output), kwargs={"follow": stop, **options}
    )
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def wait_for(output, n_rows):
    deadline = time.monotonic() + 60
    while not output.exists() or output.read_bytes().count(b"\n") <= n_rows:
        assert time.monotonic() < deadline
        time.sleep(0.02)


def batch(model, rows, folder, **options):
    rows.to_csv(folder / "whole.csv", index=False)
    tobrep.predict(model, folder / "whole.csv", folder / "batch.csv", **options)
    (folder / "whole.csv").unlink()
    return (folder / "batch.csv").read_text()


def append(path, data):
    with path.open("ab") as file:
        file.write(data.encode() if isinstance(data, str) else data)


@pytest.mark.parametrize(("encoding", "end"), [("utf-8", "\n"), ("utf-16", "\r\n"), ("utf-8", "\r")])
def test_half_written_lines_and_restarts_give_the_batch_file(model, log, tmp_path, encoding, end):
    path, output = tmp_path / "log.csv", tmp_path / "out.csv"
    data = (
        log.to_csv(index=False, sep=";", decimal=",", lineterminator=end).replace(".", ",").encode(encoding)
    )
    for piece in np.array_split(np.frombuffer(data, np.uint8), [9, 130, 131, 900, 2500, 4100]):
        append(path, piece.tobytes())
        catch_up(model, path, output)
    assert output.read_text() == batch(model, log, tmp_path)


def test_a_running_follower_answers_new_lines_across_a_rotation(model, log, tmp_path):
    path, output = tmp_path / "log.csv", tmp_path / "out.csv"
    with running(model, path, output):
        log[:40].to_csv(path, index=False)
        wait_for(output, 40)
        with pytest.raises(tobrep.InputError, match="Another --follow"):
            catch_up(model, path, output)
        path.rename(tmp_path / "log.csv.1")
        append(tmp_path / "log.csv.1", log[40:50].to_csv(index=False, header=False))
        log[50:].to_csv(path, index=False)
        wait_for(output, len(log))
    assert output.read_text() == batch(model, log, tmp_path)


@pytest.mark.parametrize("dated", [True, False])
@pytest.mark.parametrize("how", ["renamed", "copied and emptied", "written again", "overlapping"])
def test_a_log_that_is_replaced_while_nobody_watches_loses_and_doubles_nothing(
    model, log, tmp_path, how, dated
):
    path, output = tmp_path / "log.csv", tmp_path / "out.csv"
    if not dated:
        log = log.assign(time=(pd.to_datetime(log["time"]) - pd.Timestamp(log["time"][0])).dt.seconds)
    log[:40].to_csv(path, index=False)
    catch_up(model, path, output)
    if how in ("renamed", "copied and emptied"):
        append(path, log[40:50].to_csv(index=False, header=False))
        (shutil.move if how == "renamed" else shutil.copy)(path, tmp_path / "old.bak")
    first = {"written again": 0, "overlapping": 20 if dated else 40}.get(how, 50)
    for last in first, first + 10, len(log):  # the new file is seen while it is written, too
        log[first:last].to_csv(path, index=False)
        catch_up(model, path, output)
    assert output.read_text() == batch(model, log, tmp_path)


@pytest.mark.parametrize("written", [0, 17, None])
def test_a_kill_while_answers_are_written_is_made_good(model, log, tmp_path, monkeypatch, written):
    path, output = tmp_path / "log.csv", tmp_path / "out.csv"
    log[:40].to_csv(path, index=False)
    catch_up(model, path, output)
    append(path, log[40:90].to_csv(index=False, header=False))

    def killed(self, data):
        append(output, data[:written])
        if data:
            raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(following._Output, "_write", killed)
        catch_up(model, path, output)
    append(path, log[90:].to_csv(index=False, header=False))
    catch_up(model, path, output)
    assert output.read_text() == batch(model, log, tmp_path)


def test_lab_values_that_arrive_in_their_own_file_give_the_batch_rows(model, tmp_path):
    log = with_lab_column(plant(60, seed=1))
    path, labs, output = tmp_path / "log.csv", tmp_path / "lab.csv", tmp_path / "out.csv"
    for end in range(DELAY_ROWS, 64, 10):  # each arrives just in time
        log[:end].drop(columns="moisture").to_csv(path, index=False)
        log.loc[: end - DELAY_ROWS - 1 + 10 * (end > 60), ["time", "moisture"]].dropna().to_csv(
            labs, index=False
        )
        catch_up(model, path, output, labels=labs)
    assert output.read_text() == batch(model, log.drop(columns="moisture"), tmp_path, labels=labs)


@pytest.mark.parametrize("options", [{"time": "time", "model": "ridge"}, {"model": "ridge"}])
def test_other_models_follow_a_table_too(tmp_path, options):
    model = tobrep.fit("redrying", plant(400), "moisture", **options)
    log, path, output = plant(60, seed=1), tmp_path / "log.csv", tmp_path / "out.csv"
    for end in 1, 10, 11, 60:
        log[:end].to_csv(path, index=False)
        catch_up(model, path, output)
    batch(model, log, tmp_path)
    assert_frame_equal(pd.read_csv(output), pd.read_csv(tmp_path / "batch.csv"))


def test_a_line_that_cannot_be_read_costs_only_itself(tmp_path):
    model = tobrep.fit("redrying", plant(100), "moisture", model="ridge")
    log = plant(30, seed=1).astype({"steam": object})
    log.loc[20, "steam"] = "Bad"
    log.to_csv(tmp_path / "log.csv", index=False)
    with pytest.warns(UserWarning, match="'Bad' is not a number.* Row 22 has no answer"):
        catch_up(model, tmp_path / "log.csv", tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")["time"].tolist() == log["time"].drop(20).tolist()


def test_what_cannot_be_followed_is_refused_and_nothing_is_lost(model, log, tmp_path):
    path, output = tmp_path / "log.csv", tmp_path / "out.csv"
    log.to_csv(path, index=False)
    log.drop(columns="feed").to_csv(tmp_path / "other.csv", index=False)
    log[::3].to_csv(tmp_path / "slow.csv", index=False)
    (tmp_path / "mine.csv").write_text("my notes")
    catch_up(model, path, output)
    other = sensor_for(with_lab_column(plant(200)))
    cases = {
        "has no column 'feed'": (model, tmp_path / "other.csv", tmp_path / "a.csv"),
        "180 apart in time": (model, tmp_path / "slow.csv", tmp_path / "b.csv"),
        "cannot be followed": (model, tmp_path, tmp_path / "c.csv"),
        "cannot be appended": (model, path, tmp_path / "out.xlsx"),
        "was not written by --follow": (model, path, tmp_path / "mine.csv"),
        "answers of another model": (other, path, output),
    }
    for message, arguments in cases.items():
        with pytest.raises(tobrep.InputError, match=message):
            catch_up(*arguments)
    assert (tmp_path / "mine.csv").read_text() == "my notes"
    assert output.read_text() == batch(model, log, tmp_path)


def test_a_row_at_a_time_equals_the_batch_run(model, log):
    live = tobrep.Live(model)
    rows = pd.DataFrame([live.predict(row) for row in log.to_dict("records")])
    whole = tobrep.predict(model, log)
    assert_frame_equal(rows.astype(whole.dtypes), whole)


@pytest.mark.parametrize("blank", [pd.NaT, None, np.nan])
def test_a_row_without_a_time_is_left_empty_and_changes_nothing(model, blank):
    rows = with_lab_column(plant(6, seed=1)).astype({"time": "datetime64[us]"}).to_dict("records")
    live, expected = tobrep.Live(model), tobrep.Live(model)
    for row in rows:
        assert live.predict(row) == expected.predict(row)
        assert live.predict(row | {"time": blank})["prediction"] is None


def test_a_line_without_a_time_that_comes_alone_gets_the_batch_row(model, log, tmp_path):
    log.loc[20, "time"] = None
    for end in 20, 21, 25:
        log[:end].to_csv(tmp_path / "log.csv", index=False)
        catch_up(model, tmp_path / "log.csv", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == batch(model, log[:25], tmp_path)


def test_a_late_lab_value_is_used_once_it_is_there(model):
    log = plant(60, seed=1)
    rows, late, in_time = log.drop(columns="moisture"), tobrep.Live(model), tobrep.Live(model)
    sample = log.loc[10, ["time", "moisture"]].to_dict()
    in_time.add_lab_values(sample)
    assert not late.predict_table(rows[:40])["used_readings"].any()
    late.add_lab_values(sample)
    late.add_lab_values(sample)
    assert_frame_equal(late.predict_table(rows[40:]), in_time.predict_table(rows)[40:].reset_index(drop=True))


@pytest.mark.parametrize(
    ("column", "jump", "start"),
    [
        ("steam", 8, "Row 151: the rows leave the domain"),
        ("moisture", 4, "Row 154: the lab values of moisture drift above"),
        ("moisture", 0, None),
    ],
)
def test_it_says_once_when_rows_leave_the_domain_or_lab_values_drift(model, recwarn, column, jump, start):
    log, live = with_lab_column(plant(240, seed=1)), tobrep.Live(model)
    log.loc[150:, column] += jump
    for first in range(0, 240, 20):
        live.predict_table(log[first : first + 20])
    said = [str(warning.message) for warning in recwarn]
    assert sum(message.startswith(start) for message in said) == 1 if start else not said


def test_the_state_does_not_grow(model):
    log, live = with_lab_column(plant(3000, seed=1)), tobrep.Live(model, patience=10)
    for start in range(0, 3000, 100):
        live.predict_table(log[start : start + 100])
    run = live.run.sensors["moisture"]
    assert len(run.rows) < 400
    assert len(run.recent_inputs) == run.sensor.reach_


RELEASED = Path(__file__).parents[1] / "models" / "v1"


def test_a_stage_is_that_of_a_batch_run_on_the_frames_so_far():
    model, frames = (
        tobrep.load_model(RELEASED / "curing-stage-forward.model"),
        pd.read_csv(RELEASED / "curing.csv"),
    )
    jitter = np.random.default_rng(0).integers(-3, 4, 24)  # so that hindsight matters
    noisy = np.clip(np.arange(24) // 3 + jitter, 0, 7)
    frames = frames.loc[noisy, list(model.inputs)].reset_index(drop=True).assign(time=3600 * np.arange(24))
    live = tobrep.Live(model)
    answers = pd.concat([live.predict_table(frames[:12]), live.predict_table(frames[12:])], ignore_index=True)
    so_far = pd.concat([tobrep.predict(model, frames[:end])[-1:] for end in range(1, len(frames) + 1)])
    assert_frame_equal(answers, so_far)
    assert (answers["prediction"] != tobrep.predict(model, frames)["prediction"]).any()


def test_frames_that_land_in_a_folder_are_answered_once_they_are_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(following, "WRITING_SECONDS", 60.0)  # a busy machine is slow to give an answer
    write_cures(tmp_path, [Recording("frames", 8)], 0, width=96)
    frames, sensors = sorted(tmp_path.glob("frames/*/*.jpg")), tmp_path / "sensors.csv"
    model, folder, output = RELEASED / "curing-stage-forward.model", tmp_path / "barn", tmp_path / "out.csv"
    landed = [folder / path.parent.name / path.name for path in frames]
    landed[0].parent.mkdir(parents=True)
    with running(model, folder, output, sensors=sensors):
        shutil.copy(frames[0], landed[0])
        append(landed[1], frames[1].read_bytes()[:700])
        shutil.copy(frames[2], landed[2])
        wait_for(output, 1)
        time.sleep(0.6)
        append(landed[1], frames[1].read_bytes()[700:])
        wait_for(output, 3)
    with running(model, folder, output, sensors=sensors):
        for frame, place in zip(frames[3:], landed[3:], strict=True):
            shutil.copy(frame, place)
        wait_for(output, len(frames))
    so_far = [tobrep.predict(model, landed[:end], sensors=sensors)[-1:] for end in range(1, len(frames) + 1)]
    expected = pd.concat(so_far, ignore_index=True).astype({"time": "str"})
    assert_frame_equal(pd.read_csv(output), expected)

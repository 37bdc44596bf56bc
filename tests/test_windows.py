"""What differs on Windows: locked files, wildcards, the code page and Ctrl-C. Other systems imitate it."""

import _thread
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import nbformat
import psutil
import pytest
from plant_logs import plant, sensor_for, with_lab_column

import tobrep
from tobrep import cli
from tobrep.core.errors import InputError
from tobrep.io.writing import atomic, check_writable
from tobrep.replication import runner
from tobrep.replication.results import replacing_results


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@contextmanager
def locked(name):
    "The file is open as Excel opens it: others may read it, but not write, replace or remove it."
    if sys.platform == "win32":
        import _winapi

        share_read = 1
        handle = _winapi.CreateFile(name, _winapi.GENERIC_READ, share_read, 0, _winapi.OPEN_EXISTING, 0, 0)
        try:
            yield
        finally:
            _winapi.CloseHandle(handle)
        return

    def guard(method, changed_file):
        def guarded(*arguments, **options):
            if (file := changed_file(*arguments, **options)) and file.resolve() == Path(name).resolve():
                raise PermissionError(13, "Permission denied", name)
            return method(*arguments, **options)

        return guarded

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            Path, "open", guard(Path.open, lambda file, mode="r", *_, **__: mode.strip("rbt") and file)
        )
        patch.setattr(Path, "replace", guard(Path.replace, lambda _, target: Path(target)))
        patch.setattr(Path, "unlink", guard(Path.unlink, lambda file, **_: file))
        yield


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_locked_output_is_kept_and_the_message_says_why():
    Path("水分.csv").write_text("old")
    with locked("水分.csv"):
        with pytest.raises(InputError, match="open in another program"):
            check_writable("水分.csv")
        with pytest.raises(InputError, match="open in another program"), atomic("水分.csv") as temporary:
            temporary.write_text("new")
    assert [file.read_text() for file in Path().iterdir()] == ["old"]


@pytest.mark.skipif(sys.platform != "win32", reason="only Windows has drives")
def test_an_output_on_a_missing_drive_is_refused():
    drive = next(letter for letter in "QRSTUV" if not Path(f"{letter}:/").exists())
    with pytest.raises(InputError, match="cannot be written"):
        check_writable(f"{drive}:/results/a.csv")


@pytest.mark.parametrize("name", ["table-2.csv", "table-3.csv"], ids=["to replace", "to remove"])
def test_a_table_that_is_opened_during_a_run_leaves_the_earlier_results_whole(name):
    with replacing_results(Path("paper")) as draft:
        for number in 1, 2, 3:
            (draft / f"table-{number}.csv").write_text("old")
    before = {file: file.read_bytes() for file in Path("paper").iterdir()}
    lock = locked(f"paper/{name}")
    try:
        with pytest.raises(InputError, match=name), replacing_results(Path("paper")) as draft:
            lock.__enter__()
            for number in 1, 2:
                (draft / f"table-{number}.csv").write_text("new")
        with pytest.raises(InputError, match=name), replacing_results(Path("paper")):
            pytest.fail("The work began although its results cannot be kept.")
    finally:
        lock.__exit__(None, None, None)
    assert {file: file.read_bytes() for file in Path("paper").iterdir()} == before


@pytest.mark.parametrize("name", ["out.csv", "out.csv.state"])
def test_following_waits_for_a_locked_file(name, recwarn):
    model, stop = sensor_for(with_lab_column(plant(800))), threading.Event()
    log = with_lab_column(plant(60, seed=1))
    log[:30].to_csv("log.csv", index=False)
    thread = threading.Thread(
        target=tobrep.predict, args=(model, "log.csv", "out.csv"), kwargs={"follow": stop}
    )
    thread.start()
    try:
        wait_until(lambda: Path("out.csv").exists() and Path("out.csv").read_bytes().count(b"\n") == 31)
        with locked(name):
            log[30:].to_csv("log.csv", index=False, header=False, mode="a")
            wait_until(lambda: any(f"{name} is locked" in str(note.message) for note in recwarn))
        wait_until(lambda: Path("out.csv").read_bytes().count(b"\n") == 61)
    finally:
        stop.set()
        thread.join()
    tobrep.predict(model, "log.csv", "batch.csv")
    assert Path("out.csv").read_bytes() == Path("batch.csv").read_bytes()


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        ("班[1].csv", ["班[1].csv"]),
        ("班?.csv", ["班1.csv", "班2.csv"]),
        ("批[甲]/*.csv", ["批[甲]/a.csv"]),
        ("*.jpg", ["*.jpg"]),
        ("糖%PATH%", ["糖%PATH%"]),
        ("~$book.xlsx", ["~$book.xlsx"]),
        ("~/a.csv", [Path.home() / "a.csv"]),
    ],
    ids=range(7),
)
def test_only_a_star_and_a_question_mark_are_wildcards(argument, expected):
    Path("批[甲]").mkdir()
    for name in ("班2.csv", "班1.csv", "班[1].csv", "批[甲]/a.csv"):
        Path(name).touch()
    assert list(map(Path, cli._expanded(argument))) == list(map(Path, expected))


def test_output_in_the_chinese_code_page_stays_readable():
    plant(60).rename(columns={"moisture": "水分"}).drop(columns="time").to_csv("日志.csv", index=False)
    command = ["fit", "redrying", "日志.csv", "--target", "水分", "--model", "ridge", "-o", "模型.model"]
    done = subprocess.run(
        [sys.executable, "-c", "from tobrep.cli import main; main()", *command],
        env=os.environ | {"PYTHONIOENCODING": "gbk", "TOBREP_JOBS": "1"},
        capture_output=True,
        encoding="gbk",
    )
    assert " R^2\n" in done.stdout and "Wrote 模型.model" in done.stdout, done.stderr


WORKER = """
import pathlib, subprocess, sys, time
worker = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(90)"])
pathlib.Path("draft").write_text(str(worker.pid)); pathlib.Path("draft").rename("worker")
time.sleep(90); pathlib.Path("finished").touch()
"""


def test_ctrl_c_ends_a_report_and_its_workers_without_waking_the_main_thread(monkeypatch):
    kernel = {"name": "python3", "language": "python", "display_name": "Python 3"}
    cells = [nbformat.v4.new_code_cell(WORKER)]
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), "slow.ipynb")
    monkeypatch.setattr(runner, "bundled", lambda _: Path("slow.ipynb"))
    # A background job ignores Ctrl-C.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=lambda: (wait_until(Path("worker").exists), _thread.interrupt_main())).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            runner.reproduce("redrying", out="out")
    finally:
        signal.signal(signal.SIGINT, handler)
    assert not Path("finished").exists()
    with suppress(psutil.NoSuchProcess):
        worker = psutil.Process(int(Path("worker").read_text()))
        wait_until(lambda: worker.status() == psutil.STATUS_ZOMBIE)


def test_ctrl_c_does_not_wait_for_a_workers_task():
    script = """
import _thread, pathlib, signal, threading, time
from tobrep.core.parallel import fan_out
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(2, _thread.interrupt_main).start()
fan_out(lambda _: (time.sleep(60), pathlib.Path("finished").touch()), range(2))
"""
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"TOBREP_JOBS": "2"}, capture_output=True
    )
    assert b"KeyboardInterrupt" in done.stderr and not Path("finished").exists()

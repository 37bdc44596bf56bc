"""Machines unlike a developer's: a Chinese user name, nowhere to write, an impatient user."""

import os
import signal
import subprocess
import sys
import time

import pytest

import tobrep
from tobrep.core.arrays import compiled


def test_workers_start_under_a_temporary_folder_with_a_chinese_name(tmp_path):
    (folder := tmp_path / "张三").mkdir()
    places = dict.fromkeys(("TMPDIR", "TEMP", "JOBLIB_TEMP_FOLDER"), str(folder)) | {"TOBREP_JOBS": "2"}
    script = "from tobrep.core.parallel import fan_out; print(fan_out(abs, [-1, -2]))"
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | places, capture_output=True, text=True
    )
    assert (done.stdout.strip(), done.stderr) == ("[1, 2]", "")


def test_a_program_can_use_joblib_before_and_after_our_workers():
    script = (
        "from joblib import Parallel, delayed; from tobrep.core.parallel import fan_out\n"
        "for _ in 1, 2: print(fan_out(abs, [-1, -2]), Parallel(2)(map(delayed(abs), [-3, -4])))"
    )
    # joblib's own workers need a folder with an ASCII name. They write nothing there for so small a task.
    settings = {"TOBREP_JOBS": "2", "JOBLIB_TEMP_FOLDER": os.sep}
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | settings, capture_output=True, text=True
    )
    assert done.stdout.splitlines() == ["[1, 2] [3, 4]"] * 2, done.stderr


def test_one_seed_gives_the_same_videos(tmp_path):
    first, second = (tobrep.simulate("curing", tmp_path / name) for name in "ab")
    assert [path.read_bytes() for path in first] == [path.read_bytes() for path in second]


def test_a_kernel_runs_where_it_cannot_be_cached():
    exec("def double(x): return 2 * x", space := {})  # numba has no place for a function without a file
    assert compiled()(space["double"])(4) == 8


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot send Ctrl-C to one process group")
def test_ctrl_c_ends_a_report_without_a_traceback_or_a_result(tmp_path):
    command = [sys.executable, "-c", "from tobrep.cli import main; main()", "reproduce", "redrying", "curing"]
    run = subprocess.Popen(
        [*command, "--profile", "full", "--jobs", "1", "--out", tmp_path],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    )
    assert "[1/2]" in run.stdout.readline()
    time.sleep(2)
    os.killpg(run.pid, signal.SIGINT)
    assert (run.communicate(timeout=120)[0].strip(), run.returncode) == ("", 130)
    assert not list(tmp_path.glob("[!.]*"))

"""The progress bar, in a real terminal and in a real kernel."""

import os
import subprocess
import sys

import pytest
from jupyter_client.manager import run_kernel

SLOW_CALL = """
import time
from tobrep.core import parallel, progress
progress.FIRST_SHOWN_SECONDS = progress.REDRAW_SECONDS = 0.02
with parallel.workers(1), progress.shows_progress("Fit"):
    parallel.fan_out(time.sleep, [0, 1], prefer="threads")
"""


def test_a_terminal_gets_a_bar_and_a_pipe_does_not():
    command, settings = [sys.executable, "-c", SLOW_CALL], os.environ | {"TERM": "xterm"}
    screen, terminal = pytest.importorskip("pty").openpty()
    with (
        subprocess.Popen(command, stderr=terminal, env=settings) as process,
        os.fdopen(screen, "rb") as shown,
    ):
        os.close(terminal)
        text = b""
        while b"Fit: 1 of 2" not in text:
            text += shown.read1() or pytest.fail(f"no bar in {text}")
        process.kill()
    assert subprocess.run(command, capture_output=True, check=True, env=settings).stderr == b""


def test_a_notebook_gets_a_bar_that_goes_at_the_end():
    messages = []
    with run_kernel() as kernel:
        kernel.execute_interactive(SLOW_CALL, output_hook=messages.append, timeout=120)
    shown = [message["content"]["data"] for message in messages if "data" in message["content"]]
    assert any('<progress value="1" max="2">' in data.get("text/html", "") for data in shown)
    assert shown[-1] == {"text/plain": ""}

"""`fit` and `predict` on a log of a million rows, against release 0.1.0: `python benchmarks/million.py`.

The log is the simulated redryer's, with 16 inputs and an outlet meter. The release comes from this clone's
history. Each command runs once, as a new process, so its time includes starting Python, reading the CSV file
and writing the result. A shorter log first fills numba's cache. Our predictions must be within 5 % of the
release's RMSE. It takes about two minutes, most of them the release's.
"""

import io
import os
import subprocess
import sys
import tarfile
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from results import renew

ROOT, RELEASE = Path(__file__).resolve().parents[1], "76c11d2"
ROWS, WARMING_ROWS, TARGET = 1_000_000, 30_000, 3
TOBREP = "from tobrep.cli import main; main()"
COMMANDS = {
    "fit": "fit redrying {log} --target outlet_moisture --time time -o {side}.model",
    "predict": "predict {side}.model {log} -o {side}.csv",
}
# These run in processes of their own, since a child's peak memory starts from its parent's.
WRITE_LOGS = f"""
from tobrep.io.writing import write_table
from tobrep.redrying.simulator.redryer import simulate_log
log = simulate_log({ROWS}, drift=0)
write_table(log, "long.csv")
write_table(log[:{WARMING_ROWS}], "short.csv")
"""
AGREE = """
from pandas import read_csv
truth = read_csv("long.csv", usecols=["outlet_moisture"]).squeeze()
answers = [read_csv(name, usecols=["prediction"]).squeeze() for name in ("ours.csv", "release.csv")]
ours, theirs = (((own - truth) ** 2).mean() ** 0.5 for own in answers)
assert ours < 1.05 * theirs, (ours, theirs)
"""


def run(code: str, words: str = "", package: Path = ROOT) -> tuple[float, float, float]:
    """The seconds, the CPU seconds and the peak megabytes of Python `code` that imports from `package`."""
    line, start = [sys.executable, "-c", code, *words.split()], time.perf_counter()
    child = subprocess.Popen(line, env=os.environ | {"PYTHONPATH": str(package)}, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"This failed: {code} {words}")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def row(name: str, command: str, release: Path) -> str:
    run(TOBREP, command.format(log="short.csv", side="warm"))
    ours, our_cpu, our_peak = run(TOBREP, command.format(log="long.csv", side="ours"))
    theirs, their_cpu, their_peak = run(TOBREP, command.format(log="long.csv", side="release"), release)
    return (
        f"`{name}` on a million rows | tobrep 0.1.0 | {ours * 1e3:,.0f} ms | {theirs * 1e3:,.0f} ms "
        f"| {theirs / ours:.1f}x | {TARGET}x{'' if theirs / ours >= TARGET else ' missed'} "
        f"| {our_cpu:.1f} against {their_cpu:.1f} CPU s; {our_peak:,.0f} against {their_peak:,.0f} MB"
    )


with TemporaryDirectory() as workspace:
    os.chdir(workspace)
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASE, "tobrep", "data"])
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall("release", filter="data")
    run(WRITE_LOGS)
    rows = [row(name, command, Path("release").resolve()) for name, command in COMMANDS.items()]
    run(AGREE)
    print(*rows, sep="\n")
    renew("Against the peers", "[million](million.py)", rows)

"""Time each command, and its Python function, on a small and a large input: `python benchmarks/commands.py`.

The small inputs are those of `tobrep simulate`. Each paper renews its own rows of `results.md`.
"""

import os
import shutil
import subprocess
import sys
import time
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import numpy as np
import pandas as pd
from harness import seconds
from results import renew

import tobrep
from tobrep.core.paper import PAPERS
from tobrep.hyperspectral.simulator.laboratory import Camera, line_trial, write_scenes
from tobrep.io.tables import write_table
from tobrep.io.video import read_frames, write_video
from tobrep.redrying.simulator.redryer import simulate_log

Job = tuple[str, str, list[str], dict[str, Any]]  # what the input is, the function, its arguments and options


def enlarge(photos: Path, folder: str, count: int) -> float:
    """Write `count` of the photos at 24 megapixels, and return the factor on their sides."""
    Path(folder).mkdir()
    for number, path in enumerate(sorted(photos.rglob("*.jpg"))[:count]):
        photo = cv2.imread(str(path))
        factor = float(np.sqrt(24e6 / (photo.shape[0] * photo.shape[1])))
        cv2.imwrite(f"{folder}/{number}.jpg", cv2.resize(photo, None, fx=factor, fy=factor))
    return factor


def tenfold(table: str, group: str) -> str:
    """Write ten jittered copies of a measured table, as new groups."""
    rows, rng = pd.read_csv(table), np.random.default_rng(0)
    copies = pd.concat(rows.assign(**{group: rows[group].astype(str) + f"-{n}"}) for n in range(10))
    measured = copies.select_dtypes(float).columns
    copies[measured] += rng.normal(0, 0.05 * rows[measured].std(), (len(copies), len(measured)))
    write_table(copies, name := f"long-{table}")
    return name


def maturity() -> Iterator[Job]:
    labels = {"labels": "maturity/labels.csv"}
    yield "example photos", "measure", ["maturity", "maturity/photos"], labels | {"output": "leaves.csv"}
    for copy in range(10):
        shutil.copytree("maturity/photos", f"many/{copy}")
    yield "ten times as many", "measure", ["maturity", "many"], {}
    enlarge(Path("maturity/photos"), "large-leaves", 10)
    yield "10 photos of 24 megapixels", "measure", ["maturity", "large-leaves"], {}
    roles = {"target": "label", "group": "year", "output": "leaf.model"}
    yield "example table", "fit", ["maturity", "leaves.csv"], roles
    yield "ten times the rows", "fit", ["maturity", tenfold("leaves.csv", "year")], roles
    yield "example photos", "predict", ["leaf.model", "maturity/new-leaves"], {}
    yield "example table", "validate", ["leaf.model", "leaves.csv"], {}
    yield "ten times the rows", "validate", ["leaf.model", "long-leaves.csv"], {}


def curing() -> Iterator[Job]:
    log = {"sensors": "curing/sensors.csv"}
    labelled = log | {"labels": "curing/stages.csv", "output": "frames.csv"}
    yield "example videos", "measure", ["curing", "curing/cures"], labelled
    frames = [
        cv2.resize(frame, (1920, 1080)) for _, frame in read_frames(min(Path("curing/cures").iterdir()))
    ]
    write_video("long.mp4", (frame for frame in frames for _ in range(10)), every=600)
    yield f"{10 * len(frames)} frames of 1920 x 1080", "measure", ["curing", "long.mp4"], {}
    roles = {"target": "stage", "group": "cure", "output": "stage.model"}
    yield "example table", "fit", ["curing", "frames.csv"], roles
    yield "ten times the rows", "fit", ["curing", tenfold("frames.csv", "cure")], roles
    yield "example video", "predict", ["stage.model", "curing/new"], log | {"maps": "timelines"}


def wide_trial() -> str:
    """Write a made-up trial with many settings, each at three levels."""
    rng = np.random.default_rng(0)
    levels = rng.integers(-1, 2, (90, 8))
    weights = np.exp((levels @ rng.normal(size=(8, 3)) + rng.normal(size=(90, 3))) / 10)
    shares = pd.DataFrame(weights / weights.sum(axis=1, keepdims=True), columns=["large", "medium", "small"])
    settings = pd.DataFrame(600 + 100 * levels).add_prefix("speed_")
    write_table(settings.join(shares.add_suffix("_share")), name := "wide-trial.csv")
    return name


def threshing() -> Iterator[Job]:
    options = {"mm_per_px": 0.5, "labels": "threshing/labels.csv", "output": "strips.csv"}
    yield "example boards", "measure", ["threshing", "threshing/boards"], options
    scale = {"mm_per_px": 0.5 / enlarge(Path("threshing/boards"), "large-boards", 10)}
    yield "10 boards of 24 megapixels", "measure", ["threshing", "large-boards"], scale
    roles = {"target": "large_share", "group": "batch", "output": "share.model"}
    yield "example table", "fit", ["threshing", "strips-summary.csv"], roles
    yield "ten times the rows", "fit", ["threshing", tenfold("strips-summary.csv", "batch")], roles
    yield "example settings", "predict", ["share.model", "threshing/new-settings.csv"], {}
    shares = {"target": "large_share,medium_share,small_share", "output": "shares.model"}
    goals = {"goal": ["large_share=max", "small_share<0.3"]}
    for name, trial in {
        "nine runs": "threshing/nine-runs.csv",
        "90 runs of 8 settings": wide_trial(),
    }.items():
        yield name, "fit", ["threshing", trial], shares
        yield name, "advise", ["shares.model"], goals


def redrying() -> Iterator[Job]:
    roles = {"target": "outlet_moisture", "time": "time", "output": "outlet.model"}
    write_table(simulate_log(1_000_000, drift=0), "million.csv")
    for name, log in {"example log": "redrying/log.csv", "a million rows": "million.csv"}.items():
        yield name, "fit", ["redrying", log], roles
        yield name, "predict", ["outlet.model", log], {}
        yield name, "validate", ["outlet.model", log], {}
    labs = {"labels": "redrying/lab.csv"}
    late = roles | labs | {"delay": 1200, "output": "sensor.model"}
    yield "example log with lab values", "fit", ["redrying", "redrying/line.csv"], late
    yield "example log with lab values", "predict", ["sensor.model", "redrying/line-next.csv"], labs


def hyperspectral() -> Iterator[Job]:
    small, large = ({"white": f"{f}/white.hdr", "dark": f"{f}/dark.hdr"} for f in ("hyperspectral", "wide"))
    labelled = small | {"labels": "hyperspectral/labels.csv", "output": "spectra.csv"}
    yield "example cubes", "measure", ["hyperspectral", "hyperspectral/cubes"], labelled
    write_scenes(Path("wide"), line_trial(1), Camera(size=1200, bands=224))
    yield "a cube of 1200 x 1200 x 224", "measure", ["hyperspectral", "wide/cubes"], large
    roles = {"target": "moisture", "group": "sample", "output": "cube.model"}
    yield "ten times the rows", "fit", ["hyperspectral", tenfold("spectra.csv", "sample")], roles
    yield "example table", "fit", ["hyperspectral", "spectra.csv"], roles
    yield (
        "example cubes, with maps",
        "predict",
        ["cube.model", "hyperspectral/line"],
        small | {"maps": "maps"},
    )
    yield "that cube, with its map", "predict", ["cube.model", "wide/cubes"], large | {"maps": "maps"}
    shutil.copytree("hyperspectral/two-cameras", ".", dirs_exist_ok=True)
    for name, table in {"155 spectra": "first.csv", "1,550 spectra": tenfold("first.csv", "sample")}.items():
        yield name, "fit", ["hyperspectral", table], roles
        yield (
            f"10 standards, for a model of {name}",
            "update",
            ["cube.model", "standards.csv"],
            {"output": "second.model"},
        )
        yield name, "validate", ["second.model", table], {}


TOBREP = str(Path(sys.executable).with_name("tobrep"))
# Run by a small parent, since a child's peak memory starts from its parent's.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def command(words: list[str]) -> str:
    """The seconds that a command takes, and the peak memory of its largest process, as table cells."""
    runs: list[subprocess.CompletedProcess[str]] = []
    line = [sys.executable, "-c", PEAK, TOBREP, *words]
    elapsed = seconds(lambda: runs.append(subprocess.run(line, capture_output=True, text=True)))
    if runs[0].returncode:
        sys.exit(runs[0].stderr)
    return f"{elapsed:.1f} s | {int(runs[0].stdout) / 1024:,.0f} MB"


NEW_ROWS = 20


def following(model: str, source: Path) -> Iterator[str]:
    """Time `--follow` until it has answered the rows that are there, and then for each further row."""
    lines, log, answers = source.read_bytes().splitlines(keepends=True), Path("growing.csv"), Path("live.csv")

    def wait_for(count: int) -> None:
        while not answers.exists() or answers.read_bytes().count(b"\n") < count:
            if follower.poll() is not None:
                sys.exit("--follow has stopped.")
            time.sleep(0.002)

    def add_line(place: int) -> None:
        with log.open("ab") as file:
            file.write(lines[place])
        wait_for(place + 1)

    start = len(lines) - NEW_ROWS
    log.write_bytes(b"".join(lines[:start]))
    follower = subprocess.Popen(
        [TOBREP, "predict", model, log, "-o", answers, "--follow"], stderr=subprocess.DEVNULL
    )
    catching_up = seconds(partial(wait_for, start))
    each_line = median(seconds(partial(add_line, place)) for place in range(start, len(lines)))
    follower.terminate()
    follower.wait()

    live, table = tobrep.Live(model), pd.read_csv(source)
    in_python = seconds(partial(live.predict_table, table[:-NEW_ROWS]))
    each_row = median(seconds(partial(live.predict, row)) for row in table[-NEW_ROWS:].to_dict("records"))
    yield f"`predict --follow` | example log, to catch up | {in_python:.2f} s | {catching_up:.1f} s |"
    yield f"`predict --follow` | each new row | {1e3 * each_row:.2f} ms | {1e3 * each_line:.0f} ms |"


def rows_of(paper: str) -> Iterator[str]:
    in_python = seconds(partial(tobrep.simulate, paper, paper))
    yield f"`simulate` | | {in_python:.2f} s | {command(['simulate', paper, f'{paper}-2'])}"
    for what, name, arguments, options in globals()[paper]():
        options = {"output": "out.csv"} | options
        in_python = seconds(partial(getattr(tobrep, name), *arguments, **options))
        flags = [
            f"--{option.replace('_', '-')}={value}"
            for option, values in options.items()
            for value in np.atleast_1d(values)
        ]
        yield f"`{name}` | {what} | {in_python:.2f} s | {command([name, *arguments, *flags])}"
    if paper == "redrying":
        yield from following("outlet.model", Path("redrying/log.csv"))


warnings.simplefilter("ignore")
os.environ["TOBREP_PRETRAINED"] = "no"
with TemporaryDirectory() as workspace:
    os.chdir(workspace)
    renew("Commands", "any", [f"`--help` | | | {command(['--help'])}"])
    for paper in sys.argv[1:] or PAPERS:
        rows = list(rows_of(paper))
        print(paper, *rows, sep="\n", flush=True)
        renew("Commands", paper, rows)

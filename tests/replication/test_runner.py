import json
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pandas as pd
import pytest

from tobrep.core.errors import InputError
from tobrep.core.settings import bundled
from tobrep.redrying.simulator.redryer import simulate_log
from tobrep.redrying.study.data import load
from tobrep.replication import Report, runner
from tobrep.replication.comparison import diff

SMALL = {"minutes": 300, "repeats": 2, "folds": 2, "noise_levels": [1], "studies": 2, "pilot_studies": 1}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TOBREP_JOBS", "1")


def test_runner_and_plain_papermill_give_the_same_metrics(tmp_path):
    [outcome] = runner.reproduce("redrying", seed=3, overrides=SMALL, out="out")
    assert outcome.error is None
    expected = {f"table-{n}.csv" for n in range(1, 5)} | {f"figure-{n}.png" for n in range(1, 7)}
    assert expected | {"claims.csv", "README.md"} <= {path.name for path in outcome.folder.iterdir()}
    columns = ["claim", "kind", "text", "protocol", "published", "reproduced", "low", "high", "verdict"]
    columns += ["margin", "studies", "wins"]
    assert list(pd.read_csv(outcome.folder / "claims.csv")) == columns
    page = (outcome.folder / "report.html").read_text(encoding="utf-8")
    assert page.index("decides nothing") < page.index("numbers of this quick run") < page.index("Table 1")
    assert "<math" in page
    assert 'src="http' not in page and 'src="figure' not in page
    assert str(tmp_path) not in (outcome.folder / "report.ipynb").read_text(encoding="utf-8")

    notebook = bundled("reports/notebooks/redrying.ipynb")
    command = [sys.executable, "-m", "papermill", notebook, "out.ipynb", "-p", "seed", "3"]
    subprocess.run([*command, "-y", json.dumps({"overrides": SMALL})], check=True, capture_output=True)
    ours, plain = (
        json.loads((tmp_path / f / "redrying/metrics.json").read_bytes()) for f in ("out", "reports/latest")
    )
    assert plain["run"]["settings"]["seed"] == 3
    assert ours["metrics"] == plain["metrics"]
    assert (tmp_path / "reports/latest/redrying/report.html").read_text(encoding="utf-8") == page
    verdicts, path = nbformat.read("out.ipynb", 4).cells[-1].outputs[-2:]
    assert verdicts.data["text/markdown"].startswith("## Verdicts")
    assert path.text.strip() == f"The page: {Path('reports/latest/redrying/report.html')}"


def test_in_the_notebooks_folder_a_relative_path_starts_at_the_projects_root(tmp_path, monkeypatch):
    (tmp_path / "reports/notebooks").mkdir(parents=True)
    shutil.copy(bundled("reports/notebooks/redrying.ipynb"), "reports/notebooks")
    simulate_log(300).to_csv("mine.csv", index=False)
    monkeypatch.setattr("tobrep.replication.report.bundled", lambda name: tmp_path / name)
    monkeypatch.setenv("TOBREP_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.chdir("reports/notebooks")
    assert len(load(Report("redrying", "mine.csv").settings).moisture) == 300


def test_the_command_line_wins_over_a_seed_saved_in_the_notebook(tmp_path, monkeypatch):
    notebook = nbformat.read(bundled("reports/notebooks/redrying.ipynb"), 4)
    notebook.cells[1].source += "\nseed = 3"
    nbformat.write(notebook, "saved.ipynb")
    monkeypatch.setattr(runner, "bundled", lambda name: tmp_path / "saved.ipynb")
    [outcome] = runner.reproduce("redrying", seed=5, overrides=SMALL, out="out")
    assert json.loads((outcome.folder / "metrics.json").read_bytes())["run"]["settings"]["seed"] == 5


def test_a_users_log_with_awkward_names(tmp_path):
    log = simulate_log(300).rename(columns={"leaf_flow": "<b>flow</b> | $x", "spray_water": "=1+1"})
    log.drop(columns="ambient_humidity").rename(columns={"outlet_moisture": "出口水分"}).to_csv(
        "mine.csv", index=False
    )
    [outcome] = runner.reproduce("redrying", "mine.csv", overrides=SMALL | {"target": "出口水分"}, out="out")
    assert outcome.error is None
    page = (outcome.folder / "report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;flow&lt;/b&gt; | $x" in page
    assert "your data: mine.csv" in page
    assert "\n=1+1" not in (outcome.folder / "table-3.csv").read_text(encoding="utf-8")


def test_a_failure_names_its_cell_keeps_old_results_and_spares_the_next_paper(tmp_path, monkeypatch):
    sources = {"curing": "x = 1 / 0", "redrying": "open(out + '/redrying/metrics.json', 'w').write('{}')"}
    for paper, source in sources.items():
        parameters = "data = profile = seed = out = overrides = None"
        cells = [nbformat.v4.new_code_cell(parameters, metadata={"tags": ["parameters"]})]
        kernel = {"name": "python3", "language": "python", "display_name": "Python 3"}
        notebook = nbformat.v4.new_notebook(cells=[*cells, nbformat.v4.new_code_cell(source)])
        notebook.metadata.kernelspec = kernel
        nbformat.write(notebook, f"{paper}.ipynb")
    monkeypatch.setattr(runner, "bundled", lambda name: tmp_path / name.split("/")[-1])
    earlier = tmp_path / "out{1}/curing/metrics.json"
    earlier.parent.mkdir(parents=True)
    earlier.write_text("earlier")

    failed, passed = runner.reproduce(["curing", "redrying"], out="out{1}")
    assert "ZeroDivisionError" in failed.error and "cell [3]" in failed.error and "x = 1 / 0" in failed.error
    assert earlier.read_text() == "earlier"
    assert passed.error is None
    assert (tmp_path / "out{1}/redrying/report.ipynb").exists()
    assert (tmp_path / "out{1}/curing-failed.ipynb").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"papers": "redry"}, "Valid: maturity, curing"),
        ({"profile": "fast"}, "Valid: quick, full"),
        ({"overrides": {"component": "3"}}, "Did you mean 'components'"),
        ({"overrides": {"components": "3.5"}}, "needs a value such as 4"),
        ({"overrides": {"repeats": "0"}}, "repeats must be 1 or more"),
        ({"overrides": {"noise": "NaN"}}, "noise must be 0 or more"),
        ({"overrides": {"noise_levels": '[1, "loud"]'}}, "not 'loud'"),
        ({"seed": -1}, "0 or more"),
        ({"data": "nowhere"}, "Valid: synthetic, public"),
        ({"data": ".", "papers": None}, "Name the one paper"),
    ],
)
def test_mistakes_are_refused_before_any_work(options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        runner.reproduce(**{"papers": "redrying"} | options)
    assert not list(tmp_path.iterdir())


def test_a_users_folder_is_not_overwritten(tmp_path):
    (tmp_path / "redrying").mkdir()
    (tmp_path / "redrying/README.md").write_text("mine")
    with pytest.raises(InputError, match="which no report wrote"):
        runner.reproduce("redrying", out=".")


def write_run(folder, **papers):
    for paper, metrics in papers.items():
        (folder / paper).mkdir(parents=True)
        (folder / paper / "metrics.json").write_text(
            json.dumps({"metrics": metrics, "run": {"seconds": id(folder)}})
        )
    return folder


def test_diff_uses_the_working_folders_tolerances(tmp_path):
    old, new = write_run(tmp_path / "a", redrying={"x": 1}), write_run(tmp_path / "b", redrying={"x": 1.2})
    assert len(diff(old, new)) == 1
    (tmp_path / "settings.ini").write_text("[redrying.tolerances]\nx = 0.1 0.15\n")
    assert diff(old, new) == []


def test_diff_catches_nan_a_lost_paper_and_an_empty_folder(tmp_path):
    old = write_run(tmp_path / "a", redrying={"x": 1}, curing={"x": 1})
    new = write_run(tmp_path / "b", redrying={"x": float("nan")})
    assert [line.split()[:3] for line in diff(old, new)] == [
        ["curing:", "all", "metrics"],
        ["redrying:", "x", "moved"],
    ]
    with pytest.raises(InputError, match=r"no metrics\.json"):
        diff(old, tmp_path / "nothing")


def test_diff_sees_intervals_and_verdicts_and_reads_files_without_them(tmp_path):
    def write(name, high, verdict, intervals=True):
        folder = write_run(tmp_path / name, redrying={"x": 1}) / "redrying"
        if intervals:
            (folder / "metrics.json").write_text(
                json.dumps({"metrics": {"x": 1}, "intervals": {"x": [0, high]}})
            )
        row = f"7b,held-out,1,0,{high},{verdict}"
        (folder / "claims.csv").write_text(f"claim,protocol,reproduced,low,high,verdict\n{row}\n")
        return folder.parent

    old = write("old", 2, "supported")
    assert diff(old, write("same", 2, "supported")) == []
    assert [line.partition(" moved")[0] for line in diff(old, write("new", 3, "inconclusive"))] == [
        "redrying: claim-7b/held-out (high end)",
        "redrying: claim-7b/held-out went from supported to inconclusive",
        "redrying: x (high end)",
    ]
    assert diff(write("released", 2, "supported", intervals=False), old) == []

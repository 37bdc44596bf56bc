"""The command line as a thin layer."""

import inspect
import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import tobrep
from tobrep import cli
from tobrep.core.paper import all_options
from tobrep.io.photos import write_photo

HEAVY = {"numpy", "pandas", "scipy", "sklearn", "torch", "matplotlib", "numba", "cv2"}


def loaded_by(*arguments):
    "Run the real entry point; return what it printed on stderr and the heavy libraries that it loaded."
    script = "import atexit, sys, tobrep.cli; atexit.register(lambda: print(*sys.modules)); tobrep.cli.main()"
    done = subprocess.run(
        [sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stderr, HEAVY.intersection(done.stdout.splitlines()[-1].split())


def test_help_loads_no_numerical_library():
    assert loaded_by("fit", "--help")[1] == set()


def test_predict_counts_on_stderr_and_loads_only_what_it_needs(batches, tmp_path):
    tobrep.fit("redrying", batches(), "moisture", tmp_path / "m.model", model="ridge")
    batches(1).assign(drum=200).to_csv(tmp_path / "new.csv", index=False)
    stderr, loaded = loaded_by(
        "predict", tmp_path / "m.model", tmp_path / "new.csv", "-o", tmp_path / "out.csv"
    )
    assert (
        stderr
        == "10 of 10 rows are outside the model's domain (see in_domain). Past their training range: drum.\n"
    )
    assert not loaded & {"torch", "matplotlib", "cv2", "numba"}


def test_no_papers_models_load_an_image_library_or_numba():
    modules = (
        "maturity.job.models",
        "curing.job.stage_models",
        "hyperspectral.job.transfer",
        "apply.predicting",
    )
    script = f"import sys, {', '.join(f'tobrep.{name}' for name in modules)}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"numba", "cv2", "av", "torch", "scipy.signal"}.intersection(loaded.split())


@pytest.mark.parametrize("name", ["simulate", "measure", "fit", "predict", "update"])
def test_commands_have_the_parameters_of_their_functions(name):
    command, function = (set(inspect.signature(getattr(owner, name)).parameters) for owner in (cli, tobrep))
    assert command - set(all_options()) == function - {"options", "summary"}
    assert ("overlays" in command) == ("options" in function)
    assert ("maps" in command) == (name == "predict")


def test_version(tobrep_cli):
    assert tobrep_cli("--version").stdout.startswith("tobrep 0.")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit redrying [red]log[/x].csv --target y -o m", f"{Path('[red]log[/x].csv')} does not exist"),
        ("fit drying log.csv --target y -o m", "Did you mean 'redrying'"),
        ("fit redrying log.csv --target moisture --model forest -o m", "Unknown model 'forest'"),
        ("fit redrying log.csv --target moisture --jobs 0 -o m", "1 or more"),
        ("fit redrying log.csv --target moisture -o .", "is a folder"),
        ("predict log.csv log.csv -o out.csv", "not a tobrep model file"),
        ("predict none.model log.csv -o out.csv", "no model file"),
        ("predict none.model log.csv -o out.json", "must end in .csv"),
        ("measure redrying log.csv -o out.csv", "no raw files"),
        ("measure hyperspectral log.csv -o out.csv", "a table already"),
        ("fit hyperspectral log.csv --target moisture --white w.hdr -o m", "applies to raw files"),
        ("simulate redrying log.csv", "is a file"),
        (
            "simulate redrying log.csv/below",
            "Error: log.csv" if sys.platform == "win32" else "log.csv/below: Not a directory",
        ),
        ("reproduce --set seed", "NAME=VALUE"),
    ],
)
def test_a_refusal_is_one_plain_line(batches, tobrep_cli, line, message):
    batches().to_csv("log.csv", index=False)
    result = tobrep_cli(line, status=1)
    [printed] = result.stderr.splitlines()
    assert printed.startswith("Error: ")
    assert message in printed
    assert list(Path().iterdir()) == [Path("log.csv")]


def test_measure_loads_no_model_library(tmp_path):
    photo = np.full((40, 40, 3), 235, np.uint8)
    photo[10:30, 10:30] = (70, 140, 50)
    write_photo(tmp_path / "leaf.png", photo)
    loaded = loaded_by("measure", "maturity", tmp_path / "leaf.png", "-o", tmp_path / "out.csv")[1]
    assert not loaded & {"sklearn", "torch", "matplotlib"}


def test_diff_exits_with_1_when_a_metric_moved(tobrep_cli):
    for folder, value in [("old", 1.0), ("new", 2.0)]:
        Path(folder, "redrying").mkdir(parents=True)
        Path(folder, "redrying/metrics.json").write_text(json.dumps({"metrics": {"rmse": value}, "run": {}}))
    assert "No metric moved" in tobrep_cli("diff old old").stdout
    assert "rmse" in tobrep_cli("diff old new", status=1).stdout


@pytest.mark.parametrize(("error", "status"), [(None, 0), ("cell 3 failed", 1)])
def test_reproduce_passes_its_options_on_and_reports_failure(tobrep_cli, monkeypatch, error, status):
    calls = []

    def record(*arguments):
        calls.append((*arguments, os.environ["TOBREP_JOBS"]))
        return [SimpleNamespace(error=None), SimpleNamespace(error=error)]

    monkeypatch.setattr("tobrep.replication.runner.reproduce", record)
    tobrep_cli("reproduce curing --data public --seed 3 --set noise=a=b --out here --jobs 3", status=status)
    assert calls == [(["curing"], "public", "quick", 3, {"noise": "a=b"}, Path("here"), None, "3")]

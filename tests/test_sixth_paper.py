"""A further paper is a folder, a report and one line in the list of papers."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pandas as pd

ROOT = Path(__file__).parents[1]

DECLARATION = """
from dataclasses import dataclass

from tobrep.core.paper import Options, option
from tobrep.core.paper import DataSet, Paper
from tobrep.core.settings import Settings


@dataclass(frozen=True, kw_only=True)
class ToySettings(Settings):
    bales: int = 40


@dataclass(frozen=True)
class ToyOptions(Options):
    tare: float | None = option("positive number", "KG", "The weight of the wrapping.")


@dataclass(frozen=True)
class Bales:
    source: str
    table: object


def simulated(settings):
    import numpy as np
    import pandas as pd

    weight, noise = np.random.default_rng(settings.seed).normal(size=(2, settings.bales))
    return Bales("toy bales", pd.DataFrame({"weight": 50 + weight, "price": 20 + 3 * weight + noise}))


class Toy(Paper):
    settings, options, headline, suffixes = ToySettings, ToyOptions, "ridge", (".kg",)

    def data_sets(self):
        return [DataSet("synthetic", simulated, tobacco=False)]

    def simulate(self, folder, seed):
        simulated(ToySettings(data="", profile="", seed=seed)).table.to_csv(folder / "bales.csv", index=False)
        (folder / "new.kg").write_text("53")

    def measurer(self, options):
        import pandas as pd

        return lambda path: pd.DataFrame({"weight": [float(path.read_text()) - options.tare]})

    def default_inputs(self, table):
        return ["weight"]

    def candidates(self, task):
        from tobrep.learn import RidgeRegressor

        return {"ridge": RidgeRegressor()}


PAPER = Toy()
"""

RECORD = """
citation = "A toy"
[claims]
1 = { kind = "method", above = 0, text = "A line beats the mean." }
"""

REPORT = """
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression

from tobrep.evaluate import Dataset, evaluate, held_out_groups
from tobrep.evaluate.scores import rmse
from tobrep.replication import Report
from tobrep.toy.paper import simulated

report = Report("toy", data, profile, seed, out, overrides)
bales = report.use(simulated(report.settings)).table
dataset = Dataset(bales[["weight"]].to_numpy(), bales["price"].to_numpy())
models = {"line": LinearRegression(), "mean": DummyRegressor()}
results = evaluate(dataset, models, held_out_groups(bales.index.to_numpy()), report.settings.repeat_seeds(1))
report.table(1, results.table({"RMSE": rmse}), "Scores.", track=True)
report.ledger.enter("1", results.gain("line", over="mean", metric=rmse), "held-out")
report.finish("Done.")
"""

COMMANDS = """
from tobrep.cli import app

for line in [
    "reproduce toy --profile full --set bales=60 --out out",
    "diff out out",
    "simulate toy example",
    "fit toy example/bales.csv --target price -o toy.model",
    "predict toy.model example/new.kg --tare 2 -o price.csv",
]:
    assert not app(line.split(), standalone_mode=False), line
"""


def add_the_toy_paper(project):
    (project / "tobrep/toy").mkdir()
    (project / "tobrep/toy/paper.py").write_text(DECLARATION)

    (project / "data/published").mkdir(parents=True)
    (project / "data/published/toy.toml").write_text(RECORD)
    pattern = nbformat.read(ROOT / "reports/notebooks/redrying.ipynb", 4)
    pattern.cells = [pattern.cells[1], nbformat.v4.new_code_cell(REPORT)]
    (project / "reports/notebooks").mkdir(parents=True)
    nbformat.write(pattern, project / "reports/notebooks/toy.ipynb")

    papers = project / "tobrep/core/paper.py"
    papers.write_text(papers.read_text("utf-8").replace("\nPAPERS = (", '\nPAPERS = ("toy", '), "utf-8")


def test_every_command_serves_a_toy_paper(tmp_path):
    shutil.copytree(ROOT / "tobrep", tmp_path / "tobrep")
    shutil.copy(ROOT / "settings.ini", tmp_path)
    add_the_toy_paper(tmp_path)
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "TOBREP_JOBS": "1", "PYTHONUTF8": "1"}
    done = subprocess.run(
        [sys.executable, "-c", COMMANDS], cwd=tmp_path, env=environment, capture_output=True, encoding="utf-8"
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert pd.read_csv(tmp_path / "out/toy/claims.csv")["verdict"].tolist() == ["supported"]
    assert abs(pd.read_csv(tmp_path / "price.csv")["prediction"].item() - 23) < 0.7

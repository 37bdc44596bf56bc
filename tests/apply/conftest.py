import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from tobrep.cli import app


@pytest.fixture
def tobrep_cli(tmp_path, monkeypatch):
    "Runs a command line in a fresh folder. Any exception but a clean exit fails the test."
    monkeypatch.chdir(tmp_path)

    def run(line, *more, status=0):
        result = CliRunner().invoke(app, [*line.split(), *map(str, more)], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def batches():
    "Makes a table in which moisture follows two settings, with an offset for each batch."

    def make(n_batches=6, rows=10, seed=0, offset=0.0):
        rng = np.random.default_rng(seed)
        batch = np.repeat(np.arange(n_batches), rows)
        drum, feed = rng.uniform(50, 70, len(batch)), rng.uniform(900, 1100, len(batch))
        noise = rng.normal(0, 0.1, len(batch)) + rng.normal(0, offset, n_batches)[batch]
        moisture = 13 - drum / 10 + feed / 200 + noise
        return pd.DataFrame({"batch": batch, "drum": drum, "feed": feed, "moisture": moisture})

    return make

"""`tobrep predict` on a small table, as a command, against `python -c "import pandas, sklearn"`.

Each paper's model is the one that `fit` keeps for its example, and the table is the example's first 100 rows.
Both sides start a new Python, with bytecode cached as after an installation.

The command has to import both libraries too, and then Typer and our own modules. It wins that time back:
it imports `scipy.stats` only if it is used, and spares the imported modules Python's garbage collection.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd
from examples import ROLES, example_table
from harness import Race

import tobrep

ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
run = partial(subprocess.run, check=True, capture_output=True, env=ENVIRONMENT)


def race(paper: str, folder: Path) -> Race:
    model, rows, output = (folder / name for name in ("fitted.model", "rows.csv", f"{paper}.csv"))
    table = example_table(paper, folder)
    name = tobrep.fit(paper, table, output=model, **ROLES[paper]).predictors[0].name
    table[:100].to_csv(rows, index=False)

    def answers_every_row(*_: object) -> None:
        assert len(pd.read_csv(output)["prediction"]) == len(table[:100])

    return Race(
        f"`predict` as a command, {paper} ({name})",
        "importing pandas and scikit-learn",
        1,
        lambda: run([Path(sys.executable).with_name("tobrep"), "predict", model, rows, "-o", output]),
        lambda: run([sys.executable, "-c", "import pandas, sklearn"]),
        answers_every_row,
        rounds=3,
    )


def races(folder: Path) -> Iterator[Race]:
    return (race(paper, folder) for paper in ROLES)

"""The soft sensor a row at a time, against process-improve's adaptive PLS, if that is installed.

Both learn from 3,000 rows of the simulated redryer, with a lab value on every tenth, and then answer 1,000
rows one by one. Ours is a new `Live` that takes each row as a dictionary, screens it, lags it, and gives an
interval and the domain too. numba's start, which each process pays once, falls in the checked first call.
Our error must be at most 5 % above the peer's.
"""

import warnings
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Race

import tobrep
from tobrep.core.arrays import Floats
from tobrep.learn.lags import window_means, windows_up_to
from tobrep.redrying.simulator.redryer import simulate_log

LEARNED, ANSWERED, EVERY, COMPONENTS = 3000, 1000, 10, 4


def races(folder: Path) -> Iterator[Race]:
    if not find_spec("process_improve"):
        return
    peer = import_module("process_improve.multivariate._adaptive").AdaptivePLS
    log = simulate_log(LEARNED + ANSWERED)
    X, truth = log.iloc[:, 1:-1].to_numpy(), log["outlet_moisture"].to_numpy()
    log["outlet_moisture"] = log["outlet_moisture"][::EVERY]
    model = tobrep.fit("redrying", log[:LEARNED], "outlet_moisture", time="time")
    rows, places = log[LEARNED:].to_dict("records"), np.arange(len(X))

    def ours() -> Floats:
        live = tobrep.Live(model)
        with warnings.catch_warnings(action="ignore"):
            return np.array([live.predict(row)["prediction"] for row in rows])

    def theirs(inputs: Floats) -> Floats:
        """It gets its lagged inputs ready-made, and its quickest setting."""
        learned = (pd.DataFrame(values[:LEARNED:EVERY]) for values in (inputs, truth))
        pls = peer(COMPONENTS, adaptive_spe_limit=False).fit(*learned)
        labs = {row: truth[row, None] for row in places[::EVERY]}
        return np.ravel([pls.update(inputs[row], labs.get(row)).prediction for row in places[LEARNED:]])

    def as_good(our_answers: Floats, their_answers: Floats) -> None:
        errors = [np.std(answers - truth[LEARNED:]) for answers in (our_answers, their_answers)]
        assert errors[0] < 1.05 * errors[1], errors

    lagged = window_means(X, places, places, windows_up_to(64))
    for name, inputs in {"the same 128 lagged inputs": lagged, "the 16 inputs without lags": X}.items():
        yield Race(
            "Soft sensor, 1,000 single rows",
            f"adaptive PLS on {name}",
            2,
            ours,
            partial(theirs, inputs),
            as_good,
        )

"""A simulated table for each paper, with the roles of its columns."""

from pathlib import Path

import pandas as pd

import tobrep
from tobrep.hyperspectral.simulator.laboratory import Camera, drying_trial, mean_spectra
from tobrep.io.tables import read_table

ROLES = {
    "maturity": {"target": "label", "group": "year"},
    "curing": {"target": "stage", "group": "cure"},
    "threshing": {"target": "large_share", "group": "batch"},
    "redrying": {"target": "outlet_moisture", "time": "time"},
    "hyperspectral": {"target": "moisture", "group": "sample"},
}


def spectra_table(n_rows: int, n_bands: int, seed: int = 0) -> pd.DataFrame:
    """The mean spectra of a drying trial, which images a sample about four times."""
    scenes, wavelengths = drying_trial(n_rows // 4 + 1, seed)[:n_rows], Camera(bands=n_bands).wavelengths
    labels = pd.DataFrame([(scene.sample, scene.label) for scene in scenes], columns=["sample", "moisture"])
    return labels.join(
        pd.DataFrame(mean_spectra(scenes, wavelengths), columns=[f"{nm:g}" for nm in wavelengths])
    )


def example_table(paper: str, folder: Path) -> pd.DataFrame:
    """The rows that `fit` learns from in the paper's example, which is written into `folder`."""
    if paper == "hyperspectral":
        return spectra_table(100, 128)
    tobrep.simulate(paper, files := folder / paper)
    if paper == "maturity":
        return tobrep.measure(paper, files / "photos", labels=files / "labels.csv")
    if paper == "curing":
        return tobrep.measure(
            paper, files / "cures", labels=files / "stages.csv", sensors=files / "sensors.csv"
        )
    if paper == "threshing":
        tobrep.measure(
            paper, files / "boards", output=files / "a.csv", labels=files / "labels.csv", mm_per_px=0.5
        )
        return read_table(files / "a-summary.csv")
    return read_table(files / "log.csv")

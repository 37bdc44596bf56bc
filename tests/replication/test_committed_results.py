"""The committed results are whole."""

import json
from pathlib import Path

import pandas as pd
import pytest

from tobrep.core.paper import PAPERS
from tobrep.replication.claims import STAND_INS, read_published

REPORTS = Path(__file__).parents[2] / "reports"


@pytest.mark.parametrize("data", STAND_INS)
@pytest.mark.parametrize("paper", PAPERS)
def test_every_table_figure_and_claim_is_there(paper, data):
    folder = REPORTS / data / paper
    settings = json.loads((folder / "metrics.json").read_bytes())["run"]["settings"]
    assert (settings["profile"], settings["data"]) == ("full", data)
    page = (folder / "README.md").read_text("utf-8")
    for kind, suffix in (("table", "csv"), ("figure", "png")):
        for number in range(1, read_published(paper)[f"{kind}s"] + 1):
            excused = data == "public" and f"**{kind.capitalize()} {number}.** Not produced." in page
            assert (folder / f"{kind}-{number}.{suffix}").exists() or excused

    claims = pd.read_csv(folder / "claims.csv", dtype={"claim": str})
    assert set(claims["claim"]) == set(read_published(paper)["claims"])
    if data == "synthetic":
        assert claims.loc[claims["kind"] == "method", ["low", "high"]].notna().all(axis=None)

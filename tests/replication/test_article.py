"""The committed article is what the committed results generate, and new results cannot leave it false."""

import re
import shutil
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
from bs4 import BeautifulSoup

from tobrep.core.paper import PAPERS
from tobrep.replication import article
from tobrep.replication.article import README_BLOCK, Language, Part, write_article

ROOT = Path(__file__).parents[2]


def copy_of_the_results(project):
    shutil.copytree(ROOT / "reports", project / "reports", ignore=only_the_inputs)
    (project / "benchmarks").mkdir()
    shutil.copy(ROOT / "benchmarks/results.md", project / "benchmarks")
    for readme in ROOT.glob("README*.md"):
        text, blocks = README_BLOCK.subn(r"\1", readme.read_text("utf-8"))
        assert blocks == len(Language("en").pages["readme"])
        (project / readme.name).write_text(text, "utf-8")
    return project / "reports"


def only_the_inputs(folder, names):
    wanted = {"synthetic", "public", "scorecard.md", "metrics.json", *PAPERS}
    return [name for name in names if name not in wanted and not name.endswith(".csv")]


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    return write_article(copy_of_the_results(tmp_path_factory.mktemp("project")))[0].parent


def words_of(file):
    "What a reader sees, without the style or the coordinates, which change with the libraries."
    text = file.read_text("utf-8")
    if file.suffix == ".svg":
        return re.findall(r">([^<]+)</text>", text)
    return text if file.suffix == ".md" else BeautifulSoup(text, "html.parser").get_text()


def test_the_committed_article_is_fresh(fresh):
    for pattern in ("README*.md", "reports/README*.md", "reports/article*.html", "reports/forest/*"):
        committed, written = (
            {file.name: words_of(file) for file in root.glob(pattern)} for root in (ROOT, fresh.parent)
        )
        assert written and committed == written, "run `make article`"


def test_both_languages_give_the_same_figures(fresh):
    def figures(name):
        prose = re.sub(r"doi:\S+", "", (fresh / name).read_text("utf-8"))
        return Counter(re.findall(r"−?\d+\.\d+", prose))

    assert figures("README.md") and figures("README.md") == figures("README.zh.md")


def change_verdict(folder, claim, verdict):
    claims = pd.read_csv(folder / "claims.csv", dtype={"claim": str})
    claims.loc[claims["claim"] == claim, "verdict"] = verdict
    claims.to_csv(folder / "claims.csv", index=False)


def test_a_new_verdict_changes_its_sentence_or_stops_the_article(tmp_path):
    results = copy_of_the_results(tmp_path)
    change_verdict(results / "public/curing", "3d", "contradicted")
    assert "wavelet ELM trails the plain one" in Part("curing", results, Language("en")).words["section"]
    change_verdict(results / "synthetic/curing", "3d", "negligible")
    with pytest.raises(ValueError, match=r"Reword curing\.article\.toml.*over_elm\.verdict"):
        write_article(results)
    assert not (results / "README.md").exists()


def test_a_paper_without_words_of_its_own_is_still_listed(tmp_path, monkeypatch):
    results = copy_of_the_results(tmp_path)
    for data in ("synthetic", "public"):
        shutil.copytree(results / data / "redrying", results / data / "toy")
    monkeypatch.setattr(article, "PAPERS", ("redrying", "toy"))
    page = article.compose(results, "en")["README.md"]
    assert "two papers" in page and "](synthetic/toy/README.md)" in page

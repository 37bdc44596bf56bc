"""The committed reports as pages, in a real browser on a phone's screen."""

import re
import shutil
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest
from playwright.sync_api import sync_playwright

from tobrep.core.paper import PAPERS
from tobrep.replication.article import LANGUAGES
from tobrep.replication.claims import STAND_INS, VERDICTS
from tobrep.replication.pages import write_index, write_pages

REPORTS = Path(__file__).parents[2] / "reports"
PHONE = {"width": 390, "height": 844}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    "A copy of reports/ with the HTML pages that `reproduce` writes and git leaves out."
    copy = shutil.copytree(
        REPORTS, tmp_path_factory.mktemp("site") / "reports", ignore=shutil.ignore_patterns(".*", "latest")
    )
    for data in STAND_INS:
        for paper in PAPERS:
            write_pages((copy / data / paper / "README.md").read_text("utf-8"), copy / data / paper)
        write_index(copy / data)
    return copy


@pytest.fixture(scope="module")
def phone():
    programs = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    if not (program := next(programs, None)):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser.new_page(viewport=PHONE, offline=True)
        browser.close()


def right_edge(element):
    box = element.bounding_box()
    return box["x"] + box["width"]


def check_any_page(phone):
    assert phone.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert phone.evaluate("[...document.images].every(i => i.naturalWidth > 0 && i.src.startsWith('data:'))")
    # The table of settings quotes each value exactly, as a user would type it.
    results = re.sub(r"(?s)Table S\d+: settings\..*?Every claim", "", phone.inner_text("body"))
    assert re.findall(r"\d[eE][-+]\d", results) == []
    assert (
        phone.evaluate("""[...document.querySelectorAll('a[href^="#"]')]
        .map(a => decodeURI(a.hash.slice(1))).filter(id => !document.getElementById(id))""")
        == []
    )

    picture = phone.locator("img").first
    picture.click()
    assert picture.bounding_box()["width"] > 2 * PHONE["width"]
    assert phone.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    picture.click(position={"x": 20, "y": 20})
    assert right_edge(picture) <= PHONE["width"]


@pytest.mark.parametrize("data", STAND_INS)
@pytest.mark.parametrize("paper", PAPERS)
def test_a_report_reads_well_on_a_phone(phone, site, data, paper):
    phone.goto((site / data / "index.html").as_uri())
    phone.click(f'a[href="{paper}/report.html"]')
    phone.wait_for_url(f"**/{paper}/report.html")
    check_any_page(phone)

    text = phone.inner_text("body")
    assert text.index("What we found") < text.index("Contents") < text.index("Table 1")
    verdicts = phone.locator("table").first
    assert set(verdicts.locator("td:first-child").all_inner_texts()) <= set(VERDICTS)
    assert right_edge(verdicts.locator("td").last) <= PHONE["width"]

    links = phone.evaluate("[...document.links].map(a => a.href)")
    files = {Path(url2pathname(urlsplit(link).path)) for link in links}
    assert [file for file in files if not file.exists()] == []
    assert {site / data / "index.html", *(site / data / paper).glob("*.csv")} <= files
    assert phone.evaluate("""[...document.querySelectorAll('table')].slice(1)
        .every(table => table.previousElementSibling.querySelector('a[href$=".csv"]'))""")


@pytest.mark.parametrize("mark", LANGUAGES.values())
def test_the_article_reads_well_on_a_phone(phone, mark):
    phone.goto((REPORTS / f"article{mark}.html").as_uri())
    check_any_page(phone)
    assert "**" not in phone.inner_text("body"), "Markdown's bold cannot end in a Chinese full stop"


def test_no_words_run_off_the_plots_of_the_article(phone):
    for plot in (REPORTS / "forest").glob("*.svg"):
        phone.goto(plot.as_uri())
        cut_off = phone.evaluate("""[...document.querySelectorAll('text')]
            .filter(text => text.getBoundingClientRect().right > document.rootElement.width.baseVal.value)
            .map(text => text.textContent)""")
        assert cut_off == [], plot.name

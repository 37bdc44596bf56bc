"""The manual's examples run, it covers every option in both languages, and its links lead somewhere."""

import re
import shlex
import shutil
from functools import cache
from pathlib import Path
from threading import Event

import pytest
from typer.main import get_command
from typer.testing import CliRunner

import tobrep
from tobrep.cli import app
from tobrep.core.paper import PAPERS

ROOT = Path(__file__).parents[1]
MANUAL = sorted(ROOT.glob("docs/*.md"))
PAGES = sorted({*ROOT.glob("*.md"), *MANUAL, *ROOT.glob("[!.]*/README*.md")})
COMMANDS = get_command(app).commands


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def steps_in(text):
    "Each line of the shell blocks, and each Python block whole, as (language, code)."
    for language, block in re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL):
        for code in block.splitlines() if language == "sh" else [block]:
            yield language, code


def find_examples():
    """The steps under each `##` heading, which run in one folder.

    Outside the manual, only a block that makes its own files is an example. An example that is
    the start of another, or the same in another language, runs as part of that one.
    """
    names = {}
    for page in PAGES:
        text = page.read_text("utf-8")
        if page in MANUAL:
            parts = text.split("\n## ")
        else:
            parts = re.findall(r"```sh\ntobrep simulate .*?```", text, re.DOTALL)
        for number, part in enumerate(parts):
            names.setdefault(tuple(steps_in(part)), f"{name_of(page)}-{number}")
    return {
        name: steps
        for steps, name in names.items()
        if not any(other != steps and other[: len(steps)] == steps for other in names)
    }


EXAMPLES = find_examples()


def run(*arguments):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    "The folder of a paper's example files. Several examples start from the same ones."

    @cache
    def folder_of(paper):
        folder = tmp_path_factory.mktemp(paper)
        run("simulate", paper, str(folder))
        return folder

    return folder_of


@pytest.fixture
def following_ends(monkeypatch):
    "`--follow` stops once it has caught up, where a user would press Ctrl-C."
    predict, stop = tobrep.predict, Event()
    stop.set()

    def predict_and_stop(*arguments, follow=False, **options):
        return predict(*arguments, follow=follow and stop, **options)

    monkeypatch.setattr(tobrep, "predict", predict_and_stop)


@pytest.mark.parametrize("name", EXAMPLES)
def test_example(name, simulated, following_ends, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TOBREP_JOBS", "1")
    variables = {}
    for language, code in EXAMPLES[name]:
        if language == "python":
            exec(code, variables)
            continue
        match shlex.split(code):
            case ["cd", folder]:
                monkeypatch.chdir(folder)
            case ["tobrep", "simulate", paper, folder]:
                shutil.copytree(simulated(paper), folder)
            case ["tobrep", *arguments]:
                run(*arguments)
                if "-o" in arguments:
                    assert Path(arguments[arguments.index("-o") + 1]).stat().st_size
            case _:
                pytest.fail(f"This line of an example cannot be run: {code}")


def test_every_paper_and_every_command_for_own_files_has_an_example():
    text = (ROOT / "docs/own-data.md").read_text("utf-8")
    assert set(re.findall(r"(?m)^tobrep fit (\w+)", text)) == set(PAPERS)
    assert set(COMMANDS) - set(re.findall(r"(?m)^tobrep (\w+)", text)) == {"reproduce", "diff"}


@pytest.mark.parametrize("page", ["own-data", "commands"])
def test_both_languages_show_the_same(page):
    english, chinese = ((ROOT / f"docs/{page}{suffix}").read_text("utf-8") for suffix in (".md", ".zh.md"))
    assert list(steps_in(chinese)) == list(steps_in(english))
    for pattern in (r"(?<!`)`([^`\n]+)`", r"(?m)^(#+ |- |\| )"):  # names; headings, list items and rows
        assert sorted(re.findall(pattern, chinese)) == sorted(re.findall(pattern, english))


@pytest.mark.parametrize("page", ["commands.md", "commands.zh.md"])
def test_every_command_and_option_is_documented(page):
    text = (ROOT / "docs" / page).read_text("utf-8")
    assert set(re.findall(r"(?m)^## ([a-z]+)$", text)) == set(COMMANDS)
    options = {flag for command in COMMANDS.values() for option in command.params for flag in option.opts} | {
        "--help",
        "--version",
    }
    assert set(re.findall(r"--[a-z][a-z-]*", text)) == {flag for flag in options if flag.startswith("--")}


def test_the_listed_estimators_import_and_need_no_arguments():
    rows = re.findall(r"(?m)^\| `tobrep\.(\w+)` \|(.*)", (ROOT / "docs/python.md").read_text("utf-8"))
    assert {package for package, _ in rows} >= set(PAPERS)
    for package, names in rows:
        for name in re.findall(r"`(\w+)`", names):
            assert getattr(getattr(tobrep, package), name)().get_params() is not None


def anchors_in(page):
    "The anchors that GitHub gives to the headings."
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text("utf-8"))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)", page.read_text("utf-8")):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors_in(target)):
            broken.append(link)
    assert broken == []

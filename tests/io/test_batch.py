from pathlib import Path

import pandas as pd
import pytest

from tobrep.core.errors import InputError
from tobrep.core.parallel import workers
from tobrep.io.batch import find_files, measure_files


@pytest.fixture
def make(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def make(*names, content="1"):
        for name in names:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(content)

    return make


def strips(file):
    assert file.is_absolute()  # a worker on a cluster has another working folder
    if (text := file.read_text()) == "bad":
        raise InputError(f"{file} is cut short.")
    return pd.DataFrame({"area": list(range(int(text)))})


def measured(*inputs):
    return measure_files(strips, find_files(inputs, [".jpg"]), inputs)


def test_order_suffixes_and_litter(make, link):
    wanted = ["p/leaf2.JPG", "p/Leaf10.jpg", "p/sub/deep/叶.jpg"]
    make(*wanted, "p/._leaf2.jpg", "p/Thumbs.db", "p/.git/a.jpg", "p/__MACOSX/a.jpg", "p/notes.txt")
    link("p/sub/loop", "..")
    assert find_files("p", [".jpg"]) == list(map(Path, wanted))
    assert find_files(["p/Thumbs.db", "p/leaf2.JPG", "p/../p"], [".jpg"])[0] == Path("p/leaf2.JPG")
    assert len(find_files(["p/leaf2.JPG", "p/../p"], [".jpg"])) == 3


def test_nothing_to_find(make):
    make("p/notes.txt")
    with pytest.raises(InputError, match="q does not exist"):
        find_files(["p", "q"], [".jpg"])
    with pytest.raises(InputError, match=r"No file in p ends in \.jpg, \.png"):
        find_files("p", [".jpg", ".png"])


@pytest.mark.parametrize(
    ("inputs", "files", "labels"),
    [
        (["two"], ["over/a.jpg", "ripe/a.jpg"], ["over", "ripe"]),
        (["two/ripe", "two/over"], ["ripe/a.jpg", "over/a.jpg"], ["ripe", "over"]),
        (["two/ripe/a.jpg", "flat/b.jpg"], ["a.jpg", "b.jpg"], ["ripe", "flat"]),
        (["one"], ["c.jpg"], ["ripe"]),
        (["years"], ["2020/ripe/a.jpg", "2021/ripe/a.jpg"], ["ripe", "ripe"]),
        (["loose"], ["a.jpg", "b.jpg"], ["none", "ripe"]),
        (["flat"], ["b.jpg"], None),
        (["two/ripe"], ["a.jpg"], None),
        (["two/ripe/a.jpg"], ["a.jpg"], None),
    ],
)
def test_names_and_labels(make, inputs, files, labels):
    make(
        "two/ripe/a.jpg", "two/over/a.jpg", "flat/b.jpg", "one/ripe/c.jpg", "loose/a.jpg", "loose/ripe/b.jpg"
    )
    make("years/2020/ripe/a.jpg", "years/2021/ripe/a.jpg")
    table = measured(*inputs).complete()
    assert table["file"].tolist() == files
    assert (table["label"].fillna("none").tolist() if "label" in table else None) == labels


@pytest.mark.parametrize("jobs", [1, 2])
def test_bad_and_empty_files_cost_no_others(make, link, jobs):
    make("p/bad.jpg", content="bad")
    make("p/empty.jpg", content="0")
    make("p/good.jpg", content="2")
    link("p/lost.jpg", "nowhere")
    with workers(jobs):
        batch = measured("p")
    assert batch.table.to_dict("list") == {"file": ["good.jpg"] * 2, "area": [0, 1]}
    assert batch.table["area"].dtype == "int64"
    assert batch.files == list(batch.paths) == ["empty.jpg", "good.jpg"]
    with pytest.raises(
        InputError, match=r"2 of 4 files.*\n.*bad\.jpg is cut short.\nlost\.jpg: No such file"
    ):
        batch.complete()


def test_no_rows_at_all(make):
    make("empty.jpg", content="0")
    make("bad.jpg", content="bad")
    assert measured("empty.jpg").complete().columns.tolist() == ["file", "area"]
    assert measured("bad.jpg").table.empty


def test_a_bug_is_not_taken_for_a_bad_file(make):
    make("a.jpg", content="x")
    with pytest.raises(ValueError, match="invalid literal"):
        measured("a.jpg")

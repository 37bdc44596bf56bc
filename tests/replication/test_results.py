"""A run removes only what an earlier run recorded as its own."""

import pytest

from tobrep.core.errors import InputError
from tobrep.replication.results import RECORD, replacing_results


def run(folder, *names, data=None):
    with replacing_results(folder, data) as draft:
        for name in ("metrics.json", *names):
            (draft / name).write_text("result")


def files(folder):
    return {
        path.name: path.read_text() for path in folder.iterdir() if path.name not in (RECORD, "metrics.json")
    }


def test_a_users_files_and_a_table_that_they_edited_stay(tmp_path):
    run(folder := tmp_path / "paper", "table-1.csv", "table-2.csv", "table-3.csv")
    for name in ("table-mine.csv", "figure-1-annotated.png", "table-3.csv"):
        (folder / name).write_text("mine")
    run(folder, "table-1.csv")
    mine = dict.fromkeys(("table-mine.csv", "figure-1-annotated.png", "table-3.csv"), "mine")
    assert files(folder) == {"table-1.csv": "result"} | mine


def test_the_data_file_is_neither_removed_nor_overwritten(tmp_path):
    run(folder := tmp_path / "paper", "table-1.csv", "table-2.csv")
    with pytest.raises(InputError, match="is the data"):
        run(folder, "table-1.csv", data=folder / "table-1.csv")
    run(folder, "table-1.csv", data=folder / "table-2.csv")
    assert set(files(folder)) == {"table-1.csv", "table-2.csv"}


@pytest.mark.parametrize("has_record", [True, False])
def test_a_notebook_that_runs_by_itself_keeps_the_executed_one(tmp_path, has_record):
    run(folder := tmp_path / "paper", "table-1.csv", "report.ipynb")
    if not has_record:
        (folder / RECORD).unlink()
    run(folder, "table-1.csv")
    assert set(files(folder)) == {"table-1.csv", "report.ipynb"}
    run(folder, "table-1.csv", "report.ipynb")


def test_a_record_cannot_name_a_file_outside_its_folder(tmp_path):
    run(folder := tmp_path / "paper", "table-1.csv")
    (tmp_path / "outside").write_text("result")
    (folder / RECORD).write_text((folder / RECORD).read_text().replace("table-1.csv", "../outside"))
    run(folder)
    assert (tmp_path / "outside").exists()

import pytest

from tobrep.core.errors import InputError
from tobrep.io.writing import atomic


def test_an_interrupted_write_keeps_the_old_file(tmp_path):
    (tmp_path / "a.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic(tmp_path / "a.csv") as temporary:
        temporary.write_text("new")
        raise KeyboardInterrupt
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a.csv", "old")]


def test_folders_are_made_and_the_suffix_is_kept(tmp_path):
    with atomic(tmp_path / "new" / "叶.png") as temporary:
        temporary.write_text(temporary.suffix)
    assert (tmp_path / "new" / "叶.png").read_text() == ".png"


def test_links_and_permissions_survive(tmp_path, link):
    (tmp_path / "real").touch(0o600)
    mode = (tmp_path / "real").stat().st_mode
    link(tmp_path / "link", "real")
    with atomic(tmp_path / "link") as temporary:
        temporary.write_text("new")
    assert (tmp_path / "real").read_text() == "new"
    assert (tmp_path / "real").stat().st_mode == mode


@pytest.mark.parametrize("name", [".", "file/inside.csv"])
def test_a_place_that_cannot_be_written(tmp_path, name):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot be written"), atomic(tmp_path / name):
        pass

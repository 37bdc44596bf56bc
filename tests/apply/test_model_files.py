"""Model files that are damaged, newer, or made to mislead."""

import io
import json
import pickle
import sys
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays, floating_dtypes, integer_dtypes, unicode_string_dtypes
from numpy.testing import assert_equal

from tobrep import InputError, load_model
from tobrep.apply.model import read_model_file, registry, write_model_file
from tobrep.learn.ridge import RidgeRegressor

LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text()
ARRAYS = arrays(floating_dtypes() | integer_dtypes() | unicode_string_dtypes(), (2, 1))
VALUES = st.recursive(
    LEAVES | ARRAYS,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner)
        | st.dictionaries(st.text() | st.integers(), inner, max_size=2)
    ),
    max_leaves=6,
)


@given(VALUES)
def test_values_come_back_as_they_were(tmp_path, value):
    write_model_file(tmp_path / "m", {"value": value})
    assert_equal(restored := read_model_file(tmp_path / "m")["value"], value)
    assert type(restored) is type(value)


@pytest.fixture
def stored(tmp_path):
    X = np.random.default_rng(0).normal(size=(12, 2))
    write_model_file(tmp_path / "m", {"ridge": RidgeRegressor().fit(X, X[:, 0])})
    return tmp_path / "m"


def rewrite(path, header=lambda text: text, array=lambda data: data, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in members.items():
            archive.writestr(name, header(data.decode()) if name == "model.json" else array(data))


def test_a_changed_byte_is_refused_or_changes_nothing(stored):
    whole, weights = stored.read_bytes(), read_model_file(stored)["ridge"].weights_
    refused = 0
    for place in range(0, len(whole), 7):
        stored.write_bytes(whole[:place] + bytes([whole[place] ^ 0x11]) + whole[place + 1 :])
        try:
            assert_equal(read_model_file(stored)["ridge"].weights_, weights)
        except InputError:
            refused += 1
    assert refused > len(whole) / 14


def test_a_newer_format_is_refused(stored):
    rewrite(stored, lambda text: json.dumps(json.loads(text) | {"version": 99}))
    with pytest.raises(InputError, match=r"format 99.*Upgrade"):
        read_model_file(stored)


@pytest.mark.parametrize(
    "name", ["this.s", "pathlib.Path", "tobrep.io.writing.Path", "tobrep.io.batch.Batch"]
)
def test_other_classes_are_refused_without_importing_them(stored, name):
    rewrite(stored, lambda text: text.replace("tobrep.learn.ridge.RidgeRegressor", name))
    with pytest.raises(InputError, match="cannot hold"):
        read_model_file(stored)
    assert "this" not in sys.modules


def test_a_class_that_moved_is_still_found(stored, monkeypatch):
    monkeypatch.delattr("tobrep.learn.ridge.RidgeRegressor")
    monkeypatch.setattr("tobrep.learn.kernel.Moved", RidgeRegressor, raising=False)
    monkeypatch.setitem(registry(), "tobrep.learn.ridge.RidgeRegressor", "tobrep.learn.kernel:Moved")
    assert type(read_model_file(stored)["ridge"]) is RidgeRegressor


def test_no_pickle_is_run(stored, tmp_path):
    class LeavesAMark:
        def __reduce__(self):
            return open, (str(tmp_path / "mark"), "w")

    np.save(buffer := io.BytesIO(), np.array([LeavesAMark()]))
    rewrite(stored, array=lambda _: buffer.getvalue())
    (tmp_path / "pickle").write_bytes(pickle.dumps(LeavesAMark()))
    for path in (stored, tmp_path / "pickle"):
        with pytest.raises(InputError, match="damaged"):
            load_model(path)
    assert not (tmp_path / "mark").exists()


def test_a_file_that_unpacks_to_more_than_its_size_is_refused(stored):
    rewrite(stored, array=lambda data: data + bytes(10**6), compression=zipfile.ZIP_DEFLATED)
    with pytest.raises(InputError, match="compressed"):
        read_model_file(stored)


def test_a_sound_file_without_a_model_is_refused(stored):
    with pytest.raises(InputError, match="not whole"):
        load_model(stored)


def test_a_failed_write_keeps_the_old_file(stored, monkeypatch):
    def disk_full(*_, **__):
        raise OSError(28, "No space left on device")

    before = stored.read_bytes()
    monkeypatch.setattr(np, "save", disk_full)
    with pytest.raises(InputError, match="No space"):
        write_model_file(stored, {"array": np.zeros(3)})
    assert [path.read_bytes() for path in stored.parent.iterdir()] == [before]

import tracemalloc

import numpy as np
import pytest
from cube_files import AXES, CODES, write
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_allclose, assert_array_equal
from spectral.io import envi

from tobrep.core.errors import InputError
from tobrep.io.cubes import open_cube, write_cube

VALUES = np.arange(60, dtype=np.uint16).reshape(3, 4, 5)
cubes = arrays.arrays(st.sampled_from(list(CODES)), arrays.array_shapes(min_dims=3, max_dims=3))


def read(path):
    return open_cube(path).read().transpose(0, 2, 1)


@pytest.mark.parametrize("interleave", AXES)
@pytest.mark.parametrize("dtype", CODES)
def test_every_layout_reads_as_in_spectral_python(tmp_path, interleave, dtype):
    for order, offset in [(0, 0), (1, 16)]:
        path = write(tmp_path / "x.hdr", VALUES.astype(dtype), interleave, order=order, offset=offset)
        assert_array_equal(read(path), VALUES)
        assert_array_equal(read(path), envi.open(path).open_memmap())


@given(cubes, st.sampled_from(list(AXES)), st.integers(0, 1), st.integers(0, 9), st.data())
def test_any_part_of_any_cube(tmp_path, values, interleave, order, offset, data):
    cube = open_cube(write(tmp_path / "x.hdr", values, interleave, order=order, offset=offset))
    lines, bands = (slice(data.draw(st.integers(0, size - 1)), size + 2) for size in values.shape[::2])
    bands = slice(bands.start, bands.stop, data.draw(st.integers(1, 3)))
    assert_array_equal(cube.read(lines, bands), values[lines, :, bands].transpose(0, 2, 1))


@given(cubes)
def test_what_is_written_reads_back(tmp_path, values):
    wavelengths = 900.125 + np.arange(values.shape[1])
    cube = open_cube(write_cube(tmp_path / "x.hdr", [values[:1], values[1:]], wavelengths))
    assert_array_equal(cube.read(), values)
    assert_array_equal(cube.header.wavelengths, wavelengths)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_untidy_header(tmp_path, encoding, newline):
    path = write(tmp_path / "烟叶.hdr", VALUES)
    braces = b"\x81{\x81}".decode("gbk")  # characters whose second bytes are braces
    text = f"""ENVI
        ; samples = 99
        Description = {{片烟 {braces} 样品
          lines = 77 }}
        Samples = 4
        LINES=3
        Bands   = 5 ; after binning
        Data  Type = 12
        interleave = Bil
        Wavelength Units = Nanometers
        wavelength = {{
        ,900
        ; a gap
        ,1000.5, 1100,
        1.2e3,1300,
        }}
        sensor type = 相机"""
    path.write_text(text, encoding=encoding, newline=newline)
    assert_array_equal(read(path), VALUES)
    assert_array_equal(open_cube(path).header.wavelengths, [900, 1000.5, 1100, 1200, 1300])


@pytest.mark.parametrize(
    ("header", "data"),
    [("x.hdr", f"x{suffix}") for suffix in (".raw", ".dat", ".img", ".bil", ".spe", ".cube", "", ".RAW")]
    + [("x.bil.hdr", "x.bil"), ("x.HDR", "x.raw"), ("18.5.hdr", "18.5"), ("18.5.hdr", "18.5.dat")],
)
def test_pair_is_found_from_either_file(tmp_path, header, data):
    write(tmp_path / header, VALUES, data=data)
    for name in (header, data):
        assert_array_equal(read(tmp_path / name), VALUES)


def test_half_a_pair_or_two_data_files(tmp_path):
    path = write(tmp_path / "x.hdr", VALUES)
    (tmp_path / "x.dat").touch()
    with pytest.raises(InputError, match=r"x\.raw or x\.dat"):
        open_cube(path)
    write(tmp_path / "x.dat.hdr", VALUES + 1, data="x.dat")
    assert_array_equal(read(path), VALUES)
    assert_array_equal(read(tmp_path / "x.dat"), VALUES + 1)
    with pytest.raises(InputError, match=r"y\.hdr has no data file"):
        open_cube(path.rename(tmp_path / "y.hdr"))
    with pytest.raises(InputError, match=r"x\.raw has no ENVI header"):
        open_cube(tmp_path / "x.raw")


@pytest.mark.parametrize("unit", ["Micrometers", "um", "µm", "Unknown", None])
def test_micrometres(tmp_path, unit):
    path = write(tmp_path / "x.hdr", VALUES, wavelength=[0.9, 1.001, 1.1, 1.2, 1.45], wavelength_units=unit)
    assert_array_equal(open_cube(path).header.wavelengths, [900, 1001, 1100, 1200, 1450])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"lines": 2}, "holds 120 bytes.*describes 80"),
        ({"lines": 4}, "holds 120 bytes.*describes 160"),
        ({"wavelength": [900, 910, 920, 930]}, "4 wavelengths for 5 bands"),
        ({"wavelength": list("abcde")}, "not all numbers"),
        ({"wavelength_units": "Wavenumber"}, "units` are wavenumber"),
        ({"wavelength_units": "cm-1"}, "units` are cm-1"),
        ({"description": "{never closed"}, "`description` has no closing brace"),
        ({"description": "{never closed\nbbl = {1}"}, "`description` has no closing brace"),
        ({"bbl": "{1, 0}"}, "`bbl` lists 2 values for 5 bands"),
        ({"data_gain_values": "{0.01}", "reflectance_scale_factor": 10}, "disagree"),
        ({"file_compression": 1}, "`file compression`"),
        ({"major_frame_offsets": "{0, 8}"}, "`major frame offsets`"),
        ({"read_procedures": "{spatial, spectral}"}, "`read procedures`"),
        ({"file_type": "ENVI Spectral Library"}, "`file type"),
        ({"samples": None}, "does not give `samples`"),
        ({"samples": -4}, "whole number"),
        ({"samples": "four"}, "should be a number"),
        ({"data_type": 6}, "real types"),
        ({"byte_order": 2}, "0 or 1"),
        ({"reflectance_scale_factor": 0}, "above 0"),
        ({"lines": 10**9}, "pixels are more than the limit"),
        ({"bands": 10**6}, "bands are more than the limit"),
        ({"samples": 10**6, "bands": 5000}, "in a line are more than the limit"),
    ],
)
def test_refusals_name_the_file_and_the_cause(tmp_path, fields, message):
    with pytest.raises(InputError, match=message) as refusal:
        open_cube(write(tmp_path / "x.hdr", VALUES, **fields))
    assert "x.hdr" in str(refusal.value)


def test_a_count_of_the_bands_is_no_wavelength(tmp_path):
    assert open_cube(write(tmp_path / "x.hdr", VALUES, wavelength=range(1, 6))).header.wavelengths is None


@given(st.binary(max_size=30), st.integers(0, 200))
def test_damaged_header_is_read_rightly_or_refused(tmp_path, junk, place):
    path = write(tmp_path / "x.hdr", VALUES)
    text = path.read_bytes()
    path.write_bytes(text[:place] + junk + text[place:])
    try:
        assert open_cube(path).read().size == VALUES.size
    except InputError as error:
        assert "x.hdr" in str(error)


@pytest.mark.parametrize("interleave", AXES)
def test_blocks_cover_the_cube_in_little_memory(tmp_path, monkeypatch, interleave):
    monkeypatch.setattr("tobrep.io.cubes.BLOCK_VALUES", 5000)
    values = np.random.default_rng(0).integers(0, 999, (1001, 50, 40), np.uint16)
    cube = open_cube(write(tmp_path / "x.hdr", values, interleave))
    tracemalloc.start()
    total = sum(int(cube.read(lines).sum()) for lines in cube.blocks())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == values.sum()
    assert peak < values.nbytes / 10


def test_real_dark_frame(public):
    data = public("headwall-frame/darkReference")
    cube = open_cube(public("headwall-frame/darkReference.hdr"))
    assert_array_equal(cube.read(), np.fromfile(data, "<u2").reshape(1, 978, 1600))
    assert_allclose(cube.header.wavelengths[:2], [379.027, 379.663])


def test_a_file_that_was_cut_after_opening_is_named(tmp_path):
    cube = open_cube(write(tmp_path / "x.hdr", VALUES))
    cube.data.write_bytes(bytes(10))
    with pytest.raises(InputError, match=r"x\.raw became shorter"):
        cube.read()

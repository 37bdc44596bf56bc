import struct
import zlib
from datetime import datetime

import cv2
import numpy as np
import PIL.Image
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from PIL import ImageCms, PngImagePlugin

from tobrep.core.errors import InputError
from tobrep.io.photos import exif_time, read_photo, write_photo

COLOURS = np.array([[80, 140, 50], [200, 180, 60], [255, 255, 255], [20, 10, 0], [0, 90, 200], [120, 0, 0]])
# Blocks of 16 pixels come through JPEG almost unchanged.
RGB = COLOURS.reshape(2, 3, 3).repeat(16, 0).repeat(16, 1).astype(np.uint8)
LEAF = RGB[..., 0] == 80
NOISE = np.random.default_rng(0).integers(0, 256, (96, 128, 3), np.uint8)


def save(path, bgr):
    "On Windows, `cv2.imwrite` cannot write under a Chinese name."
    path.write_bytes(cv2.imencode(path.suffix, bgr)[1].tobytes())


def saved(path, array=RGB, mode=None, **options):
    image = PIL.Image.fromarray(array)
    (image.convert(mode, palette=PIL.Image.Palette.ADAPTIVE) if mode else image).save(path, **options)
    return path


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("plain.png", None, {}),
        ("烟叶 1.PNG", None, {}),
        ("palette.png", "P", {}),
        ("opaque.png", "RGBA", {}),
        ("plain.bmp", None, {}),
        ("plain.webp", None, {"lossless": True}),
        ("lzw.tif", None, {"compression": "tiff_lzw"}),
        ("cmyk.tiff", "CMYK", {}),
        ("烟叶.JPG", None, {"quality": 100, "subsampling": 0}),
        ("progressive.jpeg", None, {"quality": 100, "subsampling": 0, "progressive": True}),
        ("cmyk.jpg", "CMYK", {"quality": 100}),
        ("really-png.jpg", None, {"format": "PNG"}),
        ("bad-profile.png", None, {"icc_profile": b"not a profile"}),
    ],
)
def test_every_form_reads_as_the_plain_file(tmp_path, name, mode, options):
    photo = read_photo(saved(tmp_path / name, mode=mode, **options))
    assert_allclose(photo.rgb, RGB.astype(int), atol=2 if "quality" in options else 0)
    assert photo.alpha is None
    assert photo.rgb.dtype == np.uint8
    assert photo.rgb.flags.c_contiguous
    assert photo.rgb.flags.writeable


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("channels", [[1], [0, 1, 2]])
def test_sixteen_bits(tmp_path, suffix, channels):
    path = tmp_path / f"deep{suffix}"
    save(path, RGB[..., channels[::-1]].astype(np.uint16) * 257)
    assert_array_equal(read_photo(path).rgb, np.broadcast_to(RGB[..., channels], RGB.shape))


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("channels", [[1], [0, 1, 2]])
@pytest.mark.parametrize(("bits", "brightest"), [(8, 255), (10, 255), (12, 255), (12, 150), (14, 255)])
def test_fewer_bits_stored_in_sixteen(tmp_path, suffix, channels, bits, brightest):
    rgb = np.minimum(RGB[..., channels], brightest)
    save(tmp_path / f"a{suffix}", np.round(rgb[..., ::-1] / 255 * (2**bits - 1)).astype(np.uint16))
    assert_array_equal(read_photo(tmp_path / f"a{suffix}").rgb, np.broadcast_to(rgb, RGB.shape))


def test_a_dark_photo_is_not_taken_for_a_shallow_one(tmp_path):
    dark = NOISE // 20
    for scale in (256, 257):
        save(tmp_path / "dark.png", dark[..., ::-1].astype(np.uint16) * scale)
        assert_array_equal(read_photo(tmp_path / "dark.png").rgb, dark)
    unclear = np.arange(900, dtype=np.uint16).reshape(30, 30)
    with pytest.raises(InputError, match="reach only 899, and does not say how many bits"):
        read_photo(saved(tmp_path / "unclear.png", unclear))
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"sBIT", bytes([12]))
    assert read_photo(saved(tmp_path / "stated.png", unclear, pnginfo=chunks)).rgb.max() == 56
    assert read_photo(saved(tmp_path / "stated.tif", unclear, tiffinfo={281: 1023})).rgb.max() == 224


@pytest.mark.parametrize(("code", "index"), [(0xFFFF, "R03"), (2, None), (1, "R98"), (0xFFFF, None)])
def test_adobe_rgb_that_only_exif_marks(tmp_path, code, index):
    "sRGB (80, 140, 50) is (102, 139, 60) in Adobe RGB, by hand from the two specifications."
    exif = PIL.Image.Exif()
    exif[0x8769] = {0xA001: code} | ({0xA005: {1: index}} if index else {})
    path = saved(tmp_path / "_DSC1.jpg", np.full((8, 8, 3), (102, 139, 60), np.uint8), exif=exif, quality=100)
    expected = (80, 140, 50) if code == 2 or index == "R03" else (102, 139, 60)
    assert_allclose(read_photo(path).rgb[4, 4], expected, atol=2)


def test_primaries_and_gamma_in_exif_are_applied(tmp_path):
    exif = PIL.Image.Exif()
    exif.update({0x13E: (0.313, 0.329), 0x13F: (0.64, 0.33, 0.21, 0.71, 0.15, 0.06)})
    exif[0x8769] = {0xA001: 65535, 0xA500: 2.2}
    path = saved(tmp_path / "a.jpg", np.full((8, 8, 3), (102, 139, 60), np.uint8), exif=exif, quality=100)
    assert_allclose(read_photo(path).rgb[4, 4], (80, 140, 50), atol=3)


def test_a_png_that_names_display_p3_by_number(tmp_path):
    "The pure red of sRGB is (234, 51, 35) in Display P3."
    data = saved(tmp_path / "a.png", np.full((2, 2, 3), (234, 51, 35), np.uint8)).read_bytes()
    chunk = b"cICP" + bytes([12, 13, 0, 1])
    whole = struct.pack(">I", 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    (tmp_path / "a.png").write_bytes(data[:33] + whole + data[33:])
    assert_allclose(read_photo(tmp_path / "a.png").rgb[0, 0], (255, 0, 0), atol=3)


@pytest.mark.parametrize(("dtype", "cause"), [(np.uint16, "interleaved"), (np.float32, "8 or 16 bits")])
def test_a_tiff_that_cannot_be_read_right_is_refused_by_cause(tmp_path, dtype, cause):
    planes = np.moveaxis(RGB.astype(dtype) * 257, -1, 0)
    tifffile.imwrite(tmp_path / "a.tif", planes, photometric="rgb", planarconfig="separate")
    with pytest.raises(InputError, match=cause):
        read_photo(tmp_path / "a.tif")


@pytest.mark.parametrize(("gamma", "expected"), [(1, 188), (0.45455, 128)])
def test_a_png_gamma_is_applied(tmp_path, gamma, expected):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", struct.pack(">I", round(100_000 * gamma)))
    path = saved(tmp_path / "a.png", np.full((2, 2, 3), 128, np.uint8), pnginfo=chunks)
    assert (read_photo(path).rgb == expected).all()


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp"])
@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({0x9003: "2024:07:21 14:00:00"}, "2024-07-21 14:00"),
        ({0x9003: "2024:07:21 14:00:00", 0x9291: "25", 0x9011: "+08:00"}, "2024-07-21 14:00:00.25+08:00"),
        ({0x9003: "2024:07:21 14:00:00", 0x9291: "  ", 0x9011: "   :  "}, "2024-07-21 14:00"),
        ({0x9003: "2000:01:01 00:04:10"}, None),
        ({0x9003: "0000:00:00 00:00:00"}, None),
        ({0xA001: 1}, None),
    ],
)
def test_exif_time(tmp_path, suffix, tags, expected):
    exif = PIL.Image.Exif()
    exif[0x8769] = tags
    assert exif_time(saved(tmp_path / f"a{suffix}", exif=exif)) == (
        expected and datetime.fromisoformat(expected)
    )


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_grey_gets_three_equal_channels(tmp_path, suffix):
    photo = read_photo(saved(tmp_path / f"grey{suffix}", RGB[..., 1], quality=100))
    assert_array_equal(photo.rgb, RGB[..., [1, 1, 1]])


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
@pytest.mark.parametrize(
    ("orientation", "upright"),
    [
        (2, RGB[:, ::-1]),
        (3, RGB[::-1, ::-1]),
        (4, RGB[::-1]),
        (5, np.rot90(RGB)[::-1]),
        (6, np.rot90(RGB, -1)),
        (7, np.rot90(RGB, -1)[::-1]),
        (8, np.rot90(RGB)),
    ],
)
def test_exif_orientation(tmp_path, suffix, orientation, upright):
    exif = PIL.Image.Exif()
    exif[0x0112] = orientation
    options = {".jpg": {"quality": 100, "subsampling": 0}, ".webp": {"lossless": True}}.get(suffix, {})
    photo = read_photo(saved(tmp_path / f"turned{suffix}", exif=exif, **options))
    assert_allclose(photo.rgb, upright.astype(int), atol=2)


def test_each_kind_of_transparency(tmp_path):
    cut_out = np.dstack([np.where(LEAF[..., None], RGB, 255), LEAF * 255]).astype(np.uint8)
    save(tmp_path / "deep.png", cut_out[..., [2, 1, 0, 3]].astype(np.uint16) * 257)
    palette = PIL.Image.fromarray(LEAF.astype(np.uint8))
    palette.putpalette([255, 255, 255, 80, 140, 50])
    palette.save(tmp_path / "palette.png", transparency=0)
    saved(tmp_path / "keyed.png", cut_out[..., :3], transparency=(255, 255, 255))
    saved(tmp_path / "grey.png", cut_out[..., [0, 3]])
    saved(tmp_path / "plain.tif", cut_out)
    saved(tmp_path / "soft.png", np.dstack([cut_out[..., :3], np.where(LEAF, 250, 30).astype(np.uint8)]))
    for path in tmp_path.iterdir():
        photo = read_photo(path)
        assert_array_equal(photo.alpha, LEAF, path.name)
        assert photo.rgb[photo.alpha, 0].mean() == 80


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_a_colour_profile_is_applied(tmp_path, suffix):
    "A profile whose red and blue primaries are exchanged describes a BGR picture, though its name says sRGB."
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    profile = profile.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")
    path = saved(tmp_path / f"bgr{suffix}", RGB[..., ::-1], icc_profile=profile, quality=100, subsampling=0)
    assert_allclose(read_photo(path).rgb, RGB.astype(int), atol=2)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.jpg", {}),
        ("a.jpg", {"progressive": True}),
        ("a.jpg", {"comment": b"a thumbnail ends \xff\xd9"}),
        ("a.png", {}),
        ("a.tif", {}),
        ("a.tif", {"compression": "tiff_lzw"}),
        ("a.bmp", {}),
        ("a.webp", {}),
    ],
)
@pytest.mark.filterwarnings("ignore:Corrupt EXIF", "ignore:Truncated File")
def test_half_copied_files_are_refused(tmp_path, name, options):
    path = saved(tmp_path / name, NOISE, **options)
    data = path.read_bytes()
    damaged = [data[: int(len(data) * share)] for share in (0, 0.003, 0.5, 0.98)]
    if path.suffix in (".jpg", ".png"):  # Windows reserves the whole length first
        damaged.append(data[: len(data) // 2].ljust(len(data), b"\0"))
    for part in damaged:
        path.write_bytes(part)
        with pytest.raises(InputError, match=f"{name} is damaged"):
            read_photo(path)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
@pytest.mark.parametrize("in_its_place", [b"", b"\xff" * 512], ids=["lost", "erased"])
@pytest.mark.parametrize("share", [0.2, 0.5, 0.8])
def test_a_jpeg_that_lost_a_sector_is_refused(tmp_path, public, options, in_its_place, share):
    leaf = public("avocado/T10_d01_002_a_1.jpg")
    path = saved(tmp_path / "a.jpg", read_photo(leaf).rgb, quality=95, **options)
    data = path.read_bytes()
    start = int(share * len(data))
    path.write_bytes(data[:start] + in_its_place + data[start + 512 :])
    with pytest.raises(InputError, match=r"a\.jpg is damaged"):
        read_photo(path)


def test_a_jpeg_with_much_data_left_over_is_refused(tmp_path):
    path = saved(tmp_path / "a.jpg", NOISE)
    data = path.read_bytes()
    path.write_bytes(data[:-2] + data[-402:])
    with pytest.raises(InputError, match="extraneous bytes"):
        read_photo(path)


def test_a_cameras_habits_are_no_damage(tmp_path):
    path = saved(tmp_path / "a.jpg", NOISE)
    data, expected = path.read_bytes(), np.asarray(PIL.Image.open(path))
    scan = data.rfind(b"\xff\xda")
    for habit in (
        data,
        data[:-2] + bytes(400) + data[-2:],  # a webcam pads its frames
        data.replace(b"\xff\xdb", b"\0\0\xff\xdb", 1),
        data[: scan + 11] + bytes(3) + data[scan + 14 :],  # some phones leave the scan's parameters at zero
        data.replace(b"JFIF\0\1", b"JFIF\0\3"),
    ):
        path.write_bytes(habit)
        assert_array_equal(read_photo(path).rgb, expected)


def test_further_pages_are_counted(tmp_path):
    path = saved(tmp_path / "a.tif", save_all=True, append_images=[PIL.Image.fromarray(NOISE)] * 2)
    with pytest.warns(UserWarning, match="has 3 pages"):
        assert_array_equal(read_photo(path).rgb, RGB)


def test_a_phone_may_append_data_to_a_jpeg(tmp_path):
    path = saved(tmp_path / "motion.jpg")
    expected = read_photo(path).rgb
    path.write_bytes(path.read_bytes() + b"ftypmp42" * 100)
    assert_array_equal(read_photo(path).rgb, expected)


@pytest.mark.filterwarnings("ignore:Image size")
@pytest.mark.parametrize("side", [12_500, 60_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    data = saved(tmp_path / "huge.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    (tmp_path / "huge.png").write_bytes(
        data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]
    )
    with pytest.raises(InputError, match="limit of 150 megapixels"):
        read_photo(tmp_path / "huge.png")


def test_other_refusals_name_the_cause(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read .*missing\.jpg"):
        read_photo(tmp_path / "missing.jpg")
    with pytest.raises(InputError, match="32-bit"):
        read_photo(saved(tmp_path / "float.tif", RGB[..., 0].astype(np.float32)))
    with pytest.raises(InputError, match="cannot hold transparency"):
        write_photo(tmp_path / "leaf.jpg", RGB, LEAF)


@given(
    arrays(np.uint8, st.tuples(st.integers(1, 9), st.integers(1, 9), st.just(3))),
    st.sampled_from([".png", ".tif", ".bmp", ".webp"]),
)
def test_lossless_round_trip(tmp_path, rgb, suffix):
    write_photo(tmp_path / f"a{suffix}", rgb)
    assert_array_equal(read_photo(tmp_path / f"a{suffix}").rgb, rgb)

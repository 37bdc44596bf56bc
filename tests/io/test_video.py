from datetime import UTC, datetime, timedelta, timezone
from fractions import Fraction

import av
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tobrep.core.errors import InputError
from tobrep.io.video import read_frames, recording_start, video_length, write_video

GRAIN = np.random.default_rng(0).integers(0, 40, (32, 300, 1), np.uint8).repeat(3, axis=2)
KINDS = [
    ("a.mp4", "libx264", {}),
    ("fast.mp4", "libx264", {"movflags": "faststart"}),
    ("烟叶: 1.MKV", "libx264", {}),
    ("a.mov", "mpeg4", {}),
    ("a.avi", "libx264", {}),
    ("a.avi", "mjpeg", {}),
    ("a.avi", "mpeg4", {}),
    ("a.webm", "libvpx", {}),
]


def picture(number):
    "Moving grain, beside a patch whose level gives the frame's number."
    rgb = GRAIN[:, number : number + 64].copy()
    rgb[:, :16] = 4 * number + 10
    return rgb


def number_of(rgb):
    return round((rgb[4:-4, 4:12].mean() - 10) / 4)


def record(path, codec="libx264", options=None, ticks=range(60), rotation=0, tags=None, sound=0):
    "A video as other programs write it, at 5 ticks a second, with reordered frames where the codec has them."
    with av.open(str(path), "w", container_options=options or {}) as container:
        container.metadata.update(tags or {})
        settings = {"g": "8", "x264-params": "b-adapt=0:bframes=3:open-gop=1:scenecut=0:qp=10"}
        stream = container.add_stream(codec, 5, settings, width=64, height=32, bit_rate=10**6)
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if rotation:
            stream.set_display_rotation(rotation)
        audio = container.add_stream("aac", 8000, layout="mono") if sound else None
        for number, tick in enumerate(ticks):
            frame = av.VideoFrame.from_ndarray(picture(number), "rgb24")
            frame.pts, frame.time_base = tick, Fraction(1, 5)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if audio:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * sound), np.float32), "fltp", "mono")
            silence.sample_rate, silence.pts = 8000, 0
            container.mux([*audio.encode(silence), *audio.encode()])
    return path


@pytest.mark.parametrize(("name", "codec", "options"), KINDS)
def test_sampling_gives_the_frames_that_a_full_read_gives(tmp_path, name, codec, options):
    path = record(tmp_path / name, codec, options)
    times, frames = zip(*read_frames(path), strict=True)
    assert_allclose(times, np.arange(60) / 5)
    assert [number_of(frame) for frame in frames] == list(range(60))
    for tenths in (1, 2, 7, 14, 15, 16, 17, 30, 46, 59, 118, 500):
        wanted = sorted({-(-due // 2) for due in range(0, 119, tenths)})
        sampled = list(read_frames(path, tenths / 10))
        assert [time for time, _ in sampled] == [times[i] for i in wanted]
        assert_array_equal([frame for _, frame in sampled], [frames[i] for i in wanted])


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.avi", "mjpeg")])
def test_times_follow_a_gap_in_the_recording(tmp_path, name, codec):
    path = record(tmp_path / name, codec, ticks=[*range(10), *range(100, 120)])
    found = [(time, number_of(frame)) for time, frame in read_frames(path, 1.5)]
    assert found == [(0, 0), (1.6, 8), (20, 10), (21, 15), (22.6, 23)]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_sound_may_outlast_the_picture(tmp_path, name):
    assert len(list(read_frames(record(tmp_path / name, ticks=range(10), sound=5)))) == 10


@pytest.mark.parametrize(("name", "codec", "options"), KINDS)
def test_a_half_copied_video_is_refused(tmp_path, name, codec, options):
    path = record(tmp_path / name, codec, options)
    data = path.read_bytes()
    for share in (0, 0.01, 0.5, 0.8):
        part = data[: int(len(data) * share)]
        for damaged in (part, part.ljust(len(data), b"\0")):
            path.write_bytes(damaged)
            with pytest.raises(InputError, match="partly copied"):
                list(read_frames(path, 1000))


@pytest.mark.parametrize("degrees", [90, 180, -90])
def test_a_phone_video_is_turned_upright(tmp_path, degrees):
    _, stored = next(read_frames(record(tmp_path / "plain.mp4", ticks=range(2))))
    _, shown = next(read_frames(record(tmp_path / "turned.mp4", ticks=range(2), rotation=degrees)))
    assert_array_equal(shown, np.rot90(stored, degrees // 90))


@pytest.mark.parametrize(("full_range", "yuv"), [(False, (120, 95, 106)), (True, (121, 90, 102))])
def test_high_definition_colours_follow_bt709(tmp_path, full_range, yuv):
    "RGB (80, 140, 50), encoded by hand with Kr = 0.2126 and Kb = 0.0722."
    with av.open(str(tmp_path / "hd.mp4"), "w") as container:
        stream = container.add_stream("libx264", 5, {"qp": "0"}, width=32, height=32)
        stream.codec_context.colorspace, stream.codec_context.color_range = 1, 1 + full_range
        planes = np.repeat(np.array(yuv, np.uint8), [1024, 256, 256]).reshape(48, 32)
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")), *stream.encode()])
    assert_allclose(next(read_frames(tmp_path / "hd.mp4"))[1][8, 8], (80, 140, 50), atol=2)


def flat_video(path, yuv, size=(32, 32), codec="libx264", bits=8, **tags):
    "One frame of one colour, whose Y, U and V are stored as given."
    with av.open(str(path), "w") as container:
        stream = container.add_stream(
            codec, 5, {"qp": "1", "preset": "ultrafast"}, width=size[0], height=size[1]
        )
        stream.pix_fmt = "yuv420p" if bits == 8 else "yuv420p10le"
        frame = av.VideoFrame(*size, stream.pix_fmt)
        for plane, value in zip(frame.planes, yuv, strict=True):
            plane.update(
                np.full(plane.buffer_size, round(value), "u1" if bits == 8 else "<u2").tobytes()[
                    : plane.buffer_size
                ]
            )
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)
        container.mux([*stream.encode(frame), *stream.encode()])
    return path


BT601, BT709 = (112, 97, 108), (120, 95, 106)  # RGB (80, 140, 50) under each matrix


@pytest.mark.parametrize(
    ("size", "codec", "yuv", "tags"),
    [
        ((1280, 720), "libx264", BT709, {}),
        ((720, 1280), "libx264", BT709, {}),
        ((704, 576), "libx264", BT601, {}),
        ((1280, 720), "libx264", BT601, {"colorspace": 6}),
        ((1280, 720), "mpeg4", BT601, {}),
    ],
)
def test_a_video_that_names_no_matrix_is_read_by_its_size(tmp_path, size, codec, yuv, tags):
    _, frame = next(read_frames(flat_video(tmp_path / "a.mp4", yuv, size, codec, **tags)))
    assert_allclose(frame[8, 8], (80, 140, 50), atol=2)


def hlg_signal(light):
    scene = 0.265 * light
    return np.where(
        scene > 1 / 12, 0.17883 * np.log(np.abs(12 * scene - 0.28467)) + 0.55991, np.sqrt(3 * scene)
    )


def pq_signal(light):
    power = (0.0203 * light) ** 0.1593
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375


@pytest.mark.parametrize(("curve", "encode"), [(18, hlg_signal), (16, pq_signal)])
@pytest.mark.parametrize("rgb", [(190, 150, 40), (80, 140, 50), (240, 240, 240)])
def test_hdr_gives_the_colours_of_an_ordinary_video(tmp_path, curve, encode, rgb):
    "Encoded as ITU-R BT.2087 and BT.2408 say."
    to_2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    red, green, blue = encode(to_2020 @ ((np.divide(rgb, 255) + 0.055) / 1.055) ** 2.4)
    y = 0.2627 * red + 0.6780 * green + 0.0593 * blue
    yuv = 64 + 876 * y, 512 + 896 * (blue - y) / 1.8814, 512 + 896 * (red - y) / 1.4746
    path = flat_video(tmp_path / "a.mov", yuv, bits=10, colorspace=9, color_primaries=9, color_trc=curve)
    assert_allclose(next(read_frames(path))[1][8, 8], rgb, atol=3)


def test_a_curve_that_cannot_be_read_is_named(tmp_path):
    with pytest.raises(InputError, match="transfer curve"):
        next(read_frames(flat_video(tmp_path / "a.mp4", BT601, color_trc=9)))


@pytest.mark.parametrize(
    ("suffix", "codec"), [(".ts", "libx264"), (".ts", "mpeg2video"), (".mpg", "mpeg2video")]
)
def test_clips_whose_clocks_restart_follow_one_another(tmp_path, suffix, codec):
    clips = [record(tmp_path / f"{n}{suffix}", codec, ticks=range(n)).read_bytes() for n in (20, 30, 10)]
    path = tmp_path / "joined.mp4"
    path.write_bytes(b"".join(clips))
    with pytest.warns(UserWarning, match="holds 3 clips"):
        times, frames = zip(*read_frames(path), strict=True)
    assert [number_of(frame) for frame in frames] == [*range(20), *range(30), *range(10)]
    assert_allclose(times, np.arange(60) / 5, atol=0.21)
    assert video_length(path) == pytest.approx(times[-1], abs=0.21)
    with pytest.warns(UserWarning, match="holds 3 clips"):
        assert [number_of(frame) for _, frame in read_frames(path, 3)] == [0, 15, 10, 25]


@pytest.mark.filterwarnings("error")
def test_a_clock_that_wraps_several_times_loses_no_frame(tmp_path):
    "A frame every 9 minutes for three days. The clock wraps every 26.5 hours."
    with av.open(str(tmp_path / "barn.ts"), "w") as container:
        stream = container.add_stream("libx264", Fraction(1, 540), {"g": "8"}, width=64, height=32)
        for number in range(480):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture(number // 8), "rgb24")))
        container.mux(stream.encode())
    found = [(time / 3600, number_of(frame)) for time, frame in read_frames(tmp_path / "barn.ts", 12 * 3600)]
    assert found == [(12 * k, 10 * k) for k in range(6)]
    assert video_length(tmp_path / "barn.ts") == pytest.approx(479 * 540)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("minutes", [10, 60])
def test_rare_frames_of_a_fast_camera_keep_their_times_across_the_wrap(tmp_path, minutes):
    seconds = range(0, 72 * 3600, 60 * minutes)
    with av.open(str(tmp_path / "barn.ts"), "w") as container:
        stream = container.add_stream("libx264", 25, {"g": "8"}, width=64, height=32)
        for second in seconds:
            frame = av.VideoFrame.from_ndarray(picture(0), "rgb24")
            frame.pts, frame.time_base = 25 * second, Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    assert [time for time, _ in read_frames(tmp_path / "barn.ts")] == list(seconds)


def test_recording_start(tmp_path):
    tags = {"creation_time": "2019-09-21T02:00:00Z"}
    assert recording_start(record(tmp_path / "a.mp4", ticks=[0])) is None
    assert recording_start(record(tmp_path / "a.mp4", ticks=[0], tags=tags)) == datetime(
        2019, 9, 21, 2, tzinfo=UTC
    )
    tags["com.apple.quicktime.creationdate"] = "2019-09-21T10:00:00+0800"
    start = recording_start(
        record(tmp_path / "a.mov", "mpeg4", {"movflags": "use_metadata_tags"}, [0], tags=tags)
    )
    assert (start.hour, start.tzinfo) == (10, timezone(timedelta(hours=8)))


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi"])
@pytest.mark.parametrize(("every", "shape"), [(0.04, (32, 48)), (1800, (33, 47))])
def test_written_video_is_repeatable_and_true_to_colour(tmp_path, suffix, every, shape):
    colours = [(80, 140, 50), (200, 180, 60), (120, 70, 30), (240, 240, 240)] * 3
    paths = [tmp_path / f"{name}{suffix}" for name in "ab"]
    for path in paths:
        write_video(path, (np.full((*shape, 3), colour, np.uint8) for colour in colours), every)
    assert paths[0].read_bytes() == paths[1].read_bytes()
    times, frames = zip(*read_frames(paths[0]), strict=True)
    assert_allclose(times, every * np.arange(12))
    assert_allclose(np.mean(frames, axis=(1, 2)), colours, atol=2)


def test_other_refusals_name_the_cause(tmp_path):
    with pytest.raises(InputError, match="Cannot read"):
        next(read_frames(tmp_path / "missing.mp4"))
    with pytest.raises(InputError, match="more than 0"):
        next(read_frames(tmp_path / "a.mp4", 0))
    with pytest.raises(InputError, match="no frames"):
        write_video(tmp_path / "a.mp4", [], 1)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("suffix", "codec"), [(".mpg", "mpeg2video"), (".ts", "libx264")])
def test_joined_clips_under_half_a_second_lose_no_frame(tmp_path, suffix, codec):
    lengths = (2, 1, 3, 2)
    clips = [record(tmp_path / f"a{suffix}", codec, ticks=range(n)).read_bytes() for n in lengths]
    (path := tmp_path / f"joined{suffix}").write_bytes(b"".join(clips))
    with pytest.warns(UserWarning, match="clips, each with its own clock"):
        frames = [frame for _, frame in read_frames(path, 0.01)]
    assert [number_of(frame) for frame in frames] == [number for n in lengths for number in range(n)]

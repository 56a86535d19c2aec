from fractions import Fraction

import av
import numpy as np
import pytest

from labapp.datasets.video import read_video
from labapp.errors import InputError
from tests.support import needs

TIMES_MS = [0, 33, 66, 200, 233, 900]


def write_clip(path, rotation=0, times_ms=TIMES_MS):
    """Red in the top left corner, green elsewhere, in HD's colours and at an uneven rate."""
    pixels = np.full((64, 96, 3), (20, 200, 40), np.uint8)
    pixels[:32, :32] = 220, 30, 30
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", width=96, height=64, time_base=Fraction(1, 1000))
        stream.codec_context.colorspace = 1
        stream.set_display_rotation(rotation)
        for time_ms in times_ms:
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24").reformat(format="yuv420p", dst_colorspace="ITU709")
            frame.pts, frame.time_base = time_ms, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return pixels


@pytest.mark.parametrize("rotation", [0, 90, 180, -90])
def test_a_phones_video_reads_upright_with_its_own_times_and_colours(tmp_path, rotation):
    upright = np.rot90(write_clip(tmp_path / "clip.mp4", rotation), rotation // 90)
    times_s, frames = zip(*read_video(tmp_path / "clip.mp4"), strict=True)
    assert times_s == pytest.approx(np.array(TIMES_MS) / 1000)
    assert frames[0].shape == upright.shape
    assert np.abs(frames[0].astype(int) - upright).mean() < 4


def test_a_video_that_is_cut_short_or_is_none_is_named(tmp_path):
    write_clip(tmp_path / "clip.mkv", times_ms=range(0, 60_000, 100))
    whole = (tmp_path / "clip.mkv").read_bytes()
    for content, message in ((whole[: len(whole) // 2], "is cut short"), (b"hello", "is damaged"), (b"", "is damaged")):
        (tmp_path / "clip.mkv").write_bytes(content)
        with pytest.raises(InputError, match=rf"clip\.mkv {message}"):
            list(read_video(tmp_path / "clip.mkv"))


def test_real_footage_gives_every_frame():
    assert sum(1 for _ in read_video(needs.data("video/intel_asl_walk.mkv"))) == 89

from fractions import Fraction

import av
import numpy as np
import pandas as pd
import pytest

from labapp.analysis.tables import load_frames
from labapp.errors import InputError
from labapp.protocol.footage_table import read_footage_table
from labapp.session.importing import import_footage
from labapp.store.queries import overviews
from labapp.store.upkeep import verify
from tests.support import needs
from tests.support.studies import showings, stored_frames

HEADER = "file,start_s,end_s,subject,distance_m,yaw_deg,patch\n"
TIMES_MS = [0, 100, 200, 300, 340, 380, 420, 460, 500, 900, 1000, 1100]


@pytest.fixture
def table(tmp_path):
    """Beside a video of uneven rate, whose frames carry their number in a corner."""
    scene = np.random.default_rng(0).integers(0, 256, (8, 12, 3), np.uint8).repeat(16, 0).repeat(16, 1)
    with av.open(tmp_path / "Zoë's clip.mov", "w") as container:
        container.metadata["creation_time"] = "2026-05-01T10:00:00Z"
        stream = container.add_stream("png", width=192, height=128, pix_fmt="rgb24", time_base=Fraction(1, 1000))
        stream.codec_context.time_base = Fraction(1, 1000)
        for number, time_ms in enumerate(TIMES_MS):
            pixels = np.roll(scene, 20 * (time_ms > 950), 1)
            pixels[0, 0] = number
            frame = av.VideoFrame.from_ndarray(pixels)
            frame.pts, frame.time_base = time_ms, Fraction(1, 1000)
            container.mux(stream.encode(frame))

    def write(text):
        (tmp_path / "table.csv").write_bytes(text.replace("CLIP", "Zoë's clip.mov").encode())
        return tmp_path / "table.csv"

    return write


def test_frames_are_cut_by_their_own_times(table, lab):
    needs.model("yolov5n.pt")
    rows = "CLIP,0.3,0.5,one,3,,mine\nCLIP,0,0.3,one,3,,Black\nCLIP,0.9,1.15,one,3,,other\n"
    done = import_footage(lab, table(HEADER + rows), ["yolov5n"])
    assert (done.status, done.showings, done.unscored, done.origin) == ("complete", 3, 0, "imported")
    cut = {
        row.patch.name: ([pixels[0, 0, 0] for pixels in stored_frames(lab, row)], row.flags) for row in showings(lab)
    }
    assert cut == {"black": ([0, 1, 2], []), "mine": ([3, 4, 5, 6, 7], []), "other": ([9, 10, 11], ["moved"])}
    frames = load_frames(lab, 1)
    assert frames["captured_at"][4] == "2026-05-01T10:00:00.340000Z"
    assert frames["subject_score"].isna().all(), "with nobody in the picture there is no box, and so no 0"
    assert frames["max_score"].notna().all()


def test_real_footage_becomes_a_session_with_a_report(tmp_path, labapp):
    needs.model("yolov5n.pt")
    video = needs.data("video/intel_asl_walk.mkv")
    rows = [
        f"{video},{start},{start + 0.2},signer,2,0,{patch}"
        for start, patch in ((0, "reference"), (0.5, "mine"), (1, "black"))
    ]
    (tmp_path / "table.csv").write_text(HEADER + "\n".join(rows))
    labapp("import", "table.csv", "--consent", "public footage")
    assert "were not verified" in labapp("export", "latest", "--out", "out").stderr
    frames = pd.read_csv(tmp_path / "out/frames.csv")
    assert set(frames["patch"]) == {"mine", "black"}
    assert frames["subject_score"].min() > 0.5


@pytest.mark.parametrize("times", ["0.6,0.8", "1,9"])
def test_a_row_that_the_video_cannot_fill_imports_nothing(table, lab, times):
    needs.model("yolov5n.pt")
    with pytest.raises(InputError, match="line 3"):
        import_footage(lab, table(f"{HEADER}CLIP,0,0.3,one,3,0,a\nCLIP,{times},one,3,0,b"), ["yolov5n"])
    with lab.reading() as db:
        assert (overviews(db), verify(lab).strays) == ([], [])


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffFile;Start (s);End (s);Subject;Distance (m);Yaw (deg);Patch\r\n"
        "CLIP;0,5;61,5;one;2,5;-30;a\r\n;;;;;;\r\n",
        "Footage: start, end, subject, patch\n\nfile\tstart\tend\tsubject\tdistance\tyaw\tpatch\tnotes\n"
        "CLIP\t0:00.5\t1:01.5\tone\t2.5\t−30°\ta\tdim\n",
        'patch, file, start_s, end_s, subject, distance_m, yaw_deg,\n\na, "CLIP", 0.5, 0:01:01.5, one , "2,5", -30,',
    ],
)
def test_a_table_as_people_save_it_reads_as_the_clean_one(table, text):
    (clean,) = read_footage_table(table(f"{HEADER}CLIP,0.5,61.5,one,2.5,-30,a")).clips.values()
    assert list(read_footage_table(table(text)).clips.values()) == [clean]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("CLIP,0,1,one,3,0,a\nCLIP,0.5,2,one,3,0,b", "line 3: Its times overlap those of line 2"),
        ("CLIP,0,1,one,3,0,a\nCLIP,1,2,one,3,0,a", "line 3: Line 2 has the same subject"),
        ("CLIP,0,1,one,3,0,a\nCLIP,1,2,One,3,0,b", "Spell it one way"),
        ("CLIP,0,1,one,2,5,0,a", "decimal one"),
        ('CLIP,0,"1,500",one,3,0,a', "could have a decimal comma"),
        ("CLIP,2,1,one,3,0,a", "end_s must be after"),
        ("CLIP,0,1,,3,0,a", "'subject' is missing"),
        ("gone.mp4,0,1,one,3,0,a", "no video at"),
        ('CLIP,0,1,one,3,0,"a\nCLIP,1,2,one,3,0,b', "quotation mark is not closed"),
        ("", "no rows"),
    ],
)
def test_a_table_that_is_wrong_or_ambiguous_is_refused(table, rows, message):
    with pytest.raises(InputError, match=message):
        read_footage_table(table(HEADER + rows))


def test_footage_whose_times_run_backwards_is_refused(tmp_path, lab):
    needs.model("yolov5n.pt")
    with av.open(tmp_path / "part.ts", "w") as container:
        stream = container.add_stream("mpeg2video", rate=25, width=64, height=64)
        for frame in [*(av.VideoFrame.from_ndarray(np.zeros((64, 64, 3), np.uint8)) for _ in range(50)), None]:
            container.mux(stream.encode(frame))
    (tmp_path / "joined.ts").write_bytes(2 * (tmp_path / "part.ts").read_bytes())
    (tmp_path / "table.csv").write_text(f"{HEADER}joined.ts,0,1,one,3,0,a")
    with pytest.raises(InputError, match="run backwards"):
        import_footage(lab, tmp_path / "table.csv", ["yolov5n"])


@pytest.mark.parametrize("heading", ["Angle", "pich_deg"])
def test_a_column_that_may_be_an_angle_is_not_passed_over(table, heading):
    with pytest.raises(InputError, match=f"Unknown column '{heading}'"):
        read_footage_table(table(f"{heading},{HEADER}20,CLIP,0,1,one,3,0,a"))

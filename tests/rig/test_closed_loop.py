"""The real screen and the real camera, with Xvfb for monitors and ffmpeg for a lens."""

import json
import subprocess
import time
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from labapp.analysis.tables import load_results
from labapp.errors import DeviceError, InputError, RigError
from labapp.protocol.rig_file import CameraSettings, ScreenSettings
from labapp.protocol.screen_match import stored_matches
from labapp.rig.camera import OpenCvCamera
from labapp.rig.monitor import Monitor
from labapp.store.frames import decode
from tests.support import needs
from tests.support.desktop import TARGET, grab_target, plug_in_target, stream, two_monitors
from tests.support.studies import STOCK_PHOTOS, look_alikes, showings, stored_frames, write_protocol

pytestmark = [needs.desktop, pytest.mark.endurance]


@pytest.fixture(scope="module")
def monitors():
    with two_monitors() as env:
        yield env


@pytest.fixture
def desktop(monitors, monkeypatch):
    for name, value in monitors.items():
        monkeypatch.setenv(name, value)
    return monitors


def write_rig(folder, url):
    rig = {"screen": {"name": "TARGET", "width_mm": 527}, "camera": {"source": url, "fixed_exposure": True}}
    (folder / "rig.yaml").write_text(json.dumps(rig))
    return folder / "rig.yaml"


@pytest.mark.parametrize("dpi", [96, 120, 144, 192])
def test_the_named_monitor_shows_every_pixel_exactly(desktop, monkeypatch, dpi):
    monkeypatch.setenv("QT_FONT_DPI", str(dpi))
    with closing(Monitor(ScreenSettings(name="TARGET", width_mm=527))) as monitor:
        assert monitor.size == TARGET
        picture = np.random.default_rng(dpi).integers(0, 256, (TARGET[1], TARGET[0], 3), np.uint8)
        monitor.show(picture)
        command = ["ffmpeg", *grab_target(desktop), "-ss", "0.3", "-frames", "1", "-pix_fmt", "rgb24", "-f", "rawvideo"]
        grabbed = subprocess.run([*command, "-"], capture_output=True, check=True).stdout
    assert np.array_equal(np.frombuffer(grabbed, np.uint8).reshape(picture.shape), picture)


def test_another_monitor_never_stands_in_for_the_named_one(desktop):
    with pytest.raises(InputError, match=r"No monitor is named 'HDMI-1'.*'TARGET' \(1280 × 720\)"):
        Monitor(ScreenSettings(name="HDMI-1", width_mm=527))


@pytest.mark.parametrize("view", [["--headless"], []], ids=["terminal", "window"])
def test_each_frame_of_a_late_stream_shows_its_own_patch(desktop, tmp_path, lab, labapp, view):
    needs.model("yolov5n.pt")
    left, top, width, height = 48, 380, 128, 72  # On the chest of a person in the photograph.
    Image.open(STOCK_PHOTOS / "bus.jpg").crop((20, 130, 660, 930)).save(tmp_path / "scene.png")
    # At 30 fps, ffmpeg needs most of a core for this lens, and on a busy computer it falls seconds behind.
    inputs = [*grab_target(desktop, fps=12), "-i", tmp_path / "scene.png"]
    # The scene is laid over a copy of the grab, so that the grab sets the stream's pace.
    lens = (
        "[0]split[clock][live];[clock]scale=640:800:flags=neighbor[paced];[paced][1]overlay[scene];"
        f"[live]scale={width}:{height}:flags=area[screen];[scene][screen]overlay={left}:{top}:format=gbrp,"
        "noise=alls=4:allf=t,format=yuvj444p"
    )
    protocol = write_protocol(tmp_path, patches=look_alikes(tmp_path), sweeps=[{"distance_m": 4}], frames=10)
    # A window that was opened in this process would tie all later tests to this desktop.
    with stream(inputs, lens, delay_s=0.4) as url:
        labapp("run", protocol, "--rig", write_rig(tmp_path, url), "--yes", *view, own_process=not view)

    recorded = [showing for showing in showings(lab) if showing.patch]
    assert len(recorded) == 5
    (match,) = stored_matches(load_results(lab, 1).session.devices)  # A grab's white is at the ceiling.
    shown = {
        showing.patch.name: match.scale
        * np.asarray(
            Image.fromarray(decode((lab.folder / showing.patch.shown_file).read_bytes())).resize(
                (width, height), Image.Resampling.BOX
            ),
            float,
        )
        for showing in recorded
    }
    for showing in recorded:
        assert showing.latency_ms > 400
        for pixels in stored_frames(lab, showing):
            seen = pixels[top : top + height, left : left + width]
            errors = {name: (seen - picture) ** 2 for name, picture in shown.items()}
            assert min(errors, key=lambda name: errors[name].mean()) == showing.patch.name
            assert np.sqrt(errors[showing.patch.name].mean((1, 2))).max() < 15, "a row holds some of a marker"

    labapp("export", "latest", "--out", "out")
    frames = pd.read_csv(tmp_path / "out/frames.csv")
    assert len(frames) == 50
    assert not frames["simulated"].any()
    assert frames.query("patch == 'black'")["subject_score"].min() > 0.25


def test_footage_of_people_without_the_screen_stops_the_run(desktop, tmp_path, lab, labapp):
    needs.model("yolov5n.pt")
    footage = needs.data("video/intel_one-by-one-person-detection.mp4")
    with stream(["-re", "-ss", "5", "-i", footage], "null", delay_s=0) as url:
        done = labapp(
            "run", write_protocol(tmp_path), "--rig", write_rig(tmp_path, url), "--yes", "--headless", status=1
        )
    assert "cannot see the screen" in done.stderr
    assert showings(lab) == []


def test_a_camera_gives_rgb_at_its_measured_rate_and_says_when_it_goes_silent():
    with stream(["-re", "-f", "lavfi", "-i", "color=red:size=320x240:rate=20"], "null", delay_s=0) as url:
        camera = OpenCvCamera(CameraSettings(source=url, fps=60))
        red, green, blue = camera.read().pixels[0, 0]
    with closing(camera), pytest.raises(RigError, match="has sent nothing"):
        list(iter(camera.read, None))
    assert camera.size == (320, 240)
    assert camera.fps < 40
    assert red > 200 > 50 > max(green, blue)


def test_a_camera_of_another_size_is_refused_without_showing_its_password():
    with stream(["-re", "-f", "lavfi", "-i", "color=red:size=320x240"], "null", delay_s=0) as url:
        settings = CameraSettings(source=url.replace("//", "//me:hunter2@"), size=(1280, 720))
        with pytest.raises(RigError, match="gives 320 × 240 pixels, not 1280 × 720") as refusal:
            OpenCvCamera(settings)
    assert "hunter2" not in str(refusal.value)


def test_a_monitor_that_is_removed_is_reported_and_taken_up_again(desktop):
    def until(works):
        deadline = time.monotonic() + 20
        while time.monotonic() < deadline:
            try:
                monitor.check()
            except DeviceError as error:
                if not works:
                    return str(error)
            else:
                if works:
                    return "back"
        return "no change"

    with closing(Monitor(ScreenSettings(name="TARGET", width_mm=527))) as monitor:
        subprocess.run(["xrandr", "--delmonitor", "TARGET"], check=True)
        try:
            assert "'TARGET' is gone. Plug it in again" in until(works=False)
        finally:
            plug_in_target(desktop)
        assert until(works=True) == "back"


def test_the_doctor_lists_the_monitors_and_faults_a_rig_that_names_another(desktop, tmp_path, labapp):
    (tmp_path / "rig.yaml").write_text("{screen: {name: HDMI-9, width_mm: 500}, camera: {source: no such camera}}")
    findings = json.loads(labapp("doctor", "--rig", "rig.yaml", "--json", own_process=True).stdout)["findings"]
    assert any(each["text"].startswith("TARGET: 1280 × 720") for each in findings)
    assert {each["topic"] for each in findings if each["remedy"]} >= {"Monitors", "Cameras", "Calibration"}
    assert {each["topic"] for each in findings} >= {"GPU", "Weights", "Disk"}
    assert not (tmp_path / "lab").exists()

"""The Rig and Protocol views."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from labapp.protocol.requirements import Requirement
from labapp.protocol.rig_file import read_rig
from labapp.session.study import read_study
from tests.support import needs
from tests.support.desktop import stream
from tests.support.studies import write_protocol

if needs.QT_PROBLEM:
    pytest.skip(needs.QT_PROBLEM, allow_module_level=True)

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QPushButton

from labapp.gui.setup.tables import RequirementTable


def test_a_ready_protocol_is_saved_elsewhere_with_its_comments_and_its_patches(hands, tmp_path):
    hands.press("Ctrl+2")
    form = hands.window.protocol
    before = form.document
    hands.type_into_cell(form.sweeps, 0, 0, "2,5")
    hands.until(lambda: "Use a decimal point" in form.outlook.toPlainText())
    hands.qtbot.keyClick(form.sweeps, Qt.Key.Key_F2)
    hands.type_into(QApplication.focusWidget(), "2 to 3 step 0.5")  # With no Enter after it.
    hands.press("Ctrl+S", then=hands.file(tmp_path / "mine.yaml"))
    mine = read_study(tmp_path / "mine.yaml")
    assert (len(mine.protocol.poses), mine.patches.keys()) == (5, read_study("five-minute").patches.keys())
    assert mine.document.source.splitlines()[:2] == before.source.splitlines()[:2]
    assert before.path.read_bytes() == before.source


def test_a_protocol_says_what_it_can_show_and_keeps_its_requirements_and_conditions(hands, tmp_path):
    requirement = {"unseen_at_most_pct": 10, "distance_m": {"from": 8}}
    file = write_protocol(tmp_path, requirements=[requirement], conditions=["dusk, wet"])
    hands.press("Ctrl+O", then=hands.file(file))
    hands.until(lambda: "With 1 subject, a pass says nothing" in hands.window.run.outlook.reach.toPlainText())

    hands.press("Ctrl+2")
    form = hands.window.protocol
    form.subjects.setPlainText("ann\nbo")
    hands.until(lambda: "With 2 subjects, a pass leaves open" in form.outlook.toPlainText())
    assert "Required: The subject may be unseen in at most 10%" in form.outlook.toPlainText()
    assert "No station is in the range" in form.outlook.toPlainText()
    before = read_study(file).protocol
    hands.press("Ctrl+S")
    after = read_study(file).protocol
    assert (after.subjects, after.requirements) == (("ann", "bo"), before.requirements)
    assert after.conditions == ("dusk, wet",)

    form.conditions.appendPlainText("bright")
    hands.press("Ctrl+S")
    assert read_study(file).protocol.conditions == ("dusk, wet", "bright")


def test_requirements_are_typed_into_the_protocol(hands, tmp_path):
    kept = {"unseen_at_most_pct": 5, "detector": "a; b.pt"}
    file = write_protocol(tmp_path, requirements=[kept], conditions=["dim", "bright", "wet"])
    hands.press("Ctrl+2")
    hands.press("Ctrl+O", then=hands.file(file))
    form = hands.window.protocol
    hands.type_into_cell(form.requirements, 0, 1, "up to 6")
    for column, text in ((0, "0"), (1, "2 to 4"), (2, "from -30"), (4, "dim; bright")):
        hands.type_into_cell(form.requirements, 1, column, text)
    hands.press("Ctrl+S")
    typed = {"unseen_at_most_pct": 0, "distance_m": {"from": 2, "to": 4}, "yaw_deg": {"from": -30}}
    expected = [kept | {"distance_m": {"to": 6}}, typed | {"condition": ["dim", "bright"]}]
    assert read_study(file).protocol.requirements == tuple(map(Requirement.model_validate, expected))
    hands.type_into_cell(form.requirements, 1, 1, "2 - 4 m")
    hands.until(lambda: "is no number" in form.outlook.toPlainText())


ENDS = st.none() | st.integers(-90, 90).map(str)


@given(ENDS, ENDS)
def test_a_range_is_read_as_it_is_shown(qapp, start, end):
    table = RequirementTable()
    limits = {key: value for key, value in (("from", start), ("to", end)) if value} or ""
    assert table.value_of("yaw_deg", table.text_of("yaw_deg", limits)) == limits


def test_detectors_that_are_here_come_first_and_any_can_be_defended(hands, tmp_path):
    needs.model("yolov10n.pt")
    file = write_protocol(tmp_path)
    (weights := tmp_path / "mine.pth").write_bytes(b"weights")
    (folder := tmp_path / "model").mkdir()
    (folder / "config.json").write_text('{"model_type": "detr"}')
    hands.press("Ctrl+2")
    hands.press("Ctrl+O", then=hands.file(file))
    detectors = hands.window.protocol.detectors
    texts = [detectors.item(index).text() for index in range(detectors.count())]
    is_absent = ["to download" in text for text in texts]
    assert (is_absent == sorted(is_absent), "yolov10n" in texts, is_absent[-1]) == (True, True, True)

    def pick_weights(dialog):
        assert "*.pth" in dialog.nameFilters()[0]
        hands.file(weights)(dialog)

    def defend(dialog):
        hands.choose(dialog.detector, str(weights))
        hands.choose(dialog.kind, "Median filter")
        hands.type_into(dialog.strength, "4")
        dialog.accept()
        assert "3, 5, 7 or 9, not '4'" in dialog.remark.text()
        hands.type_into(dialog.strength, "5")
        dialog.accept()

    hands.press("Ctrl+W", then=pick_weights)
    hands.press("Ctrl+F", then=defend)
    (by_folder,) = (each for each in hands.window.protocol.findChildren(QPushButton) if each.text() == "Folder…")
    hands.do(by_folder.click, then=hands.file(folder))
    written = hands.window.protocol.draft().data["detectors"]
    assert written == ["yolov5n", "mine.pth", "mine.pth+median=5", "model"]


def test_a_virtual_rig_is_given_a_room_and_photographs(hands, tmp_path):
    (rigs := tmp_path / "rigs").mkdir()
    (file := rigs / "rig.yaml").write_text("virtual: {size: 320x240}  # small")
    Image.new("RGB", (40, 120), "blue").save(tmp_path / "ann.png")
    hands.press("Ctrl+1")
    hands.press("Ctrl+O", then=hands.file(file))
    form = hands.window.rig
    assert "measures poses without a calibration" in form.calibration.text()
    hands.choose(form.virtual.room, "dim-room")
    hands.press("Ctrl+I", then=hands.file(tmp_path / "ann.png"))
    hands.type_into_cell(form.virtual.photos, 0, 1, "ann")
    hands.until(lambda: form.preview.pixels is not None and np.ptp(form.preview.pixels[190, 160].astype(int)) > 100)
    hands.press("Ctrl+S")
    virtual = read_rig(hands.window.run.rig.currentData()).virtual
    assert (virtual.room, virtual.size, virtual.realtime) == ("dim-room", (320, 240), False)
    assert [(photo.file.resolve(), photo.subject) for photo in virtual.photos] == [(tmp_path / "ann.png", "ann")]
    hands.type_into(form.name, "moved")
    hands.press("Ctrl+Shift+S", then=hands.file(tmp_path / "moved.yaml"))
    assert read_rig(tmp_path / "moved.yaml").virtual.photos[0].file.resolve() == tmp_path / "ann.png"

    file.write_text("virtual: {size: 320x240, distortion: 0.1}")
    hands.press("Ctrl+O", then=hands.file(file))
    assert "poses will not be measured" in form.calibration.text()


@needs.desktop
def test_a_camera_is_picked_from_its_preview(hands, tmp_path):
    hands.press("Ctrl+1")
    form = hands.window.rig
    with stream(["-re", "-f", "lavfi", "-i", "color=red:size=320x240:rate=20"], "null", delay_s=0) as url:
        hands.type_into(form.source.lineEdit(), url)
        hands.press("Ctrl+P")
        hands.until(lambda: "320 × 240" in form.caption.text())
        assert form.preview.pixels[0, 0, 0] > 200
        hands.type_into(form.monitor.lineEdit(), "HDMI-1")
        hands.type_into(form.fields["width_mm"], "527")
        hands.press("Ctrl+S", then=hands.file(tmp_path / "rig.yaml"))
        form.preview.end(wait=True)
    assert (tmp_path / "rig.yaml").read_text().count(url) == 1
    assert hands.window.run.rig.currentData() == str(tmp_path / "rig.yaml")

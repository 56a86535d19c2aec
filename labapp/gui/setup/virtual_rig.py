"""The part of the Rig view that describes a virtual rig: its room, and the photographs of its subjects."""

from pathlib import Path
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QFileDialog, QFormLayout, QGroupBox

from labapp.base.images import Array, read_rgb
from labapp.gui.choices import IMAGE_FILES
from labapp.gui.paths import PathField
from labapp.gui.setup.form import as_list
from labapp.gui.setup.tables import PhotoTable
from labapp.gui.widgets import Text, button, row
from labapp.protocol.rig_file import RigSettings
from labapp.protocol.rooms import ROOMS
from labapp.recipes.training import ready_patches
from labapp.settings.paths import resolve_path, written_path

_USUAL_ROOM = "ordinary"
_SETTLING_S = 1  # The camera's first frames are from before the patch was shown.
_PHOTO_HINT = (
    "Give each subject a photograph of one whole person, best with a transparent background. With none, the rig has "
    "two people of its own. A box is left, top, right, bottom, in pixels."
)


class VirtualRigForm(QGroupBox):
    """The keys under `virtual` that the window has fields for."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__("Virtual rig")
        self._folder = Path.cwd()
        self._opened: dict[str, Any] = {}
        self.room = QComboBox()
        self.room.addItems(list(ROOMS))
        self._description = Text()
        self.background = PathField("a photograph of a room", "optional; a photograph of a room")
        self.background.offer_files(IMAGE_FILES)
        self.realtime = QCheckBox("At the &pace of a real rig")
        self.photos = PhotoTable()
        form = QFormLayout(self)
        form.addRow("&Room", self.room)
        form.addRow("", self._description)
        form.addRow("Background", self.background.with_buttons)
        form.addRow("", self.realtime)
        form.addRow(Text(_PHOTO_HINT))
        form.addRow(self.photos)
        add = button("Add photographs…", self._ask_photos, "Ctrl+I")
        form.addRow(row(add, button("Remove the chosen one", self._remove_photo), None))
        self.room.currentTextChanged.connect(self._describe_room)
        for signal in (self.room.currentTextChanged, self.background.textChanged, self.photos.itemChanged):
            signal.connect(lambda *_: self.changed.emit())
        self.photos.currentCellChanged.connect(lambda *_: self.changed.emit())
        self._describe_room()

    def fill(self, virtual: dict[str, Any], folder: Path, *, is_realtime: bool) -> None:
        """Show the section `virtual` of a file in `folder`."""
        self._folder = folder
        self._opened = virtual
        self.room.setCurrentText((virtual.get("room") or _USUAL_ROOM).lower())
        self.background.setText(virtual.get("background") or "")
        self.realtime.setChecked(is_realtime)
        self.photos.set([each if isinstance(each, dict) else {"file": each} for each in as_list(virtual.get("photos"))])

    def values(self, folder: Path) -> dict[str, Any]:
        """Give the section, for a file in `folder`. None removes a key."""
        room = self.room.currentText()
        background = self.background.text().strip()
        photos = [photo | {"file": self._from(folder, photo.get("file", ""))} for photo in self.photos.entries()]
        return {
            "room": None if room == _USUAL_ROOM and "room" not in self._opened else room,
            "background": self._from(folder, background) if background else None,
            "realtime": "true" if self.realtime.isChecked() else "false",
            "photos": [photo if len(photo) > 1 else photo["file"] for photo in photos] or None,
        }

    def _from(self, folder: Path, written: str) -> str:
        if folder == self._folder and not Path(written).is_absolute():
            return written
        return written_path(resolve_path(self._folder, written), folder)

    def _describe_room(self) -> None:
        self._description.say(f"{ROOMS[self.room.currentText()].description}.")

    def _ask_photos(self) -> None:
        if files := QFileDialog.getOpenFileNames(self, "Add photographs", "", f"{IMAGE_FILES};;All (*)")[0]:
            added = [{"file": written_path(Path(file), self._folder)} for file in files]
            self.photos.set([*self.photos.entries(), *added])
            self.photos.setCurrentCell(self.photos.rowCount() - 1, 0)

    def _remove_photo(self) -> None:
        chosen = self.photos.currentRow()
        self.photos.set([photo for index, photo in enumerate(self.photos.entries()) if index != chosen])
        self.changed.emit()


def virtual_picture(settings: RigSettings, photo_index: int) -> Array:
    """Give what a virtual rig's camera sees of one of its people, with a ready patch on the screen."""
    from labapp.rig.canvas import lay_out, patch_side_px
    from labapp.rig.opening import open_rig

    assert settings.virtual
    photos = [photo.model_copy(update={"subject": None}) for photo in settings.virtual.photos[photo_index:][:1]]
    virtual = settings.virtual.model_copy(update={"photos": photos, "realtime": False, "latency_ms": 0})
    patch = read_rgb(ready_patches()["strong"])
    with open_rig(settings.model_copy(update={"virtual": virtual}), ["anyone"]) as rig:
        rig.screen.show(lay_out(patch, rig.screen.size, patch_side_px(rig.screen, None)))
        while (frame := rig.camera.read()).time_s < _SETTLING_S:
            pass
    return frame.pixels

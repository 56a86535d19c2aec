"""The row of buttons that command a session."""

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QCheckBox, QWidget

from labapp.gui.widgets import button, column, row
from labapp.session.operator import Command

# A presenter's clicker sends Page Down or Right, Page Up or Left, and B or a full stop.
_KEYS = {
    Command.GO: ("Space", "PgDown", "Right"),
    Command.PAUSE: ("P", "B", "."),
    Command.RETAKE: ("R", "PgUp", "Left"),
    Command.SKIP: ("S",),
    Command.STOP: ("Ctrl+.",),
}


class Controls(QWidget):
    """The operator's commands and switches, each with its key."""

    commanded = Signal(object)
    note_wanted = Signal()
    box_wanted = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.buttons = {
            command: button(command.name.title(), partial(self.commanded.emit, command), *keys)
            for command, keys in _KEYS.items()
        }
        self._note = button("Note…", self.note_wanted.emit, "N")
        self._box = button("Box…", self.box_wanted.emit, "X")
        self.hands_free = QCheckBox("Hands-free (H)")
        self.sound = QCheckBox("Sound (M)")
        self.sound.setChecked(True)
        QShortcut(QKeySequence("H"), self).activated.connect(self.hands_free.toggle)
        QShortcut(QKeySequence("M"), self).activated.connect(self.sound.toggle)
        actions = [*self.buttons.values(), self._note, self._box]
        switches = [self.hands_free, self.sound]
        for control in (*actions, *switches):
            control.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # Space must never press Skip or Stop.
        self._commands = QWidget()
        column(row(*actions), on=self._commands)
        self._row = row(self._commands, None, *switches)
        column(self._row, on=self)

    def add_action(self, action: QWidget) -> None:
        """Put a button where the commands are during a run."""
        self._row.insertWidget(0, action)

    def enable(self, *, is_running: bool, is_waiting: bool, has_session: bool, has_recorded: bool) -> None:
        """Offer only what can be done now. A calibration runs, but has no session."""
        self._commands.setVisible(is_running)
        is_possible = {
            Command.GO: is_waiting,
            Command.PAUSE: has_session and not is_waiting,
            Command.RETAKE: has_session,
            Command.SKIP: has_session,
            Command.STOP: True,
        }
        for command, command_button in self.buttons.items():
            command_button.setEnabled(is_running and is_possible[command])
        self._note.setEnabled(has_session)
        self._box.setEnabled(is_waiting and has_recorded)

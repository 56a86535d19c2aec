"""An operator's keyboard and mouse."""

from PySide6.QtCore import QPoint, QPointF, Qt, QTimer
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QApplication, QLineEdit, QMessageBox

from labapp.session.operator import Command

LEFT = Qt.MouseButton.LeftButton


class Hands:
    def __init__(self, qtbot, window):
        self.qtbot = qtbot
        self.window = window
        self.heard = []
        self.opened = []
        window.show()
        self._activate()

    def until(self, is_so, minutes=2):
        self.qtbot.waitUntil(lambda: bool(is_so()), timeout=minutes * 60_000)

    def do(self, action, then=None):
        """`then` answers the dialog that the action must open."""
        failures = ["no dialog opened"] if then else []

        already_open = QApplication.activeModalWidget()

        def answer():
            dialog = QApplication.activeModalWidget()
            if dialog and dialog is not already_open:
                timer.stop()
                failures.clear()
                try:
                    then(dialog)
                finally:
                    if dialog.isVisible():
                        failures.append("the dialog stayed open")
                        dialog.reject()

        timer = QTimer(interval=20, timeout=answer)
        if then:
            timer.start()
        action()
        timer.stop()
        assert not failures
        if then and self.window.isVisible() and not already_open:
            self._activate()

    def press(self, keys, then=None):
        self.do(lambda: self.qtbot.keySequence(QApplication.focusWidget() or self.window, QKeySequence(keys)), then)
        self.qtbot.wait(1)

    def answer(self, heading, key):
        """Press a key once the Run view waits under this heading."""
        self.wait_at(heading)
        self.press(key)

    def wait_at(self, heading):
        run = self.window.run
        self.until(lambda: run.controls.buttons[Command.GO].isEnabled() and heading in run.display.heading.text())

    def everything_said_by(self, label):
        """Give a list that gains each text that a label or a sign shows from now on, however briefly."""
        said = []
        say = label.say

        def note(text, *arguments, **keywords):
            said.append(text)
            say(text, *arguments, **keywords)

        label.say = note
        return said

    def choose(self, box, text):
        index = box.findText(text)
        assert index >= 0
        box.setCurrentIndex(index)
        box.activated.emit(index)

    def click_point(self, plot, line, index):
        for _ in range(2):  # A plot settles its range, and then its axes' widths, only as it is painted.
            plot.viewport().repaint()
            self.qtbot.wait(1)
        x, y = (values[index] for values in plot.series[line].getData())
        self.click(plot.viewport(), plot.mapFromScene(plot.getViewBox().mapViewToScene(QPointF(x, y))))

    def click_cell(self, table, row, column):
        self.click(table.viewport(), table.visualRect(table.model().index(row, column)).center())

    def click(self, widget, at=None):
        self.qtbot.mouseClick(widget, LEFT, pos=at or QPoint(8, widget.height() // 2))

    def drag(self, widget, start, end):
        self.qtbot.mousePress(widget, LEFT, pos=start)
        self.qtbot.mouseMove(widget, end)
        self.qtbot.mouseRelease(widget, LEFT, pos=end)

    def type_into(self, field, text):
        field.setFocus()
        self.qtbot.keySequence(field, QKeySequence("Ctrl+A"))
        self.qtbot.keyClicks(field, text)

    def type_into_cell(self, table, row, column, text):
        self.click_cell(table, row, column)
        self.qtbot.keyClick(table, Qt.Key.Key_F2)
        self.text(text)(table)
        self.qtbot.wait(1)

    def tick(self, listed, name):
        (item,) = (item for item in map(listed.item, range(listed.count())) if item.text().splitlines()[0] == name)
        listed.setCurrentItem(item)
        self.qtbot.keyClick(listed, Qt.Key.Key_Space)

    def text(self, text):
        def enter(dialog):
            field = [field for field in dialog.findChildren(QLineEdit) if field.isVisible()][-1]
            self.type_into(field, text)
            self.qtbot.keyClick(field, Qt.Key.Key_Return)

        return enter

    def file(self, path):
        def choose(dialog):
            dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
            dialog.accept()

        return choose

    def export_to(self, folder, *evaluations):
        def fill_in(dialog):
            self.type_into(dialog.out, str(folder))
            dialog.evaluations.setPlainText("\n".join(map(str, evaluations)))
            dialog.accept()

        return fill_in

    def reply(self, word):
        return lambda box: self.click(box.button(getattr(QMessageBox.StandardButton, word)))

    def _activate(self):
        with self.qtbot.waitActive(self.window):
            self.window.activateWindow()

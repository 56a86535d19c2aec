"""What a first launch says: the steps of the job, each with the way to it."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import Signal
from PySide6.QtGui import QPalette
from PySide6.QtWidgets import QFrame, QLayout, QPushButton, QVBoxLayout, QWidget

from labapp.gui.view import View
from labapp.gui.widgets import Text, button, column, row

DEMO_FOLDER = Path("labapp-demo")
_WIDEST_PX = 1500


class _Step(NamedTuple):
    tab: str
    title: str
    text: str


_STUDY = (
    _Step(
        "rig",
        "1.  Set up a rig",
        "A monitor hangs on a life-size cut-out, and a camera films it. To rehearse, use the virtual rig.",
    ),
    _Step(
        "protocol",
        "2.  Choose what to test",
        "Pick the detectors, patches, subjects and poses, and state what a detector must do to pass.",
    ),
    _Step("run", "3.  Run", "labapp says where to put the camera, shows each patch, and scores every frame."),
    _Step(
        "sessions",
        "4.  Read the verdict",
        "See where a person went unseen and whether each detector passes. Then export the report.",
    ),
)
_WITHOUT_A_RIG = (
    _Step("audit", "Audit a detector", "Attack your model on photographs, and find its strongest patches."),
    _Step("harden", "Harden it", "Train it to see through patches, and learn whether that helped."),
    _Step("evaluate", "Evaluate patches", "Measure any patches against any detectors, on photographs."),
    _Step("import", "Import footage", "Score videos or photographs that were taken elsewhere."),
)


class StartView(View):
    """The tab on which a lab with no session opens."""

    tab_wanted = Signal(str)
    demo_wanted = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.demo_button = button("Run the demo", self.demo_wanted.emit, "Ctrl+D")
        demo = _card(
            "New here? Try the demo",
            "It needs no camera and no second monitor, and takes a minute or two. A simulated camera films two "
            f"people under each patch. You get a verdict, and a report in the folder {DEMO_FOLDER}.",
            self.demo_button,
        )
        content = QWidget()
        content.setMaximumWidth(_WIDEST_PX)
        column(
            Text("Can a patch hide a person from your detector?", scale=2, bold=True),
            Text("labapp measures that in a real room, and tells you whether a fix helped.", scale=1.2),
            demo,
            Text("A study in the room", scale=1.3, bold=True),
            self._cards(_STUDY),
            Text("With no rig", scale=1.3, bold=True),
            self._cards(_WITHOUT_A_RIG),
            on=content,
        ).setSpacing(14)
        column(None, row(None, (content, 30), None), None, on=self).setContentsMargins(24, 0, 24, 0)

    def _cards(self, steps: Sequence[_Step]) -> QLayout:
        cards = []
        for step in steps:
            way = button(f"Open {step.tab.title()}", partial(self.tab_wanted.emit, step.tab))
            cards.append((_card(step.title, step.text, way), 1))
        return row(*cards)


def _card(title: str, text: str, action: QPushButton) -> QFrame:
    card = QFrame(frameShape=QFrame.Shape.StyledPanel)
    card.setBackgroundRole(QPalette.ColorRole.Base)
    card.setAutoFillBackground(True)
    layout = QVBoxLayout(card)
    layout.setContentsMargins(14, 12, 14, 12)
    layout.addLayout(column(Text(title, scale=1.15, bold=True), Text(text), None, row(action, None)))
    return card

"""The command that makes patches."""

import signal
from pathlib import Path
from typing import Annotated

import typer

from labapp import api
from labapp.cli.options import Detectors, Device, Json, LabFolder, Overrides, answer, showing_progress
from labapp.errors import LabError

Source = Annotated[
    str | None, typer.Option(metavar="D", help="The model that the detector was made from. Patches are trained on it.")
]
Recipe = Annotated[
    str | None,
    typer.Option(metavar="R", help="A ready recipe or a file. Default: the one that suits the detectors and --rig."),
]


def train(
    detector: Detectors,
    data: Annotated[Path, typer.Option(metavar="DIR", help="A dataset, or a folder of photographs of people.")],
    out: Annotated[Path, typer.Option(metavar="PATCH.png", help="The patch. Its record and loss plot go beside it.")],
    recipe: Recipe = None,
    source: Source = None,
    rig: Annotated[str | None, typer.Option("--rig", metavar="RIG", help="Train for this calibrated rig.")] = None,
    minutes: Annotated[
        float | None, typer.Option(metavar="M", help="Take about this long, not the recipe's epochs.")
    ] = None,
    overrides: Overrides = None,
    replace: Annotated[bool, typer.Option("--replace", help="Replace a patch that is already there.")] = False,
    device: Device = None,
    lab: LabFolder = None,
    as_json: Json = False,
) -> None:
    """Train a patch. After an interruption, the same command goes on where it was."""
    with showing_progress(), _GentleInterrupt() as interrupt:
        record = api.train(
            detector,
            data,
            out,
            recipe,
            overrides or [],
            source=source,
            rig=rig,
            lab=lab,
            minutes=minutes,
            device=device,
            replace_existing=replace,
            should_stop=interrupt.has_come,
        )
    if record is None:
        raise LabError("Training was stopped. Run the same command to go on from here.")
    text = f"{out}: {record}\n{record.steps:,} steps in {record.seconds:.0f} s."
    answer(as_json, {"out": out, **record.model_dump()}, text)


class _GentleInterrupt:
    """Once steps have begun, Ctrl-C waits for the one under way, which is then saved. A second one does not."""

    def __enter__(self) -> "_GentleInterrupt":
        self._usual_handler = signal.getsignal(signal.SIGINT)
        self._has_come = False
        return self

    def __exit__(self, *_: object) -> None:
        signal.signal(signal.SIGINT, self._usual_handler)

    def has_come(self) -> bool:
        if not self._has_come:
            signal.signal(signal.SIGINT, self._take_note)
        return self._has_come

    def _take_note(self, *_: object) -> None:
        self._has_come = True
        signal.signal(signal.SIGINT, signal.default_int_handler)

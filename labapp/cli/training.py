"""The command that makes patches."""

import signal
from pathlib import Path
from typing import Annotated

import typer

from labapp.cli.options import Detectors, Device, Json, LabFolder, Overrides, answer
from labapp.errors import LabError


def train(
    detector: Detectors,
    data: Annotated[Path, typer.Option(metavar="DIR", help="A dataset, or a folder of photographs of people.")],
    out: Annotated[Path, typer.Option(metavar="PATCH.png", help="The patch. Its record and loss plot go beside it.")],
    recipe: Annotated[
        str | None, typer.Option(metavar="R", help="strong (the default), strong-rig, a published recipe, or a file.")
    ] = None,
    rig: Annotated[
        str | None,
        typer.Option(
            "--rig", metavar="RIG", help="Train for this calibrated rig's colours; by default with strong-rig."
        ),
    ] = None,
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
    from labapp.cli.progress import progress_bars
    from labapp.training.train import Progress, train

    stops: list[int] = []

    def stop(number: int, _: object) -> None:
        stops.append(number)
        signal.signal(signal.SIGINT, signal.default_int_handler)

    def should_stop() -> bool:
        # Once steps have begun, Ctrl-C waits for the one under way, which is then saved. A second one does not.
        signal.signal(signal.SIGINT, stop)
        return bool(stops)

    def show(progress: Progress) -> None:
        loss = "" if progress.loss is None else f", loss {progress.loss:.3f}"
        bars.update(task, description=progress.stage + loss, completed=progress.done, total=progress.total)

    with progress_bars() as bars:
        task = bars.add_task("Loading", total=None)
        record = train(
            detector,
            data,
            out,
            recipe,
            overrides or [],
            rig=rig,
            lab=lab,
            minutes=minutes,
            device=device,
            replace_existing=replace,
            on_progress=show,
            should_stop=should_stop,
        )
    if record is None:
        raise LabError("Training was stopped. Run the same command to go on from here.")
    answer(
        as_json,
        {"out": out, **record.model_dump()},
        f"{out}: {record}\n{record.steps:,} steps in {record.seconds:.0f} s.",
    )

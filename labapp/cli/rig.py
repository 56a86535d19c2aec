"""The commands that get a rig ready."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from labapp import api
from labapp.base.progress import notify
from labapp.cli.options import Headless, Json, LabFolder, OptionalRig, Rig, answer
from labapp.cli.views import has_window, with_operator


def doctor(
    rig: OptionalRig = None,
    bundle: Annotated[
        Path | None, typer.Option(metavar="FILE.zip", help="Save the findings for a bug report, with no pictures.")
    ] = None,
    lab: LabFolder = None,
    as_json: Json = False,
) -> None:
    """List monitors, cameras, GPU, weights and disk, with a remedy for each problem. With a rig, rehearse a station."""
    checkup = api.doctor(rig, lab=lab, bundle=bundle)
    if bundle:
        notify(f"The bundle is saved as {bundle}.")
    answer(as_json, {"problems": checkup.problems, **asdict(checkup)}, str(checkup))


def calibrate(
    rig: Rig,
    headless: Headless = False,
    yes: Annotated[bool, typer.Option("--yes", help="Start without asking.")] = False,
    lab: LabFolder = None,
    as_json: Json = False,
) -> None:
    """Measure a rig's lens, latency and colours, and save them in the lab under the rig's name."""
    from labapp.protocol.rig_file import read_rig
    from labapp.store.lab import lab_folder

    settings = read_rig(rig)
    is_real = not settings.virtual  # A virtual rig stages itself.
    made = with_operator(
        lambda operator: api.calibrate(settings, operator=operator, lab=lab),
        lab,
        in_window=is_real and has_window(headless),
        attended=is_real and not yes,
    )
    notify(f"The calibration of {settings.name!r} is saved in {lab_folder(lab)}.")
    answer(as_json, {"rig": settings.name, **made.model_dump()}, str(made))

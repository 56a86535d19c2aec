"""The commands that make a session."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from labapp import api
from labapp.cli.options import (
    Detectors,
    Device,
    Headless,
    Json,
    LabFolder,
    ProtocolFile,
    Rig,
    SessionKey,
    answer,
    answer_with_session,
    showing_progress,
)
from labapp.cli.views import has_window, with_operator

if TYPE_CHECKING:
    from labapp.store.queries import Overview

Yes = Annotated[bool, typer.Option("--yes", help="Take every station as staged, without asking.")]
HandsFree = Annotated[
    bool, typer.Option("--hands-free", help="Start a station once it is in place and you are out of the picture.")
]


def run(
    protocol: ProtocolFile,
    rig: Rig,
    headless: Headless = False,
    yes: Yes = False,
    hands_free: HandsFree = False,
    device: Device = None,
    lab: LabFolder = None,
    as_json: Json = False,
) -> None:
    """Run a protocol on a rig, recording and scoring a session."""
    api.check(protocol, rig, lab=lab)  # Bad input is refused before a window opens.
    session = with_operator(
        lambda operator: api.run(protocol, rig, operator=operator, lab=lab, device=device),
        lab,
        in_window=has_window(headless),
        attended=not yes,
        hands_free=hands_free,
    )
    _sum_up(session, lab, as_json)


def resume(
    session: SessionKey,
    rig: Annotated[
        str | None, typer.Option("--rig", metavar="RIG", help="Only if a device's name or address changed.")
    ] = None,
    headless: Headless = False,
    yes: Yes = False,
    hands_free: HandsFree = False,
    device: Device = None,
    lab: LabFolder = None,
    as_json: Json = False,
) -> None:
    """Go on with a session after any stop: record what it lacks, and score it."""
    number = api.session_overview(session, lab=lab).id
    resumed = with_operator(
        lambda operator: api.resume(number, rig, operator=operator, lab=lab, device=device),
        lab,
        in_window=has_window(headless),
        attended=not yes,
        hands_free=hands_free,
    )
    _sum_up(resumed, lab, as_json)


def import_footage(
    table: Annotated[
        Path,
        typer.Argument(
            metavar="TABLE",
            help="A CSV file or a workbook. Columns: file (a video, a photograph or a folder of them), subject, "
            "patch, distance_m; start_s and end_s for a video; optionally yaw_deg, pitch_deg, repeat, condition, rig.",
        ),
    ],
    detector: Detectors = ["yolov5n"],  # noqa: B006 (typer copies it)
    name: Annotated[str | None, typer.Option(metavar="TEXT", help="The session's. Default: the table's.")] = None,
    consent: Annotated[
        str | None, typer.Option(metavar="TEXT", help="For people: who agreed, to what and when.")
    ] = None,
    device: Device = None,
    lab: LabFolder = None,
    as_json: Json = False,
) -> None:
    """Make a session of videos or photographs that were taken elsewhere, and score it."""
    with showing_progress():
        session = api.import_footage(table, detector, name=name, consent=consent, lab=lab, device=device)
    _sum_up(session, lab, as_json)


def demo(
    headless: Headless = False,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the report goes.")] = Path("labapp-demo"),
    device: Device = None,
    lab: LabFolder = None,
    as_json: Json = False,
) -> None:
    """Run a short session on the virtual rig, then write its report."""
    in_window = has_window(headless)
    done = with_operator(
        lambda operator: api.demo(out, realtime=in_window, operator=operator, lab=lab, device=device),
        lab,
        in_window=in_window,
        attended=False,
    )
    data = {"session": done.session.id, "detector": done.session.detectors[0], "report": done.export.report}
    answer(as_json, data, str(done))


def _sum_up(session: "Overview", lab: Path | None, as_json: bool) -> None:
    where = f' --lab "{lab}"' if lab else ""
    then = f"export {session.id} --out DIR" if session.status == "complete" else f"resume {session.id}"
    answer_with_session(as_json, session, f"Next: labapp {then}{where}")
    if session.status == "stopped" or session.failure or session.unscored:
        raise typer.Exit(1)

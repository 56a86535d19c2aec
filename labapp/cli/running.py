"""The commands that check and run protocols."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from labapp.cli.options import RIG_HELP, Headless, Json, LabFolder, ProtocolFile, answer, note
from labapp.errors import LabError

if TYPE_CHECKING:
    from labapp.protocol.rig_file import RigSettings
    from labapp.session.study import Study
    from labapp.store.lab import Lab
    from labapp.store.queries import Overview


def check(
    protocol: ProtocolFile,
    rig: Annotated[str | None, typer.Option("--rig", metavar="RIG", help=RIG_HELP)] = None,
    lab: LabFolder = None,
    as_json: Json = False,
) -> None:
    """Validate a protocol, and count its stations, showings, frames, time and disk."""
    from labapp.protocol.rig_file import read_rig
    from labapp.session.estimate import estimate
    from labapp.session.study import read_study

    study, settings = read_study(protocol), read_rig(rig) if rig else None
    if settings:
        study.check_against(settings)
        if (depth_m := -min(pose.rise_m for pose in study.protocol.poses) - settings.mounting.screen_centre_m) > 0:
            note(
                f"Warning: The lowest pitch puts the lens {depth_m:.2f} m below the subject's feet. Raise the subject."
            )
    counts = estimate(study.protocol, settings)
    answer(
        as_json,
        {"name": study.protocol.name, **asdict(counts)},
        "\n".join([f"{study.protocol.name}: {counts}", *study.strengths()]),
    )


def run(
    protocol: ProtocolFile,
    rig: Annotated[str, typer.Option("--rig", metavar="RIG", help=RIG_HELP)],
    headless: Headless = False,
    yes: Annotated[bool, typer.Option("--yes", help="Take every station as staged, without asking.")] = False,
    lab: LabFolder = None,
    as_json: Json = False,
) -> None:
    """Run a protocol on a rig, recording and scoring a session."""
    from labapp.protocol.rig_file import read_rig
    from labapp.session.study import read_study
    from labapp.store.lab import Lab

    study, settings = read_study(protocol), read_rig(rig)
    study.check_against(settings)
    with Lab(lab) as store:
        done = _conduct(study, settings, store, in_window=_has_window(headless), attended=not yes)
    where = f' --lab "{lab}"' if lab else ""
    answer(
        as_json,
        {"session": done.id, **asdict(done)},
        f"{done}\nNext: labapp export {done.id} --out DIR{where}",
    )
    if done.status == "stopped" or done.unscored:
        raise typer.Exit(1)


def demo(
    headless: Headless = False,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the report goes.")] = Path("labapp-demo"),
    lab: LabFolder = None,
    as_json: Json = False,
) -> None:
    """Run a short session on the virtual rig, then write its report."""
    from labapp.analysis.export import export
    from labapp.detectors.registry import resolve
    from labapp.detectors.weights import WeightsUnavailableError, fetch_weights
    from labapp.protocol.rig_file import RigSettings, VirtualSettings
    from labapp.session.study import read_study, ready_protocols
    from labapp.store.lab import Lab

    study = read_study(ready_protocols()["demo"])
    try:
        fetch_weights(study.detectors[0])
    except WeightsUnavailableError:
        note(f"The weights of {study.detectors[0].name} cannot be had, so the demo takes the next detector.")
        # DETR takes about a second a frame on a CPU.
        protocol = study.protocol.model_copy(update={"detectors": ("detr",), "frames": 1})
        study = replace(study, protocol=protocol, detectors=[resolve("detr")])
    detector = study.detectors[0].name
    note(f"The demo uses the detector {detector}.")

    in_window = _has_window(headless)
    settings = RigSettings(name="virtual", virtual=VirtualSettings(realtime=in_window))
    with Lab(lab) as store:
        done = _conduct(study, settings, store, in_window=in_window, attended=False)
        report = export(store, [done.id], out).report
    answer(
        as_json,
        {"session": done.id, "detector": detector, "report": report},
        f"{done}\nThe report is at {report}",
    )


def open_window() -> None:
    from labapp.rig.monitor import display_problem

    if problem := display_problem():
        raise LabError(f"{problem} Use `labapp run --headless`; `labapp --help` lists the commands.")
    from labapp.gui.application import show_window
    from labapp.store.lab import Lab

    with Lab() as lab:
        show_window(lab)


def _has_window(headless: bool) -> bool:
    from labapp.rig.monitor import display_problem

    if not headless and (problem := display_problem()):
        note(f"{problem} Going on in the terminal.")
        return False
    return not headless


def _conduct(study: "Study", settings: "RigSettings", lab: "Lab", *, in_window: bool, attended: bool) -> "Overview":
    if in_window:
        from labapp.gui.application import run_in_window

        return run_in_window(study, settings, lab, attended=attended)
    from labapp.cli.terminal import Terminal
    from labapp.session.conduct import run_session

    with Terminal(study.protocol, attended=attended) as operator:
        return run_session(study, settings, lab, operator)

"""The commands that run graphs of jobs: audit, harden, sweep and game."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from labapp import api
from labapp.base.metrics import OUTCOME_NAMES
from labapp.base.wording import duration
from labapp.cli.options import Device, Json, LabFolder, Overrides, answer, columns, showing_progress
from labapp.cli.training import Source
from labapp.errors import InputError, LabError

if TYPE_CHECKING:
    import pandas as pd

    from labapp.experiments.running import ExperimentResult

_MAX_FAILURES_SHOWN = 10

Out = Annotated[Path, typer.Option(metavar="DIR", help="Results go here, and finished jobs are kept here.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="List the jobs, and estimate their time.")]
Ray = Annotated[
    str | None,
    typer.Option("--ray", metavar="[ADDRESS]", help="Run the jobs on Ray; with no address, on this computer."),
]


def with_ray_address(arguments: list[str]) -> list[str]:
    """Read a bare --ray as --ray=local, since typer has no option whose value may be left out."""
    return [
        "--ray=local" if word == "--ray" and not _is_address(following) else word
        for word, following in zip(arguments, [*arguments[1:], ""], strict=False)
    ]


def _is_address(word: str) -> bool:
    return word in ("auto", "local") or (":" in word[2:] and not word.startswith("-"))  # C: starts a path.


def audit(
    detector: Annotated[list[str], typer.Option(metavar="D", help="The detector, with any defences.")],
    data: Annotated[Path, typer.Option(metavar="DIR", help="Photographs of people: a dataset, or a data.yaml.")],
    out: Out,
    minutes: Annotated[float | None, typer.Option(metavar="M", help="About how long to take: 10 by default.")] = None,
    source: Source = None,
    patch: Annotated[list[Path] | None, typer.Option(metavar="P", help="A patch to try too; may be repeated.")] = None,
    overrides: Overrides = None,
    dry_run: DryRun = False,
    ray: Ray = None,
    device: Device = None,
    lab: LabFolder = None,
    as_json: Json = False,
) -> None:
    """Attack a detector in several ways, and report the worst case. The same command goes on after a stop."""
    if len(detector) > 1:
        raise InputError("Audit one detector at a time.")
    arguments = detector[0], data, out, overrides or []
    options: dict[str, Any] = {"minutes": minutes, "source": source, "patches": patch or [], "device": device}
    if dry_run:
        _print_plan(lambda: api.plan_audit(*arguments, **options), as_json)
        return
    result = _finished(lambda: api.audit(*arguments, **options, ray=ray), out)
    table = _as_text(result.table[["patch", *OUTCOME_NAMES, "ap"]])
    _print_result(result, _with_conclusion(table, result), out, as_json, **_conclusion(result))


def harden(
    detector: Annotated[list[str], typer.Option(metavar="D", help="An Ultralytics model's name, or its weights file.")],
    patch: Annotated[list[Path], typer.Option(metavar="P", help="A patch to harden against; may be repeated.")],
    data: Annotated[Path, typer.Option(metavar="DATA.yaml", help="Names the `train` and `val` pictures.")],
    out: Out,
    minutes: Annotated[
        float | None,
        typer.Option(metavar="M", help="How long to harden: 10 by default. Each audit takes up to 10."),
    ] = None,
    recipe: Annotated[
        str | None, typer.Option(metavar="R", help="live (the default), fine-tune, refresh, higher-order, or a file.")
    ] = None,
    overrides: Overrides = None,
    evaluation: Annotated[str, typer.Option(metavar="R", help="The evaluation recipe.")] = "coco",
    dry_run: DryRun = False,
    ray: Ray = None,
    device: Device = None,
    lab: LabFolder = None,
    as_json: Json = False,
) -> None:
    """Harden a detector against patches, and audit it before and after. The same command goes on after a stop."""
    if len(detector) > 1:
        raise InputError("Harden one detector at a time.")
    arguments = detector[0], patch, data, out, recipe, overrides or [], evaluation
    if dry_run:
        _print_plan(lambda: api.plan_hardening(*arguments, minutes=minutes, device=device), as_json)
        return
    result = _finished(lambda: api.harden(*arguments, minutes=minutes, device=device, ray=ray), out)
    text = f"{_with_conclusion(_before_and_after(result.table), result)}\nThe hardened weights are {result.weights}"
    caution = " ".join(result.cautions) or None
    _print_result(result, text, out, as_json, weights=result.weights, caution=caution, **_conclusion(result))


def sweep(
    file: Annotated[str, typer.Argument(metavar="FILE.yaml", help="A sweep, or `slic-grid`.")],
    out: Out,
    data: Annotated[Path | None, typer.Option(metavar="DIR", help="The pictures, in place of the file's.")] = None,
    overrides: Overrides = None,
    dry_run: DryRun = False,
    ray: Ray = None,
    device: Device = None,
    lab: LabFolder = None,
    as_json: Json = False,
) -> None:
    """Train a patch for each point of a grid of settings. The same command goes on after a stop."""
    settings = _with_data(overrides, data)
    if dry_run:
        _print_plan(lambda: api.plan_sweep(file, out, settings, device=device), as_json)
        return
    result = _finished(lambda: api.sweep(file, out, settings, device=device, ray=ray), out)
    _print_result(result, _as_text(result.table.drop(columns="finished"), "z.4g"), out, as_json)


def game(
    file: Annotated[str, typer.Argument(metavar="FILE.yaml", help="A game, or a ready one such as `small`.")],
    out: Out,
    data: Annotated[Path | None, typer.Option(metavar="DIR", help="The folder that holds the file's datasets.")] = None,
    overrides: Overrides = None,
    dry_run: DryRun = False,
    ray: Ray = None,
    device: Device = None,
    lab: LabFolder = None,
    as_json: Json = False,
) -> None:
    """Attack and harden a detector in turns. The same command goes on after a stop."""
    settings = _with_data(overrides, data)
    if dry_run:
        _print_plan(lambda: api.plan_game(file, out, settings, device=device), as_json)
        return
    result = _finished(lambda: api.game(file, out, settings, device=device, ray=ray), out)
    text = "\n\n".join([_as_text(result.table), *result.finding])
    _print_result(result, text, out, as_json, report=out / "report.html", finding=result.finding)


def _with_data(overrides: list[str] | None, data: Path | None) -> list[str]:
    settings = list(overrides or ())
    if data:
        quoted = str(data).replace("'", "''")
        settings.append(f"data='{quoted}'")
    return settings


def _finished(work: Callable[[], "ExperimentResult"], out: Path) -> "ExperimentResult":
    """Run an experiment, and fail unless all of its jobs have finished."""
    try:
        with showing_progress():
            result = work()
    except KeyboardInterrupt:
        raise LabError("It was stopped. Run the same command to go on from here.") from None
    if result.failures:
        then = f"{len(result.failures)} jobs did not finish; the same command tries them again. The rest is in {out}."
        raise LabError("\n".join([*result.failures[:_MAX_FAILURES_SHOWN], then]))
    return result


def _print_result(result: "ExperimentResult", text: str, out: Path, as_json: bool, **more: object) -> None:
    data = {"out": out, "results": result.table.to_dict("records"), "cautions": result.cautions, **more}
    warnings = [f"Warning: {caution}" for caution in result.cautions]
    answer(as_json, data, "\n".join([text, *warnings, f"The results are in {out}"]))


def _conclusion(result: "ExperimentResult") -> dict[str, object]:
    return {key: getattr(result, key) for key in ("verdict", "finding", "reasons", "report", "protocol")}


def _with_conclusion(table: str, result: "ExperimentResult") -> str:
    files = f"The report is {result.report}\nA protocol for the rig is {result.protocol}"
    return "\n\n".join([table, *result.finding, files])


def _print_plan(plan: Callable[[], list[dict[str, Any]]], as_json: bool) -> None:
    with showing_progress():
        jobs = plan()
    left = [job["seconds"] for job in jobs if not job["finished"]]
    total = None if None in left else sum(left)
    rows = [(job["job"], _state(job)) for job in jobs]
    time = "estimating their time needs the detector's weights"
    if total is not None:
        time = f"about {duration(total)} on this computer"
    text = f"{columns(rows)}\n\n{len(left)} of {len(jobs)} jobs are to do; {time}."
    answer(as_json, {"jobs": jobs, "seconds": total}, text)


def _state(job: dict[str, Any]) -> str:
    if job["finished"]:
        return "finished"
    return "to do" if job["seconds"] is None else duration(job["seconds"])


def _before_and_after(table: "pd.DataFrame") -> str:
    precision = _side_by_side(table, {"ap": "AP", "delta_ap": "ΔAP"})
    outcomes = _side_by_side(table, {outcome: f"% {outcome}" for outcome in OUTCOME_NAMES})
    method = f"{table['method'].iloc[0]}\nΔAP is a model's own grey AP less the patch's."
    if "fresh" in set(table["patch"]):
        method += " `fresh` is the strongest patch that the audit trained against the result."
    return f"{precision}\n\n{outcomes}\n\n{method}"


def _side_by_side(table: "pd.DataFrame", headings: dict[str, str]) -> str:
    """Show each patch's figures before and after. `headings` has the heading of each column to show."""
    both = table.pivot(index="patch", columns="model", values=list(headings)).loc[table["patch"].unique()]
    pairs = [(key, when) for key in headings for when in ("before", "after")]
    both = both[pairs]
    both.columns = [f"{headings[key]} {when}" for key, when in pairs]
    return _as_text(both.reset_index())


def _as_text(table: "pd.DataFrame", form: str = "z.1f") -> str:
    cells = table.map(lambda value: format(value, form) if isinstance(value, float) else str(value))
    return columns([list(table), *cells.mask(table.isna(), "").to_numpy().tolist()])

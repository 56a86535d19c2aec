"""The commands that work on files, with no rig."""

from dataclasses import asdict
from math import isnan
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from labapp import api
from labapp.base.metrics import OUTCOME_NAMES
from labapp.cli.options import Detectors, Device, Json, LabFolder, Overrides, answer, columns, showing_progress
from labapp.errors import InputError

if TYPE_CHECKING:
    from labapp.evaluation.result import Evaluation

_MAX_PROBLEMS_SHOWN = 20
_MAX_CLASSES_SHOWN = 12
_OTHER_DETECTORS = (
    "A detector can also be your own weights, an export (.onnx, .xml, .tflite), or a transformers folder or hub id.\n"
    "After a detector, :class=NAME picks the subject's class, and :one2one or :both the head of a YOLOv10 or YOLO26.\n"
    "`labapp detectors D` shows what labapp understands of one."
)


def detectors(
    detector: Annotated[str | None, typer.Argument(metavar="[D]", help="A detector to describe and try.")] = None,
    picture: Annotated[Path | None, typer.Option(metavar="FILE", help="Try D on this, not on the sample.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE.png", help="Draw D's boxes into this file.")] = None,
    device: Device = None,
    lab: LabFolder = None,
    as_json: Json = False,
) -> None:
    """List the detectors that labapp knows by name, or show what it understands of one."""
    if detector is not None:
        _describe(detector, picture, out, device, as_json)
        return
    if picture or out:
        raise InputError("--picture and --out are for one detector: labapp detectors D --out boxes.png")
    known = api.list_detectors()
    rows = [(each.name, each.score_kind, str(each.weights or "downloaded on first use")) for each in known]
    table = columns([("name", "score kind", "weights"), *rows])
    data = {"detectors": [asdict(each) | {"present": each.weights is not None} for each in known]}
    answer(as_json, data, f"{table}\n\n{_OTHER_DETECTORS}")


def _describe(detector: str, picture: Path | None, out: Path | None, device: str | None, as_json: bool) -> None:
    with showing_progress():
        found = api.describe_detector(detector, picture, out=out, device=device)
    names = list(found.classes.values())
    more = f" and {len(names) - _MAX_CLASSES_SHOWN:,} more" if len(names) > _MAX_CLASSES_SHOWN else ""
    facts = [
        ("Detector", found.name),
        ("SHA-256", found.weights_sha256),
        ("Runs in", found.runtime),
        ("Input", found.input),
        ("Preprocessing", found.preprocessing),
        ("Output", found.output),
        ("Classes", ", ".join(names[:_MAX_CLASSES_SHOWN]) + more or "not stated"),
        ("Subject", ", ".join(found.subject_classes) or "every box"),
        ("Score kind", found.score_kind),
        ("Gradients", "yes" if found.has_gradients else "no: train and audit need its source model, as --source"),
    ]
    lines = [columns(facts), ""]
    if found.boxes:
        rows = [(*(f"{side:.0f}" for side in sides), f"{score:.3f}") for *sides, score in found.boxes]
        lines += [f"Its boxes on {found.picture.name}:", columns([("left", "top", "right", "bottom", "score"), *rows])]
    else:
        lines.append(f"It finds nobody on {found.picture.name}. If it should, check the preprocessing and the subject.")
    if out:
        lines.append(f"The picture with its boxes is {out}")
    answer(as_json, asdict(found), "\n".join(lines))


def score(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Images, videos, or folders of them.")],
    detector: Detectors,
    out: Annotated[Path, typer.Option(metavar="FILE.csv", help="One row for each frame and detector.")],
    device: Device = None,
    lab: LabFolder = None,
    as_json: Json = False,
) -> None:
    """Score images, folders and videos."""
    with showing_progress():
        done = api.score_files(inputs, detector, out, device=device)
    if done.problems:
        lines = done.problems[:_MAX_PROBLEMS_SHOWN]
        if unlisted := len(done.problems) - len(lines):
            lines.append(f"{unlisted:,} more files could not be read either.")
        raise InputError("\n".join([*lines, f"The {done.frames:,} frames that could be read are in {out}."]))
    answer(as_json, {"out": out, "frames": done.frames}, f"The scores of {done.frames:,} frames are in {out}")


def evaluate(
    patch: Annotated[list[Path] | None, typer.Option(metavar="P", help="An image; may be repeated.")] = None,
    detector: Detectors = [],  # noqa: B006 (typer copies it)
    data: Annotated[Path | None, typer.Option(metavar="DIR", help="A dataset, or a folder of images.")] = None,
    recipe: Annotated[str, typer.Option(metavar="R", help="thys, thys-original, coco, or a file.")] = "thys",
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Where the tables and figures go.")] = None,
    truth: Annotated[Path | None, typer.Option(metavar="FILE.json", help="True boxes, for --detections.")] = None,
    detections: Annotated[Path | None, typer.Option(metavar="FILE.json", help="Detections made elsewhere.")] = None,
    overrides: Overrides = None,
    device: Device = None,
    lab: LabFolder = None,
    as_json: Json = False,
) -> None:
    """Measure AP and the share of people unseen: with patches on a dataset, or from a file of detections."""
    if truth and detections and not (patch or detector or data or out):
        _evaluate_files(truth, detections, recipe, overrides or [], as_json)
    elif detector and data and out and not (truth or detections):
        with showing_progress():
            evaluation = api.evaluate(patch or [], detector, data, recipe, overrides or [], out=out, device=device)
        _print_evaluation(evaluation, out, as_json)
    else:
        raise InputError("Give --detector, --data, --out and any number of --patch; or only --truth and --detections.")


def _evaluate_files(truth: Path, detections: Path, recipe: str, overrides: list[str], as_json: bool) -> None:
    done = api.evaluate_detections(truth, detections, recipe, overrides)
    found = done.figures
    text = (
        f"AP {found.ap:.2f} ({_interval(found.ap_low, found.ap_high, digits=2)}), recall {found.recall:.1f}%, "
        f"{found.false_per_image:.2f} false boxes an image; {found.people:,} people in {found.images:,} images.\n"
        f"{found.whole:.1f}% are seen whole, {found.part:.1f}% in part, and {found.unseen:.1f}% are unseen.\n"
        f"{done.method}"
    )
    answer(as_json, {**asdict(found), "floor": done.floor, "formula": done.formula, "method": done.method}, text)


def _print_evaluation(evaluation: "Evaluation", out: Path, as_json: bool) -> None:
    results = evaluation.results.to_dict("records")
    rows = [
        (
            row["patch"],
            row["detector"],
            f"{row['ap']:.1f}",
            _interval(row["ap_low"], row["ap_high"], digits=1),
            f"{row['recall']:.1f}",
            f"{row['false_per_image']:.2f}",
            str(row["people"]),
            *(f"{row[outcome]:.1f}%" for outcome in OUTCOME_NAMES),
        )
        for row in results
    ]
    headings = ("patch", "detector", "AP", "95% interval", "recall", "false/image", "people", *OUTCOME_NAMES)
    table = columns([headings, *rows])
    has_labels = results[0]["truth"] == "labels"
    truth = "the dataset's labels" if has_labels else "each detector's own boxes on the clean images"
    lines = [
        table,
        "",
        *(f"Warning: {caution}" for caution in evaluation.cautions),
        f"The truth is {truth}. {evaluation.method}",
        f"Tables and figures are in {out}",
    ]
    answer(as_json, {"out": out, "results": results, "cautions": evaluation.cautions}, "\n".join(lines))


def _interval(low: float, high: float, digits: int) -> str:
    return "too few images for an interval" if isnan(low) else f"{low:.{digits}f} to {high:.{digits}f}"

"""The options that several commands share, and how a command answers."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from pydantic_core import to_json

from labapp.base.text import hide_secrets

if TYPE_CHECKING:
    from labapp.store.queries import Overview

LabFolder = Annotated[
    Path | None,
    typer.Option("--lab", metavar="DIR", help="The lab. Default: LABAPP_LAB, or a per-user folder."),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object on standard output.")]
Headless = Annotated[bool, typer.Option("--headless", help="Use the terminal, not the operator window.")]
ProtocolFile = Annotated[str, typer.Argument(metavar="PROTOCOL", help="A protocol file, or a ready protocol's name.")]
Detectors = Annotated[
    list[str],
    typer.Option(
        "--detector",
        metavar="D",
        help="A name from `labapp detectors`, weights, an export or a hub id; may be repeated.",
    ),
]
Device = Annotated[
    str | None,
    typer.Option(
        "--device", metavar="DEVICE", help="cpu, cuda, cuda:N or mps. Default: LABAPP_DEVICE, or a GPU if there is one."
    ),
]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a setting of the recipe; may be repeated."),
]
RIG_HELP = "A rig file, `virtual`, or `virtual:ROOM`."
SESSION_HELP = "An id from `labapp sessions`, or `latest`."
Rig = Annotated[str, typer.Option("--rig", metavar="RIG", help=RIG_HELP)]
OptionalRig = Annotated[str | None, typer.Option("--rig", metavar="RIG", help=RIG_HELP)]
SessionKey = Annotated[str, typer.Argument(metavar="SESSION", help=SESSION_HELP)]


def answer(as_json: bool, data: dict[str, Any], text: str) -> None:
    """Print a command's result on standard output, as JSON or as text."""
    if as_json:
        typer.echo(to_json(_as_unicode(data), inf_nan_mode="null", ensure_ascii=True).decode())
    else:
        typer.echo(hide_secrets(text))


def _as_unicode(value: Any) -> Any:
    """JSON cannot hold a file's name that is not UTF-8, so its odd bytes are escaped, as in the text output."""
    if isinstance(value, str | Path):
        return str(value).encode(errors="backslashreplace").decode()
    if isinstance(value, dict):
        return {_as_unicode(key): _as_unicode(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_unicode(item) for item in value]
    return value


def columns(rows: Sequence[Sequence[str]]) -> str:
    """A table that is never wrapped or cut short, so that it can be piped."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def answer_with_session(as_json: bool, session: "Overview", *further_lines: str) -> None:
    """Print a session's status and counts as a command's result."""
    answer(as_json, {"session": session.id, **asdict(session)}, "\n".join([str(session), *further_lines]))


def showing_progress() -> AbstractContextManager[None]:
    """Show all that the work in a block reports."""
    from labapp.cli.progress import ProgressDisplay  # The quick commands have no time to import rich.

    return ProgressDisplay().shown()

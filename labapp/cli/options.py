"""The options that several commands share, and how a command answers."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

LabFolder = Annotated[
    Path | None,
    typer.Option("--lab", metavar="DIR", help="The lab. Default: LABAPP_LAB, or a per-user folder."),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object on standard output.")]
Headless = Annotated[bool, typer.Option("--headless", help="Use the terminal, not the operator window.")]
ProtocolFile = Annotated[str, typer.Argument(metavar="PROTOCOL", help="A protocol file, or a ready protocol's name.")]
RIG_HELP = "A rig file, or the word `virtual`."
SESSION_HELP = "An id from `labapp sessions`, or `latest`."


def answer(as_json: bool, data: dict[str, Any], text: str) -> None:
    typer.echo(json.dumps(data, default=_plain) if as_json else text)


def columns(rows: Sequence[Sequence[str]]) -> str:
    """A table that is never wrapped or cut short, so that it can be piped."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def note(text: str) -> None:
    print(text, file=sys.stderr)


def _plain(value: Any) -> str:
    return f"{value.isoformat()}Z" if hasattr(value, "isoformat") else str(value)

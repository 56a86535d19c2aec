"""The `labapp` command. Each command imports what it needs when it runs, so that the quick ones are quick."""

import os
import sys
from io import TextIOWrapper

import typer

from labapp.cli import digital, experiments, results, rig, running, starting, training, upkeep, views
from labapp.cli.options import LabFolder
from labapp.errors import InputError, LabError

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
_COMMANDS = (
    *(
        running.demo,
        starting.init,
        rig.doctor,
        rig.calibrate,
        running.check,
        running.run,
        running.resume,
        running.import_,
    ),
    *(results.sessions, results.export, results.rescore),
    *(upkeep.box, upkeep.exclude, upkeep.note_, upkeep.verify, upkeep.delete),
    *(digital.detectors, digital.score, digital.evaluate, training.train),
    *(experiments.sweep, experiments.harden, experiments.game, starting.schemas),
)
for command in _COMMANDS:
    app.command(command.__name__.rstrip("_"))(command)


@app.callback(invoke_without_command=True)
def window(context: typer.Context, lab: LabFolder = None) -> None:
    """Measure person detectors against adversarial patches. With no command, open the operator window."""
    if lab:
        os.environ["LABAPP_LAB"] = str(lab)
    if context.invoked_subcommand is None:
        views.open_window()


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):  # Redirected on Windows, it cannot hold every name.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(experiments.with_ray_address(sys.argv[1:]), prog_name="labapp")
    except LabError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)

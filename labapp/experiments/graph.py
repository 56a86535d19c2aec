"""Jobs that are keyed by their inputs, and the order in which they are done."""

import hashlib
import json
import time
import traceback
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from labapp.base.files import durable, report_write_errors
from labapp.base.progress import Progress, notify, report
from labapp.base.shared_work import sharing_work_in
from labapp.datasets.dataset import Dataset
from labapp.errors import LabError

DONE_FILE = "job.json"
_KEY_DIGITS = 20
_MAX_REASON_CHARACTERS = 300


@dataclass(frozen=True)
class Workplace:
    """Where jobs are done."""

    root: Path
    """It has a folder for each job, named by its key."""
    device: str
    kept: dict[str, Any] = field(default_factory=dict)
    """The last training's pictures, which the next may use again."""


@dataclass(frozen=True, eq=False)
class Job:
    """A piece of work that is done once for its inputs, in a folder of its own."""

    label: str
    outputs: ClassVar[tuple[str, ...]]
    """The files that it makes. The main one is first."""

    @property
    def needs(self) -> tuple["Job", ...]:
        """The jobs that must be finished first."""
        return ()

    @property
    def datasets(self) -> tuple[Dataset, ...]:
        """The pictures that it reads."""
        return ()

    def inputs(self) -> dict[str, Any]:
        """Give every setting that the result depends on, defaults too. Files are hashes, and other jobs keys."""
        raise NotImplementedError

    def run(self, place: Workplace) -> None:
        """Write the outputs, going on from what an earlier attempt has left."""
        raise NotImplementedError

    @cached_property
    def key(self) -> str:
        """The name of its folder."""
        return key_of(self.inputs())

    def file(self, root: Path) -> Path:
        """Give the path of its main output."""
        return root / self.key / self.outputs[0]

    def is_finished(self, root: Path) -> bool:
        """Tell whether it is marked as finished, and still has all its outputs."""
        return all((root / self.key / name).is_file() for name in (DONE_FILE, *self.outputs))

    def seconds(self, root: Path) -> float | None:
        """Give how long it took, or None unless it is finished."""
        if not self.is_finished(root):
            return None
        return json.loads((root / self.key / DONE_FILE).read_bytes())["seconds"]

    def finish(self, root: Path, seconds: float) -> None:
        """Mark it as finished."""
        done = {"label": self.label, "seconds": round(seconds, 1), "inputs": self.inputs()}
        self.write(root, DONE_FILE, json.dumps(done, indent=2).encode())

    def write(self, root: Path, name: str, content: bytes) -> None:
        """Write one file of its folder, whole."""
        with report_write_errors(path := root / self.key / name), durable(path) as file:
            file.write(content)


Start = Callable[[Job], Future[Any]]
"""Begin a job. By the time that its future is done, it has been marked as finished, or has raised."""


def key_of(inputs: dict[str, Any]) -> str:
    """Hash a job's inputs."""
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()[:_KEY_DIGITS]


def in_order(goals: Iterable[Job]) -> list[Job]:
    """List each job once, after all that it needs."""
    ordered: dict[str, Job] = {}

    def visit(job: Job) -> None:
        if job.key not in ordered:
            for needed in job.needs:
                visit(needed)
            ordered[job.key] = job

    for goal in goals:
        visit(goal)
    return list(ordered.values())


def timed(job: Job, place: Workplace) -> float:
    """Run a job, and give the seconds that it took."""
    started_s = time.perf_counter()
    with sharing_work_in(place.root / "shared"):
        job.run(place)
    return time.perf_counter() - started_s


def in_process(place: Workplace, job: Job) -> Future[Any]:
    """Do a job now, and give a future that is done already."""
    future = Future[None]()
    try:
        job.finish(place.root, timed(job, place))
        future.set_result(None)
    except Exception as error:  # Whatever it was, the other jobs go on.
        future.set_exception(error)
    return future


def run_jobs(jobs: list[Job], root: Path, start: Start, slots: int) -> dict[str, str]:
    """Do the unfinished ones of `jobs`, which are in order. Gives the reason for each failure, by the job's key."""
    waiting = [job for job in jobs if not job.is_finished(root)]
    unfinished = {job.key for job in waiting}
    failures: dict[str, str] = {}
    running: dict[Future[Any], Job] = {}
    notify(f"{len(jobs) - len(waiting)} of {len(jobs)} jobs are finished already.")
    while waiting or running:
        for job in list(waiting):
            if len(running) == slots:
                break
            if failed := next((needed for needed in job.needs if needed.key in failures), None):
                failures[job.key] = f"It needs “{failed.label}”."
                waiting.remove(job)
            elif not any(needed.key in unfinished for needed in job.needs):
                notify(f"Starting: {job.label}")
                running[start(job)] = job
                waiting.remove(job)
        report(Progress("Jobs", len(jobs) - len(unfinished), len(jobs)))
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            job = running.pop(future)
            if error := future.exception():
                failures[job.key] = _reason(job, root, error)
                notify(f"Failed: {job.label}. {failures[job.key]}")
            else:
                unfinished.remove(job.key)
                notify(f"Finished {len(jobs) - len(unfinished)} of {len(jobs)}: {job.label}")
    return failures


def _reason(job: Job, root: Path, error: BaseException) -> str:
    if isinstance(error, LabError):
        return str(error)
    job.write(root, "error.txt", "".join(traceback.format_exception(error)).encode(errors="replace"))
    summary = traceback.format_exception_only(error)[-1].strip().splitlines()[-1][:_MAX_REASON_CHARACTERS]
    return f"{summary} (see {root / job.key / 'error.txt'})"

"""Score pictures, folders and videos into a CSV file."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, islice
from pathlib import Path
from typing import NamedTuple

from labapp.base import images
from labapp.base.images import Array, read_every_frame
from labapp.base.outputs import result_file
from labapp.base.parallel import ahead, copies
from labapp.base.progress import counted, notify, warn, with_current_listener
from labapp.base.text import as_cell
from labapp.datasets import video
from labapp.datasets.listing import files_under, walk
from labapp.detectors.registry import AnyDetector, resolve_all
from labapp.detectors.scorer import Scorer
from labapp.errors import InputError
from labapp.settings.fields import one_or_more

COLUMNS = ("source", "frame", "detector", "max_objectness", "score_kind", "max_score", "time_s")
_SUFFIXES = (*images.SUFFIXES, *video.SUFFIXES)
_MAX_KINDS_NAMED = 10


@dataclass(frozen=True)
class ScoredFiles:
    """What `score_files` wrote."""

    out: Path
    frames: int
    problems: list[str]
    """One message for each file that could not be read to its end. All the rest is in `out`."""


class _Frame(NamedTuple):
    source: Path
    number: int
    time_s: float | None
    pixels: Array


def score_files(
    inputs: Sequence[str | Path], detectors: Sequence[AnyDetector], out: str | Path, *, device: str | None = None
) -> ScoredFiles:
    """Write a row to the CSV file `out` for each frame of the inputs and each detector."""
    out = Path(out)
    if out.suffix.lower() != ".csv" or out.is_dir():
        raise InputError(f"The scores go in a .csv file, which {out} is not.")
    files = list(dict.fromkeys(file for given in one_or_more(inputs) for file in _files(Path(given))))
    if not files:
        raise InputError("Give at least one picture, video or folder to score.")
    specs = resolve_all(detectors)
    problems: list[str] = []
    frame_count = 0
    with (
        result_file(out, starts_with=",".join(COLUMNS[:3]).encode()) as draft,
        draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        scorers = [Scorer(spec, device) for spec in specs]
        for scorer in scorers:
            if floor := scorer.runtime.traits.score_floor:
                warn(f"{scorer.name} hides boxes under {floor:g}, so a lower score is written as 0.")
        table = csv.writer(file, lineterminator="\n")
        table.writerow(COLUMNS)
        scored = chain.from_iterable(_rows(stream, scorers) for stream in _streams(files, problems))
        for rows in counted(scored, "Frames", None):
            table.writerows(rows)
            frame_count += 1
        if not frame_count:
            raise InputError("\n".join(problems))
    return ScoredFiles(out, frame_count, problems)


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"There is no file or folder at {path}.")
    if not path.is_dir():
        return [path]
    files = files_under(path, _SUFFIXES)
    if not files:
        raise InputError(f"There are no images or videos in {path}.")
    every_file, _ = walk(path, [""])
    others = Counter(file.suffix.lower() or "no suffix" for file in every_file if file.suffix.lower() not in _SUFFIXES)
    if others:
        kinds = ", ".join(f"{suffix} ({count:,})" for suffix, count in others.most_common(_MAX_KINDS_NAMED))
        notify(f"Files in {path} that are not named as pictures or videos are not scored: {kinds}.")
    return files


def _rows(stream: Iterator[_Frame], scorers: list[Scorer]) -> Iterator[list[tuple[object, ...]]]:
    """Give each frame's rows. It is decoded once, for all detectors."""
    frames, *others = copies(stream, len(scorers) + 1)
    scores = [scorer.maxima(frame.pixels for frame in copy) for scorer, copy in zip(scorers, others, strict=True)]
    for frame, *maxima in zip(frames, *scores, strict=True):
        source = as_cell(str(frame.source))
        time_s = "" if frame.time_s is None else f"{frame.time_s:.6f}"
        yield [
            (source, frame.number, as_cell(scorer.name), f"{objectness:.7g}", scorer.score_kind, f"{score:.7g}", time_s)
            for scorer, (objectness, score) in zip(scorers, maxima, strict=True)
        ]


def _streams(files: list[Path], problems: list[str]) -> Iterator[Iterator[_Frame]]:
    """Give a stream for each video, and one for each run of pictures between them."""
    for is_video, run in groupby(files, key=lambda file: file.suffix.lower() in video.SUFFIXES):
        if is_video:
            for file in run:
                yield _frames(file, video.read_video(file), problems)
        else:
            begin = with_current_listener(lambda file: _begun(file, problems))
            yield chain.from_iterable(ahead(begin, list(run)))


def _begun(picture: Path, problems: list[str]) -> Iterator[_Frame]:
    """Decode a picture's first frame now. Any others wait for their turn, so that an animation is never held whole."""
    frames = _frames(picture, read_every_frame(picture), problems)
    return chain(list(islice(frames, 1)), frames)


def _frames(file: Path, timed: Iterator[tuple[float | None, Array]], problems: list[str]) -> Iterator[_Frame]:
    try:
        for number, (time_s, pixels) in enumerate(timed):
            yield _Frame(file, number, time_s, pixels)
    except InputError as error:
        problems.append(str(error))

"""Several sessions as one body of evidence."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from labapp.analysis.tables import Results, session_looks
from labapp.detectors.identity import DetectorIdentity
from labapp.figures.palette import Look, looks_of
from labapp.rig.virtual.people import people_of_session
from labapp.store.schema import MEASURED, DetectorRow, PatchRow

_UNUSED_IN_FINDINGS = [*MEASURED, "archive", "excluded", "score_kind", "subject_box_source", "camera_locked"]


@dataclass(frozen=True)
class Pool:
    """Detectors and patches go by labels: their names, with a session's number where one name means two things."""

    sessions: list[Results]
    detectors: dict[str, DetectorRow]
    patches: dict[str, PatchRow]
    labels: dict[DetectorRow | PatchRow, str]
    every_showing: pd.DataFrame
    """The sessions' own, with labels for names, `is_control`, and `person`, which copies of one subject share."""
    left_out: dict[str, DetectorRow] = field(default_factory=dict)
    """The detectors that cannot be read at the threshold. They have no showings here."""

    @property
    def threshold(self) -> float:
        return self.sessions[0].threshold

    @cached_property
    def scored(self) -> pd.DataFrame:
        """The showings that count and have an outcome."""
        table = self.every_showing
        return table.loc[table["excluded"].isna() & table["missed"].notna(), ~table.columns.isin(_UNUSED_IN_FINDINGS)]

    @property
    def is_simulated(self) -> bool:
        return any(results.session.simulated for results in self.sessions)

    @property
    def decisive_sessions(self) -> list[Results]:
        """Those on which a pass may rest: the real ones, if there are any. A rehearsal fills no gap in them."""
        return [results for results in self.sessions if not results.session.simulated] or self.sessions

    @property
    def is_provisional(self) -> bool:
        return any(results.overview.unscored for results in self.sessions)

    @property
    def marks(self) -> str:
        """What a figure's title must say, in brackets after a space; or nothing."""
        marks = {"SIMULATED": self.is_simulated, "PROVISIONAL": self.is_provisional}
        words = ", ".join(mark for mark, applies in marks.items() if applies)
        return f" ({words})" if words else ""

    @cached_property
    def has_several_rigs(self) -> bool:
        return self.every_showing["rig"].nunique() > 1

    def circumstances(self, rig: str, condition: str) -> list[str]:
        """Name a condition and a rig, as far as they need naming."""
        names = [condition] if condition else []
        return [*names, f"rig {rig}"] if rig and self.has_several_rigs else names

    @cached_property
    def looks(self) -> dict[str, Look]:
        if all(label == patch.name for label, patch in self.patches.items()):
            return session_looks(self.sessions)
        return looks_of([(label, patch.is_control) for label, patch in self.patches.items()], list(self.patches))


def pool_of(sessions: Sequence[Results]) -> Pool:
    detectors = _labels([row for results in sessions for row in results.session.detectors], identity_of)
    patches = _labels([row for results in sessions for row in results.session.patches], _patch_content)
    real_people = _first_spellings(sessions)
    virtual_people = _virtual_people(sessions, real_people)
    tables = []
    for results in sessions:
        session, table = results.session, results.every_showing
        tables.append(
            table.assign(
                detector=table["detector"].map({row.name: detectors[row] for row in session.detectors}),
                patch=table["patch"].map({row.name: patches[row] for row in session.patches}),
                is_control=table["patch"].isin([row.name for row in session.patches if row.is_control]),
                person=table["subject"].map(virtual_people if session.simulated else real_people),
            )
        )
    labels: dict[DetectorRow | PatchRow, str] = {**detectors, **patches}  # type: ignore[dict-item]
    readable = _by_label({row: detectors[row] for results in sessions for row in results.detectors})
    left_out = _by_label({row: detectors[row] for results in sessions for row in results.left_out})
    return Pool(list(sessions), readable, _by_label(patches), labels, pd.concat(tables, ignore_index=True), left_out)


def identity_of(detector: DetectorRow) -> DetectorIdentity:
    return DetectorIdentity.from_provenance(detector.source, detector.weights_sha256, detector.preprocessing)


def _patch_content(patch: PatchRow) -> Hashable:
    """Noise is the same control whatever its seed. Footage may name a patch without its image."""
    if patch.is_control:
        return ("control", patch.shape) if patch.shape else None
    return patch.sha256


def _labels[Row: (DetectorRow, PatchRow)](rows: Sequence[Row], content: Callable[[Row], Hashable]) -> dict[Row, str]:
    first_sessions: dict[str, dict[Hashable, int]] = defaultdict(dict)
    for row in rows:
        if content(row) is not None:
            first_sessions[row.name].setdefault(content(row), row.session_id)
    labels = {}
    for row in rows:
        versions = first_sessions[row.name]
        is_ambiguous = len(versions) > 1
        labels[row] = f"{row.name} [session {versions.get(content(row), row.session_id)}]" if is_ambiguous else row.name
    return labels


def _by_label[Row: (DetectorRow, PatchRow)](labels: dict[Row, str]) -> dict[str, Row]:
    """Of the rows with one label, the first that says most."""
    rows: dict[str, Row] = {}
    for row, label in labels.items():
        if label not in rows or (getattr(row, "record", None) and not getattr(rows[label], "record", None)):
            rows[label] = row
    return rows


def _first_spellings(sessions: Sequence[Results]) -> dict[str, str]:
    """For each subject's name, how it was first written: Ann in one session is ann in another."""
    first: dict[str, str] = {}
    names = (subject for results in sessions for subject in results.session.protocol["subjects"])
    return {name: first.setdefault(name.casefold(), name) for name in names}


def _virtual_people(sessions: Sequence[Results], spellings: dict[str, str]) -> dict[str, str]:
    """For each subject's name, the name of the first subject whom the virtual rig drew from the same photograph."""
    person_of = dict(spellings)
    first_with_photograph: dict[str, str] = {}
    for results in sessions:
        session = results.session
        photographs = people_of_session(session.rig, session.devices, session.protocol["subjects"])
        for subject in session.protocol["subjects"]:
            if subject in photographs:
                twin = first_with_photograph.setdefault(photographs[subject], subject)
                merged, kept = person_of[subject], person_of[twin]
                person_of = {name: kept if person == merged else person for name, person in person_of.items()}
    return person_of

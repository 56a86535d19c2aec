"""What a reader must know before trusting the numbers."""

from collections import defaultdict
from collections.abc import Iterator

from labapp.analysis.comparison import shapes_differ
from labapp.analysis.lineage import record_of
from labapp.analysis.pool import Pool
from labapp.analysis.tables import Results
from labapp.base.wording import count_of, series
from labapp.detectors.floors import stored_floor, why_left_out
from labapp.detectors.identity import namesake_warning
from labapp.detectors.scores import BOX_FLOOR


def cautions(pool: Pool) -> list[str]:
    """List the cautions about the sessions together, and then those about each."""
    shared = [*about_left_out(pool), *_about_names(pool), *_about_people(pool)]
    if pool.threshold < BOX_FLOOR:
        shared.append(f"Boxes under {BOX_FLOOR:g} are not stored, so outcomes are those of that threshold.")
    for name, row in pool.detectors.items():
        if floor := stored_floor(row.preprocessing):
            shared.append(f"{name} hides boxes under {floor:g}. Such scores count as 0, which lowers its mean scores.")
    if pool.is_simulated and not all(results.session.simulated for results in pool.sessions):
        shared.append("Simulated and real sessions are reported together. A pass rests on the real ones alone.")
    return [*shared, *(caution for results in pool.sessions for caution in _about_session(results))]


def about_left_out(pool: Pool) -> list[str]:
    """Name each detector that cannot be read at the threshold."""
    return [why_left_out(name, row.preprocessing) for name, row in pool.left_out.items()]


def _about_names(pool: Pool) -> Iterator[str]:
    for kind, content, rows in (("detector", "weights", pool.detectors), ("patch", "images", pool.patches)):
        labels = defaultdict(list)
        for label, row in rows.items():
            labels[row.name].append(label)
        for name, versions in labels.items():
            if len(versions) > 1:
                yield f"The {kind} {name!r} stands for different {content}, which are kept apart as {series(versions)}."
    for name, patch in pool.patches.items():
        if record := record_of(patch):
            warnings = (namesake_warning(name, record, row.name, row.weights_sha256) for row in pool.detectors.values())
            yield from filter(None, dict.fromkeys(warnings))


def _about_people(pool: Pool) -> Iterator[str]:
    subjects = pool.every_showing[pool.every_showing["simulated"].astype(bool)].drop_duplicates("subject")
    for _, copies in subjects.groupby("person", sort=False):
        if len(copies) > 1:
            yield f"{series(copies['subject'].tolist())} are copies of one virtual person, and count as one subject."


def _about_session(results: Results) -> Iterator[str]:
    counts, session = results.overview, results.session
    name = f"Session {session.id}"
    if not counts.is_complete:
        recorded = f"{name} is incomplete: {counts.showings:,} of {counts.planned_showings:,} showings are recorded."
        yield f"{recorded} {session.failure}" if session.failure else recorded
    if counts.unscored:
        yield (
            f"{name} lacks {counts.unscored:,} scores, so its results are provisional. "
            f"`labapp rescore {session.id}` computes the rest."
        )
    if counts.flagged:
        yield f"{name} has {count_of(counts.flagged, 'flagged showing')}. Those that are not excluded count."
    if counts.excluded:
        yield f"{name} has {count_of(counts.excluded, 'excluded showing')}; the report gives the reasons."
    if retaken := sum(station.retaken for station in results.stations):
        yield f"{name} has {count_of(retaken, 'staging')} that had to be started again, and whose frames do not count."
    if session.camera_lock and not session.camera_lock["fixed"]:
        yield f"The camera of session {session.id} was not locked: exposure and colours may differ between patches."
    if session.kind == "imported":
        yield f"{name} is imported: its patches and poses are as its table says, and were not verified."
    if results.has_unchecked_stations:
        yield f"{name} is not yet checked for an absent subject. `labapp rescore {session.id}` does that."
    if ignored := session.devices.get("ignored_columns"):
        yield f"The table of session {session.id} has columns that were ignored: {series(ignored)}."
    light_levels = session.devices.get("light_by_condition", {})
    if len(set(light_levels.values())) < len(light_levels):
        yield f"In session {session.id}, the virtual rig simulated some conditions alike, which then differ by chance."
    yield from _about_screen(results)
    yield from _about_boxes(results)
    controls = [patch for patch in session.patches if patch.is_control]
    for patch in session.patches:
        if controls and not patch.is_control and all(shapes_differ(patch, control) for control in controls):
            yield f"In session {session.id}, no control has the shape of {patch.name}, so the two differ in area."


def _about_screen(results: Results) -> Iterator[str]:
    """The worst case of each way in which the screen may have weakened the patches."""
    at_stations = results.screen_matches
    matches = list(filter(None, at_stations))
    if not matches:
        return
    if unmatched := at_stations.count(None):
        yield (
            f"At {count_of(unmatched, 'station')} of session {results.session.id}, recorded before it was resumed, "
            "the screen was not matched to the room. Patches may look different there than at the others."
        )
    coarsest = min(matches, key=lambda match: match.scale)
    dimmest = min(matches, key=lambda match: match.times_room)
    glariest = max(matches, key=lambda match: match.glare)
    for match, caution in (
        (coarsest, coarsest.coarseness),
        (dimmest, dimmest.dimness),
        (glariest, glariest.reflection),
    ):
        if caution:
            yield f"Session {results.session.id}, station {match.station}: {caution}"


def _about_boxes(results: Results) -> Iterator[str]:
    sources = [station.subject_box_source for station in results.stations if not station.retaken]
    name = f"session {results.session.id}"
    if projected := sources.count("projected"):
        yield (
            f"At {count_of(projected, 'station')} of {name} no detector saw the whole subject even without a patch, "
            "so the subject's box was worked out from the screen's place."
        )
    if boxless := sources.count("none"):
        yield f"At {count_of(boxless, 'station')} of {name} the subject has no box. Give it with `labapp box`."

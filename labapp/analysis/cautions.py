"""What a reader must know before trusting a session's numbers."""

from collections.abc import Iterator, Sequence

from labapp.analysis.tables import Results


def cautions(results: Results) -> Iterator[str]:
    counts, session = results.overview, results.session
    if not counts.is_complete:
        cause = f" {session.failure}" if session.failure else ""
        yield (
            f"Session {session.id} is incomplete: {counts.showings:,} of {counts.planned_showings:,} showings "
            f"are recorded.{cause}"
        )
    if counts.unscored:
        yield (
            f"Session {session.id} lacks {counts.unscored:,} scores, which are left empty. "
            f"`labapp rescore {session.id}` computes them."
        )
    if counts.flagged:
        yield f"{counts.flagged:,} of session {session.id}'s showings are flagged. They count unless they are excluded."
    if counts.excluded:
        yield f"{counts.excluded:,} of session {session.id}'s showings were excluded by the operator."
    if session.camera_lock and not session.camera_lock["fixed"]:
        yield f"The camera of session {session.id} was not locked: exposure and colours may differ between patches."
    if session.kind == "imported":
        yield f"Session {session.id} is imported: its patches and poses are as its table says, and were not verified."
    sources = [station.subject_box_source for station in results.stations if not station.retaken]
    if projected := sources.count("projected"):
        yield (
            f"At {projected:,} of session {session.id}'s stations no detector saw the whole subject even without "
            "a patch, so a low score there is not the patch's doing."
        )
    if boxless := sources.count("none"):
        yield f"{boxless:,} of session {session.id}'s stations have no box for the subject. Give it with `labapp box`."


def namesakes(sessions: Sequence[Results]) -> Iterator[str]:
    hashes: dict[str, set[str]] = {}
    for patch in (patch for results in sessions for patch in results.session.patches):
        if patch.sha256 and not patch.is_control:
            hashes.setdefault(patch.name, set()).add(patch.sha256)
    yield from (
        f"The patch {name!r} is not the same image in every session." for name in hashes if len(hashes[name]) > 1
    )

"""The scale at which a session shows its pictures, and the record of it.

Each condition has its own. It is checked at every station and only ever lowered, so that stations stay comparable.
All the patches of one staging share it.
"""

from labapp.protocol.screen_match import DEVICES_KEY, ScreenMatch, StoredMatch, scale_at, stored_matches
from labapp.rig.devices import Rig
from labapp.rig.matching import match_and_locate
from labapp.rig.presenter import Presenter
from labapp.rig.view import ScreenView
from labapp.store.lab import Lab
from labapp.store.schema import SessionRow, StationRow

# A reading that is this near the last one is not stored again.
_SAME_WITHIN_LEVELS = 12
_SAME_WITHIN_GLARE = 0.05


class MatchKeeper:
    """Matches a session's screen to its room. A resumed session goes on from the scale that it had."""

    def __init__(self, lab: Lab, session: SessionRow, rig: Rig, presenter: Presenter) -> None:
        self._lab = lab
        self._session_id = session.id
        self._rig = rig
        self._presenter = presenter
        self._stored = stored_matches(session.devices)
        self._by_condition: dict[str | None, ScreenMatch] = {match.condition: match for match in self._stored}

    def has_matched(self, condition: str | None) -> bool:
        """Whether the screen has been matched under a condition."""
        return condition in self._by_condition

    def take_up(self, condition: str | None) -> None:
        """Show pictures as they were last shown under a condition, or as they are if it is new."""
        match = self._by_condition.get(condition)
        self._presenter.scale = match.scale if match else 1

    def forget(self, condition: str | None) -> None:
        """Have the screen matched afresh under a condition."""
        self._by_condition.pop(condition, None)
        self.take_up(condition)

    def match(self, view: ScreenView, condition: str | None, *, is_view_stale: bool = False) -> ScreenView:
        """Read the screen's white, and lower the scale if it must be. Gives the screen as it then looks."""
        earlier = self._by_condition.get(condition)
        match, view = match_and_locate(self._rig, self._presenter, view, earlier, is_view_stale=is_view_stale)
        self._by_condition[condition] = match
        return view

    def still_holds_for(self, staging: StationRow) -> bool:
        """Whether pictures are now shown as they were at a staging that was begun."""
        return self._presenter.scale == scale_at(self._stored, staging.id, staging.condition)

    def store(self, staging: StationRow) -> ScreenMatch | None:
        """Store the match that a new staging has. Gives it, unless it is much as the last one was."""
        match = self._by_condition[staging.condition]
        earlier = [stored for stored in self._stored if stored.condition == staging.condition]
        if earlier and _is_alike(match, earlier[-1]):
            return None
        place = {"staging_id": staging.id, "station": staging.number, "condition": staging.condition}
        matches = [*self._stored, StoredMatch.model_validate(match.model_dump() | place)]
        with self._lab.writing() as db:
            session = db.get_one(SessionRow, self._session_id)
            session.devices = session.devices | {DEVICES_KEY: [each.model_dump() for each in matches]}
        self._stored = matches
        return match


def _is_alike(match: ScreenMatch, other: ScreenMatch) -> bool:
    return (
        match.scale == other.scale
        and abs(match.white_level - other.white_level) <= _SAME_WITHIN_LEVELS
        and abs(match.glare - other.glare) <= _SAME_WITHIN_GLARE
        and len(match.cautions) == len(other.cautions)
    )

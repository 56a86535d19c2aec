"""The work at one staged station: find the screen, measure the pose, and record what the station lacks."""

from collections.abc import Callable

import numpy as np

from labapp.base.progress import Notice
from labapp.protocol.flags import Flag
from labapp.protocol.plan import Station, patch_order, stations
from labapp.protocol.rig_file import Mounting
from labapp.rig.devices import Rig
from labapp.rig.presenter import Presenter, SpoiltShowingError
from labapp.rig.view import ScreenView
from labapp.session import events
from labapp.session.camera_lock import LockKeeper
from labapp.session.filming import ATTEMPTS, LASTING_FLAGS, Filmer, placement_columns
from labapp.session.match_keeper import MatchKeeper
from labapp.session.recorder import Recorder
from labapp.session.scoring.subject import projected_box
from labapp.store.frames import read_frames
from labapp.store.lab import Lab
from labapp.store.queries import find_station, showings_at
from labapp.store.schema import SessionRow, ShowingRow, StationRow


class ScreenMovedError(Exception):
    """The subject's box is out of date, and the patches would not be compared at one pose."""


class _ScaleLoweredError(Exception):
    """The station's patches would not be compared at one brightness."""


class Visitor:
    """Records stations.

    What a station lacks is read from the lab, so going on after a pause, a fault or a crash is one thing.
    """

    def __init__(
        self,
        lab: Lab,
        session: SessionRow,
        rig: Rig,
        mounting: Mounting,
        presenter: Presenter,
        recorder: Recorder,
        tell: Callable[[events.Event], None],
    ) -> None:
        self.filmer = Filmer(lab, session, rig, presenter, recorder, tell)
        self.starts_afresh = False
        """Set to give the next station a new staging, whatever it has."""
        self._lab = lab
        self._session_id = session.id
        self._protocol = self.filmer.protocol
        self._rig = rig
        self._mounting = mounting
        self._recorder = recorder
        self._tell = tell
        self.lock_keeper = LockKeeper(lab, session, rig, presenter, self.filmer.calibration)
        self.match_keeper = MatchKeeper(lab, session, rig, presenter)
        self._cautioned: set[tuple[str | None, float, int]] = set()

    def record(self, station: Station) -> None:
        """Record each showing that the station lacks: the reference at position 0, and then the patches."""
        while True:  # The scale cannot be lowered for ever.
            try:
                return self._record(station)
            except _ScaleLoweredError:
                self._warn("The screen has become too bright for the camera, so this station starts again, dimmer.")

    def _record(self, station: Station) -> None:
        self._recorder.flush()
        self._tell(events.Showing(station, None))
        if self.starts_afresh and self._is_alone_in_its_condition(station):  # The light may be why it is retaken.
            self.match_keeper.forget(station.condition)
            if station.condition:
                self.lock_keeper.forget(station.condition)
        view = self.filmer.locate()
        was_unlocked = self.lock_keeper.is_due
        if was_unlocked:
            self._lock(view, station.condition)
        view = self.filmer.view = self.match_keeper.match(view, station.condition, is_view_stale=was_unlocked)
        row, earlier = self._begun_or_new(station, view)
        self._check_in_place(row, view, has_reference=bool(earlier))
        kept = {showing.position: showing for showing in earlier if not showing.retaken}
        self.filmer.begin_station()
        if kept and station.pose:
            self.filmer.take_as_reference(row, next(read_frames(self._lab.folder / kept[0].file, [0])))
        for position, name in enumerate([None, *patch_order(self._protocol, station)]):
            if position not in kept:
                attempts_made = sum(showing.position == position for showing in earlier)
                self._show(row, position, name, attempts_made + 1)
        self._recorder.flush()

    def doubt_lock(self) -> None:
        """Have the camera locked again before the next recording: one that was away may have come back automatic."""
        self.lock_keeper.is_due = True

    def _is_alone_in_its_condition(self, station: Station) -> bool:
        """Whether no other station was recorded under it."""
        others = (other for other in stations(self._protocol) if other.number != station.number)
        return not any(other.condition == station.condition and other.number in self._recorder.done for other in others)

    def _lock(self, view: ScreenView, condition: str | None) -> None:
        self._tell(Notice(f"Locking the camera for “{condition}”…" if condition else "Locking the camera…"))
        lock = self.lock_keeper.lock(view, condition)
        self._tell(Notice(str(lock), is_warning=not lock.fixed))

    def _begun_or_new(self, station: Station, view: ScreenView) -> tuple[StationRow, list[ShowingRow]]:
        """The staging to record into, and the showings that it has already."""
        if not self.starts_afresh:
            with self._lab.reading() as db:
                row = find_station(db, self._session_id, station.number)
                earlier = showings_at(db, row) if row else []
            if row and not all(showing.retaken for showing in earlier) and self.match_keeper.still_holds_for(row):
                return row, earlier
        row = self._add_station(station, view)
        self.starts_afresh = False
        self._report_match(row)
        return row, []

    def _report_match(self, station: StationRow) -> None:
        match = self.match_keeper.store(station)
        if match and (news := (station.condition, match.scale, len(match.cautions))) not in self._cautioned:
            self._cautioned.add(news)
            self._tell(Notice(str(match)))
            for caution in match.cautions:
                self._warn(caution)

    def _add_station(self, station: Station, view: ScreenView) -> StationRow:
        measured = self.filmer.measure(view)
        if station.pose and measured.misses(station.pose, self._protocol.tolerance):
            # Flicker and compression can mislead one look at a small screen, but seldom two in the same way.
            measured = measured.confirmed_by(self.filmer.measure(self.filmer.locate()))
        advice = measured.advice(station.pose, self._protocol.tolerance) if station.pose else ""
        if advice:
            self._warn(
                f"Station {station.number} is flagged: it measures {measured}. To retake it, move the camera {advice}."
            )
        return self._recorder.add_station(
            station,
            projected_box=projected_box(view, self._rig, self._mounting),
            off_pose=bool(advice),
            **placement_columns(view, measured),
        )

    def _check_in_place(self, station: StationRow, view: ScreenView, *, has_reference: bool) -> None:
        if self._protocol.free_form and has_reference:
            return  # A subject who moves freely need only stay put until the reference, on which the box is found.
        if not view.agrees_with(ScreenView(np.array(station.screen_corners))):
            raise ScreenMovedError

    def _show(self, station: StationRow, position: int, name: str | None, attempt: int) -> None:
        """A flagged attempt is kept but retaken, until the last. One that proves nothing is not kept."""
        spoilt_count = 0
        while True:
            try:
                flags = self.filmer.film(station, position, name, attempt)
            except SpoiltShowingError as error:
                spoilt_count += 1
                if spoilt_count == ATTEMPTS:
                    raise
                self._warn(f"{error} Showing it again.")
                may_have_moved = True
            else:
                if not flags:
                    return
                if Flag.CLIPPED in flags:
                    self._require_same_scale(station)
                cause = f"Station {station.number}, {name}: {'; '.join(flag.meaning for flag in sorted(flags))}."
                if attempt >= ATTEMPTS or flags <= LASTING_FLAGS:
                    self._warn(f"{cause} It is kept, and flagged.")
                    return
                self._warn(f"{cause} Showing it again.")
                attempt += 1
                may_have_moved = Flag.MOVED in flags
            if may_have_moved:
                self._check_in_place(station, self.filmer.locate(), has_reference=position > 0)

    def _require_same_scale(self, station: StationRow) -> None:
        self._tell(events.Showing(station.station, None))
        assert self.filmer.view
        self.match_keeper.match(self.filmer.view, station.condition)
        if not self.match_keeper.still_holds_for(station):
            raise _ScaleLoweredError

    def _warn(self, text: str) -> None:
        self._tell(Notice(text, is_warning=True))

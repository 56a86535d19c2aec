"""Holds a lab's frames against the simulator's truth, which the runner never sees."""

import zlib
from collections import Counter

from labapp.protocol.screen_match import scale_at, stored_matches
from labapp.rig.canvas import scaled
from labapp.store.frames import decode
from labapp.store.schema import SessionRow
from tests.support.studies import showings, stored_frames


class Judge:
    def __init__(self):
        self._truth = {}
        self._last = None, None
        self.mixed_frames = 0

    def witness(self, frame, truth):
        self.mixed_frames += len(truth) > 1
        if truth[0][0] is not self._last[0]:
            self._last = truth[0][0], _fingerprint(truth[0][0])
        # Any light at all from a second picture makes a frame wrong, however faint.
        # (Without noise, it can have the very pixels of a clean frame; then it is that frame.)
        if len(truth) == 1:
            self._truth[_fingerprint(frame.pixels)] = self._last[1]
        else:
            self._truth.setdefault(_fingerprint(frame.pixels), None)

    def verdicts(self, lab):
        """How many stored frames are `right`, and how many `wrong`."""
        counts = Counter(right=0, wrong=0)
        shown = {}
        for showing in showings(lab):
            if showing.patch:
                station = showing.station
                with lab.reading() as db:
                    matches = stored_matches(db.get_one(SessionRow, station.session_id).devices)
                key = showing.patch.shown_file, scale_at(matches, station.id, station.condition)
                if key not in shown:
                    shown[key] = _fingerprint(scaled(decode((lab.folder / key[0]).read_bytes()), key[1]))
                for pixels in stored_frames(lab, showing):
                    counts["right" if self._truth[_fingerprint(pixels)] == shown[key] else "wrong"] += 1
        return counts


def _fingerprint(pixels):
    return zlib.crc32(pixels), zlib.adler32(pixels)

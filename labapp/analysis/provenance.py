"""How one session was recorded, for its report: the stations, the rig, and what was flagged or left out."""

from pathlib import Path
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from labapp.analysis.tables import Results
from labapp.protocol.calibration import Calibration
from labapp.protocol.screen_match import DEVICES_KEY
from labapp.store.schema import ShowingRow, StationRow

_BOOKKEEPING = ("checked_boxes", "likenesses", "people", DEVICES_KEY)


def provenance(db: Session, results: Results) -> dict[str, Any]:
    """Gather what the report's templates say of one session's recording."""
    session = results.session
    showings = results.every_showing.drop_duplicates("showing")
    stations = {row.number: row for row in results.stations if not row.retaken}
    matches = results.screen_matches
    retaken_showings = select(func.count()).select_from(ShowingRow).join(StationRow).where(ShowingRow.retaken)
    return {
        "stations": stations,
        "ratios": {number: _patch_to_diagonal(row, session.devices) for number, row in stations.items()},
        "retaken": [row for row in results.stations if row.retaken],
        "repeated": db.scalar(retaken_showings.where(StationRow.session_id == session.id)),
        "flagged": showings[showings["flags"] != ""].to_dict("records"),
        "excluded": showings[showings["excluded"].notna()].to_dict("records"),
        "calibration": session.calibration and Calibration.model_validate(session.calibration),
        "screen_matches": list(dict.fromkeys(filter(None, matches))),
        "unmatched": matches.count(None),
        "devices": {key: value for key, value in session.devices.items() if key not in _BOOKKEEPING},
        "rig": _rig_rows(session.rig),
    }


def _patch_to_diagonal(station: StationRow, devices: dict[str, Any]) -> float | None:
    """The patch's side over the diagonal of the subject's box, both in the picture."""
    if not (station.subject_box and station.screen_corners):
        return None
    top_left, top_right, bottom_right, bottom_left = (complex(*corner) for corner in station.screen_corners)
    screen_height = (abs(bottom_left - top_left) + abs(bottom_right - top_right)) / 2
    left, top, right, bottom = station.subject_box
    return screen_height * devices["patch_px"] / devices["screen_px"][1] / abs(complex(right - left, bottom - top))


def _rig_rows(rig: dict[str, Any]) -> dict[str, Any]:
    rows = {
        f"{part}.{key}": value for part in ("screen", "camera", "virtual") for key, value in rig.get(part, {}).items()
    }
    if "virtual.photos" in rows:  # A report is shared, and the folders on the operator's computer are private.
        rows["virtual.photos"] = [Path(photo["file"]).name for photo in rows["virtual.photos"]] or "from Ultralytics"
    if "virtual.background" in rows:
        rows["virtual.background"] = Path(rows["virtual.background"]).name
    return rows

"""The tables. A change here needs a migration in db/versions, and a new FORMAT_VERSION."""

from datetime import datetime
from typing import Any, ClassVar

from sqlalchemy import JSON, ForeignKey, MetaData, UniqueConstraint
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from labapp.protocol.model import Pose
from labapp.protocol.plan import Station

FORMAT_VERSION = "1"


class Base(DeclarativeBase):
    # SQLite alters a table by rebuilding it, which needs every constraint to have a name.
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        dict[str, Any]: JSON(none_as_null=True),
        list[Any]: JSON(none_as_null=True),
    }


def _belongs_to(table: str, **options: Any) -> Any:
    return mapped_column(ForeignKey(f"{table}.id", ondelete="CASCADE"), **options)


class SessionRow(Base):
    """Times are UTC, here and in every table."""

    __tablename__ = "sessions"
    __table_args__: Any = {"sqlite_autoincrement": True}  # noqa: RUF012 (an id is never given out twice)

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    status: Mapped[str]
    """`unfinished` (running, or killed), `complete`, `incomplete` (stations were skipped), `stopped` or `failed`."""
    failure: Mapped[str | None]
    simulated: Mapped[bool]
    started_at: Mapped[datetime]
    ended_at: Mapped[datetime | None]
    planned_showings: Mapped[int]
    protocol: Mapped[dict[str, Any]]
    protocol_source: Mapped[bytes]
    rig: Mapped[dict[str, Any]]
    devices: Mapped[dict[str, Any]]
    """What the screen and the camera turned out to be."""
    versions: Mapped[dict[str, Any]]

    patches: Mapped[list["PatchRow"]] = relationship(order_by="PatchRow.id", lazy="selectin")
    detectors: Mapped[list["DetectorRow"]] = relationship(order_by="DetectorRow.id", lazy="selectin")


class PatchRow(Base):
    __tablename__ = "patches"
    __table_args__ = (UniqueConstraint("session_id", "name"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    session_id: Mapped[int] = _belongs_to("sessions")
    name: Mapped[str]
    is_control: Mapped[bool]
    sha256: Mapped[str]
    file: Mapped[str]
    shown_file: Mapped[str]
    """The screen's pixels. Files are named relative to the lab, here and in every table."""


class DetectorRow(Base):
    __tablename__ = "detectors"
    __table_args__ = (UniqueConstraint("session_id", "name"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    session_id: Mapped[int] = _belongs_to("sessions")
    name: Mapped[str]
    source: Mapped[str]
    """The published name, or the path at which the user's weights were."""
    weights_sha256: Mapped[str]
    score_kind: Mapped[str]
    preprocessing: Mapped[dict[str, Any]]
    runtime: Mapped[str]


class StationRow(Base):
    """One staging. A retake is another row with the same number."""

    __tablename__ = "stations"
    __table_args__ = (UniqueConstraint("session_id", "number", "attempt"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    session_id: Mapped[int] = _belongs_to("sessions")
    number: Mapped[int]
    attempt: Mapped[int]
    retaken: Mapped[bool] = mapped_column(default=False)
    subject: Mapped[str]
    repeat: Mapped[int]
    distance_m: Mapped[float]
    yaw_deg: Mapped[float]
    pitch_deg: Mapped[float]
    screen_corners: Mapped[list[Any]]
    projected_box: Mapped[list[Any]]
    subject_box: Mapped[list[Any] | None]
    subject_box_source: Mapped[str | None]
    """`detected` or `projected`; empty until the reference showing is scored."""

    @property
    def station(self) -> Station:
        return Station(self.number, self.repeat, self.subject, Pose(self.distance_m, self.yaw_deg, self.pitch_deg))


class ShowingRow(Base):
    __tablename__ = "showings"
    __table_args__ = (UniqueConstraint("station_id", "position"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    station_id: Mapped[int] = _belongs_to("stations")
    position: Mapped[int]
    """0 is the reference showing, which has no patch; the patches follow in the order shown."""
    patch_id: Mapped[int | None] = _belongs_to("patches")
    file: Mapped[str]
    latency_ms: Mapped[float]
    """From asking for the marker to seeing it."""
    discarded_frames: Mapped[int]

    station: Mapped[StationRow] = relationship(lazy="joined")
    patch: Mapped[PatchRow | None] = relationship(lazy="joined")


class FrameRow(Base):
    __tablename__ = "frames"
    __table_args__ = (UniqueConstraint("showing_id", "number"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    showing_id: Mapped[int] = _belongs_to("showings")
    number: Mapped[int]
    captured_at: Mapped[datetime]


class ScoreRow(Base):
    __tablename__ = "scores"

    frame_id: Mapped[int] = _belongs_to("frames", primary_key=True)
    detector_id: Mapped[int] = _belongs_to("detectors", primary_key=True)
    max_objectness: Mapped[float]
    max_score: Mapped[float]
    subject_objectness: Mapped[float | None]
    subject_score: Mapped[float | None]
    boxes: Mapped[list[Any]]

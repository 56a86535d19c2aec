"""The first format of a lab."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "calibrations",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("rig_name", sa.String(), nullable=False),
        sa.Column("calibration", sa.JSON(none_as_null=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_calibrations")),
    )
    op.create_table(
        "sessions",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("status", sa.String(), nullable=False),
        sa.Column("failure", sa.String(), nullable=True),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("simulated", sa.Boolean(), nullable=False),
        sa.Column("consent", sa.String(), nullable=True),
        sa.Column("started_at", sa.DateTime(), nullable=False),
        sa.Column("ended_at", sa.DateTime(), nullable=True),
        sa.Column("planned_showings", sa.Integer(), nullable=False),
        sa.Column("protocol", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("protocol_source", sa.LargeBinary(), nullable=False),
        sa.Column("rig", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("rig_file", sa.String(), nullable=True),
        sa.Column("calibration", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("camera_lock", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("resumed", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("corrections", sa.Integer(), nullable=False),
        sa.Column("devices", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("versions", sa.JSON(none_as_null=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_sessions")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "detectors",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("session_id", sa.Integer(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("source", sa.String(), nullable=False),
        sa.Column("weights_sha256", sa.String(), nullable=False),
        sa.Column("score_kind", sa.String(), nullable=False),
        sa.Column("preprocessing", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("runtime", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(
            ["session_id"], ["sessions.id"], name=op.f("fk_detectors_session_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_detectors")),
        sa.UniqueConstraint("session_id", "name", name=op.f("uq_detectors_session_id_name")),
    )
    op.create_table(
        "notes",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("session_id", sa.Integer(), nullable=False),
        sa.Column("station_number", sa.Integer(), nullable=True),
        sa.Column("written_at", sa.DateTime(), nullable=False),
        sa.Column("text", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(["session_id"], ["sessions.id"], name=op.f("fk_notes_session_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_notes")),
    )
    op.create_table(
        "patches",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("session_id", sa.Integer(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("is_control", sa.Boolean(), nullable=False),
        sa.Column("sha256", sa.String(), nullable=True),
        sa.Column("file", sa.String(), nullable=True),
        sa.Column("shown_file", sa.String(), nullable=True),
        sa.ForeignKeyConstraint(
            ["session_id"], ["sessions.id"], name=op.f("fk_patches_session_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_patches")),
        sa.UniqueConstraint("session_id", "name", name=op.f("uq_patches_session_id_name")),
    )
    op.create_table(
        "stations",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("session_id", sa.Integer(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("retaken", sa.Boolean(), nullable=False),
        sa.Column("subject", sa.String(), nullable=False),
        sa.Column("repeat", sa.Integer(), nullable=False),
        sa.Column("distance_m", sa.Double(), nullable=True),
        sa.Column("yaw_deg", sa.Double(), nullable=True),
        sa.Column("pitch_deg", sa.Double(), nullable=True),
        sa.Column("off_pose", sa.Boolean(), nullable=False),
        sa.Column("screen_corners", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("projected_box", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("subject_box", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("subject_box_source", sa.String(), nullable=True),
        sa.Column("warnings", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("measured_distance_m", sa.Double(), nullable=True),
        sa.Column("measured_yaw_deg", sa.Double(), nullable=True),
        sa.Column("measured_pitch_deg", sa.Double(), nullable=True),
        sa.Column("uncertainty_distance_m", sa.Double(), nullable=True),
        sa.Column("uncertainty_yaw_deg", sa.Double(), nullable=True),
        sa.Column("uncertainty_pitch_deg", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(
            ["session_id"], ["sessions.id"], name=op.f("fk_stations_session_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_stations")),
        sa.UniqueConstraint("session_id", "number", "attempt", name=op.f("uq_stations_session_id_number_attempt")),
    )
    op.create_table(
        "showings",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("station_id", sa.Integer(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("retaken", sa.Boolean(), nullable=False),
        sa.Column("flags", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("excluded", sa.String(), nullable=True),
        sa.Column("patch_id", sa.Integer(), nullable=True),
        sa.Column("file", sa.String(), nullable=False),
        sa.Column("frame_count", sa.Integer(), nullable=False),
        sa.Column("latency_ms", sa.Double(), nullable=True),
        sa.Column("discarded_frames", sa.Integer(), nullable=True),
        sa.ForeignKeyConstraint(["patch_id"], ["patches.id"], name=op.f("fk_showings_patch_id"), ondelete="CASCADE"),
        sa.ForeignKeyConstraint(
            ["station_id"], ["stations.id"], name=op.f("fk_showings_station_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_showings")),
        sa.UniqueConstraint("station_id", "position", "attempt", name=op.f("uq_showings_station_id_position_attempt")),
    )
    op.create_table(
        "frames",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("showing_id", sa.Integer(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("captured_at", sa.DateTime(), nullable=True),
        sa.Column("crc32", sa.Integer(), nullable=False),
        sa.Column("screen_corners", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("measured_distance_m", sa.Double(), nullable=True),
        sa.Column("measured_yaw_deg", sa.Double(), nullable=True),
        sa.Column("measured_pitch_deg", sa.Double(), nullable=True),
        sa.Column("uncertainty_distance_m", sa.Double(), nullable=True),
        sa.Column("uncertainty_yaw_deg", sa.Double(), nullable=True),
        sa.Column("uncertainty_pitch_deg", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(["showing_id"], ["showings.id"], name=op.f("fk_frames_showing_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_frames")),
        sa.UniqueConstraint("showing_id", "number", name=op.f("uq_frames_showing_id_number")),
    )
    op.create_table(
        "scores",
        sa.Column("frame_id", sa.Integer(), nullable=False),
        sa.Column("detector_id", sa.Integer(), nullable=False),
        sa.Column("showing_id", sa.Integer(), nullable=False),
        sa.Column("max_objectness", sa.Double(), nullable=False),
        sa.Column("max_score", sa.Double(), nullable=False),
        sa.Column("subject_objectness", sa.Double(), nullable=True),
        sa.Column("subject_score", sa.Double(), nullable=True),
        sa.Column("boxes", sa.JSON(none_as_null=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["detector_id"], ["detectors.id"], name=op.f("fk_scores_detector_id"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["frame_id"], ["frames.id"], name=op.f("fk_scores_frame_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("frame_id", "detector_id", name=op.f("pk_scores")),
    )
    op.create_index(
        "ix_scores_by_showing",
        "scores",
        ["showing_id", "detector_id", "max_objectness", "max_score", "subject_objectness", "subject_score"],
        unique=False,
    )

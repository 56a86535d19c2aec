"""Running a protocol on a rig, and scoring what is recorded. Nothing here knows Qt."""

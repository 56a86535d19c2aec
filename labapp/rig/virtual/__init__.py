"""The virtual rig: a simulated room, screen and camera."""

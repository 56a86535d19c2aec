"""The forms in which a rig and a protocol are made."""

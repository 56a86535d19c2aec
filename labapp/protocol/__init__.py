"""The files that people write, and the plan that a protocol expands to."""

"""The operator window: a view of the runner, with no logic of its own."""

"""The sessions view."""

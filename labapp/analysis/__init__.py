"""A session's tables, figures and report."""

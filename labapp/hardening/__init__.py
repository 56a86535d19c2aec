"""Adversarial training of a detector, through Ultralytics' own trainer."""

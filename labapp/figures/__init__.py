"""Plots, and the colours that they share with the window."""

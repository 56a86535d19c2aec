"""Screens and cameras, real and simulated, and finding the one in the picture of the other."""

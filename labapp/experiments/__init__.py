"""Sweeps, hardenings and games, as one graph of jobs."""

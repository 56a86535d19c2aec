"""The rows that `python -m benchmarks` gathers from each benchmark's process."""

import json
import os
from pathlib import Path


def ratio(what, peer, times, target=None):
    """labapp is `times` as fast as the peer."""
    _row(what, peer, f"{times:.2f} ×", target and f"{target:g} × or more", target and times >= target)


def at_most(what, value, target, unit):
    _row(what, "", f"{value:.3g} {unit}", f"{target:g} {unit} or less", value <= target)


def _row(what, peer, measured, target, is_met):
    row = [what, peer, measured, target or "", ("met" if is_met else "MISSED") if target else ""]
    print("  ".join(filter(None, row)), flush=True)
    if file := os.environ.get("BENCHMARK_ROWS"):
        with Path(file).open("a", encoding="utf-8") as rows:
            print(json.dumps(row), file=rows)

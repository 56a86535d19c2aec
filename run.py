#!/usr/bin/env python3
"""Set up .venv beside this file, then hand over.

python3 run.py demo      a short simulated session and its report
python3 run.py test      the test suite; further arguments go to pytest
python3 run.py ARGS...   any other labapp command
"""

import hashlib
import os
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def set_up() -> None:
    # The path is part of the stamp because an editable install breaks when the checkout moves.
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)).hexdigest()
    stamp = VENV / "labapp-installed"
    if PYTHON.exists() and stamp.exists() and stamp.read_text() == wanted:
        return
    print("Setting up .venv. The first time, this downloads PyTorch and takes some minutes.", file=sys.stderr)
    if subprocess.call([sys.executable, "-m", "venv", str(VENV)]):
        sys.exit("Could not make .venv. On Debian and Ubuntu, install the package python3-venv.")
    if subprocess.call([str(PYTHON), "-m", "pip", "install", "-e", ".[dev]"], cwd=ROOT, stdout=sys.stderr):
        sys.exit("pip could not install labapp; its message is above. Run this again to retry.")
    stamp.write_text(wanted)


def main() -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("labapp needs Python 3.11 or later; this is " + sys.version.split()[0] + ".")
    set_up()
    arguments = sys.argv[1:]
    # Ctrl-C reaches the program too, which needs time to stop cleanly.
    signal.signal(signal.SIGINT, lambda *_: None)
    if arguments[:1] == ["test"]:
        return subprocess.call([str(PYTHON), "-m", "pytest", *arguments[1:]], cwd=ROOT)
    return subprocess.call([str(PYTHON), "-m", "labapp", *arguments])


if __name__ == "__main__":
    sys.exit(main())

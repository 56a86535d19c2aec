"""labapp's wheel, installed in an environment of its own, with every Python process in it watched."""

import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).parents[2]
# It sees what goes through Python's sockets, which is how every library here but ffmpeg reaches the network.
WATCHER = """
import os, sys

def watch(event, arguments):
    is_sending = event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple)
    if is_sending or event in ("socket.getaddrinfo", "socket.gethostbyname"):
        with open(os.environ["NETWORK_LOG"], "a") as log:
            print(event, arguments, file=log)
        raise OSError("There is no network in this test.")

sys.addaudithook(watch)
"""


def install_wheel(folder):
    """Gives its scripts' folder and its packages' folder. It borrows the other libraries from this environment."""
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True)
    venv.create(folder / "env", symlinks=os.name != "nt")
    paths = sysconfig.get_paths("venv", {"base": str(folder / "env"), "platbase": str(folder / "env")})
    scripts, packages = Path(paths["scripts"]), Path(paths["purelib"])
    pip = [sys.executable, "-m", "pip", "--python", folder / "env", "install", "-q", "--no-deps", "--no-index"]
    subprocess.run([*pip, *folder.glob("*.whl")], check=True)
    (packages / "watcher.py").write_text(WATCHER)
    (packages / "borrowed.pth").write_text(f"{sysconfig.get_path('purelib')}\nimport watcher\n")
    return scripts, packages

"""Every ratio beside its peer and its target: `python -m benchmarks [NAME]...`. Details go to standard error."""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from labapp.cli.options import columns

NAMES = (
    *("scoring", "training", "time_to_strength", "hardening"),
    *("showing", "provisional", "large_session", "window", "commands"),
)


def main(names):
    if unknown := set(names) - set(NAMES):
        sys.exit(f"Unknown benchmark {unknown.pop()!r}. Choose from: {', '.join(NAMES)}.")
    if not all(map(os.environ.get, ("LABAPP_MODELS", "LABAPP_TEST_DATA"))):
        sys.exit("Set LABAPP_MODELS and LABAPP_TEST_DATA, as docs/development.md says.")
    with TemporaryDirectory() as folder:
        (file := Path(folder) / "rows").touch()
        environment = os.environ | {"BENCHMARK_ROWS": str(file)}
        failed = [
            name
            for name in names
            if subprocess.call([sys.executable, "-m", f"benchmarks.{name}"], stdout=sys.stderr, env=environment)
        ]
        rows = [json.loads(line) for line in file.read_text("utf-8").splitlines()]
    print(columns([["what", "peer", "measured", "target", ""], *rows]))
    sys.exit(f"These did not finish: {', '.join(failed)}." if failed else 0)


if __name__ == "__main__":
    main(sys.argv[1:] or NAMES)

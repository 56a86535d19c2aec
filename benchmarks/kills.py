"""200 kills at random moments, each followed by `labapp resume`. Any loss, double or stray file is an error."""

from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.kills import survive_kills

if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        kills, sessions = survive_kills(Path(folder), kills=200, repeats=25, seed=1)
    print(f"{kills} kills in {sessions} sessions: nothing lost, doubled or left behind; every export has its plan.")

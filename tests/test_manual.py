"""The manual's commands and examples, run from the wheel, outside the checkout and with no network.

They run as they are written. So that they are quick, the installed recipes and protocols are shrunk first.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from labapp.cli import app
from labapp.settings.document import read_document
from tests.support import needs
from tests.support.installed import ROOT, install_wheel
from tests.support.small_audit import SMALL_AUDIT
from tests.support.small_data import yolo_data

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
QUICKER = {
    "--minutes 5": "--minutes 0.01",
    "minutes=5": "minutes=0.01",
    "--detector detr": "--detector yolov10n",
    '"detr"': '"yolov10n"',
}
ONE_POSE = {"sweeps": [{"distance_m": 4}], "frames": 1}
SHRUNK = {
    "demo.yaml": ONE_POSE,
    "five-minute.yaml": ONE_POSE,
    "recipes/training/strong.yaml": {"least_steps": 0, "epochs": 1, "patch_px": 64, "collage": {"canvas_px": 128}},
    "recipes/hardening/fine-tune.yaml": {"epochs": 1, "image_px": 96, "fresh": {"steps": 2}},
    "recipes/hardening/live.yaml": {
        "epochs": 1,
        "image_px": 192,
        "live": {"collage": {"canvas_px": 128}},
        "fresh": {"steps": 2},
    },
    "recipes/audit/standard.yaml": SMALL_AUDIT | {"attacks": {"warm": {"start": "strong"}}},
    "recipes/evaluation/coco.yaml": {"image_px": 256, "grey_levels": 2},
}
TINY = {"training": {"steps": 2}}
# The commands that the manual gives only in tables.
OTHERS = """
labapp doctor --rig my-rig.yaml
labapp calibrate --rig my-rig.yaml --headless --yes
labapp resume latest --headless --yes
labapp sessions
labapp detectors
labapp box latest 1 100 20 220 230
labapp exclude latest 1 black --reason dark
labapp note latest hello
labapp import table.csv
labapp verify
labapp delete latest --yes
"""
DRIVER = """
import json, sys
from labapp.cli import main

for step in json.load(open(sys.argv[1], encoding="utf-8")):
    print("STEP", step, file=sys.stderr)
    if isinstance(step, str):
        exec(step, {})
        continue
    sys.argv = step
    try:
        main()
    except SystemExit as done:
        assert not done.code or (step[1] == "verdict" and done.code in (3, 4))
"""


def blocks(language):
    found = [
        block
        for page in PAGES
        if page.name != "tutorial.md"  # It has a test of its own, among the window's.
        for block in re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.S)
    ]
    return [re.sub("|".join(QUICKER), lambda match: QUICKER[match[0]], block) for block in found]


def commands():
    lines = [shlex.split(line, comments=True) for block in (*blocks("sh"), OTHERS) for line in block.splitlines()]
    lines.insert(0, ["labapp", "demo", "--headless"])
    return [words + ["--yes"] * (words[1] == "run") for words in lines if words[:1] == ["labapp"] and words[1:]]


def change(file, values):
    file.write_text(json.dumps(read_document(file).data | values))


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    scripts, packages = install_wheel(folder := tmp_path_factory.mktemp("installed"))
    (home := folder / "home").mkdir()
    environment = {
        key: value for key, value in os.environ.items() if not key.startswith(("XDG", "YOLO", "PYTHON", "QT"))
    }
    environment |= {"HOME": str(home), "NETWORK_LOG": str(folder / "network"), "DISPLAY": "", "WAYLAND_DISPLAY": ""}
    environment |= {"LABAPP_LAB": str(folder / "lab"), "PYTHONUTF8": "1"}

    def run(program, *arguments, cwd=folder):
        done = subprocess.run([scripts / program, *arguments], cwd=cwd, env=environment, capture_output=True, text=True)
        return SimpleNamespace(status=done.returncode, said=done.stdout + done.stderr[-4000:])

    return SimpleNamespace(run=run, folder=folder, home=home, data=packages / "labapp/data", log=folder / "network")


def test_the_wheel_has_every_data_file_and_is_what_runs(user):
    for name in ("assets", "db", "patches", "protocols"):
        ours, installed = (
            {path.relative_to(top) for path in top.rglob("*.*") if path.suffix != ".pyc"}
            for top in (ROOT / name, user.data / name)
        )
        assert ours == installed
    assert str(user.data) in user.run("python", "-c", "from labapp.base.folders import ASSETS; print(ASSETS)").said


def test_the_watcher_sees_an_attempt(user):
    assert user.run("python", "-c", "import socket; socket.getaddrinfo('127.0.0.1', 1)").status
    assert "getaddrinfo" in user.log.read_text()
    user.log.unlink()


def test_a_study_is_laid_out_once_and_never_over_the_users_files(user):
    assert user.run("labapp", "init", "Zoë's study").status == 0
    assert (
        "10 stations"
        in user.run("labapp", "check", "protocol.yaml", "--rig", "rig.yaml", cwd=user.folder / "Zoë's study").said
    )
    assert "exists" in user.run("labapp", "init", "Zoë's study").said


@pytest.mark.endurance
def test_the_manual_works_with_no_network_and_leaves_other_programs_settings_alone(user):
    needs.model("yolov10n.pt")
    assert {words[1] for words in commands()} == {command.name for command in app.registered_commands}
    for name, values in SHRUNK.items():
        change(user.data / "protocols" / name, values)
    here = user.folder / "work"
    assert user.run("labapp", "init", here).status == 0
    yolo_data(here / "dataset", train=4)
    for name in ("photos", "other-photos", "inria/Train", "inria/Test", "INRIAPerson/Train"):
        shutil.copytree(
            needs.data("inria/Train/pos"),
            here / name,
            ignore=lambda _, names: sorted(names)[3:],
            copy_function=shutil.copyfile,
        )
    shutil.copyfile(needs.data("video/intel_asl_walk.mkv"), here / "walk.mov")
    shutil.copyfile(here / "patches/strong.png", here / "theirs.png")
    for name in ("clean.json", "patched.json"):
        (here / name).write_text('[{"image_id": 1, "bbox": [10, 10, 20, 40], "score": 0.9}]')
    (here / "table.csv").write_text("file,start_s,end_s,subject,patch,distance_m\nwalk.mov,0,0.1,a,black,3\n")
    (here / "my-rig.yaml").write_text("virtual: {size: [800, 600], fov_deg: 60}")
    change(here / "sweep.yaml", TINY | {"grid": {"seed": [0, 1]}})
    change(here / "game.yaml", TINY | {"orders": 1, "k": 1, "validation": 1})
    (settings := user.home / ".config/Ultralytics/settings.json").parent.mkdir(parents=True)
    settings.write_text('{"sync": true}')

    steps = [*commands()[1:], *(block.replace("mine.png", "from-python.png") for block in blocks("python"))]
    steps = [step + ["--replace"] * (step[1] == "train") if isinstance(step, list) else step for step in steps]
    (user.folder / "steps.json").write_text(json.dumps(steps))
    for done in (
        user.run("labapp", "demo", cwd=here),
        user.run("python", "-P", "-c", DRIVER, user.folder / "steps.json", cwd=here),
    ):
        assert done.status == 0, done.said
    assert (here / "labapp-demo/report.html").exists()
    assert user.run("labapp", "check", here / "hardened/before-and-after.yaml").status == 0
    assert not user.log.exists(), user.log.read_text()
    assert settings.read_text() == '{"sync": true}'
    assert [path for path in user.home.rglob("*") if path.is_file() and ".cache" not in path.parts] == [settings]


def test_every_link_in_the_manual_leads_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            file = page.parent / target if target else page
            assert file.exists(), (page, target)
            headings = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.M) if anchor else []
            assert anchor in ["", *(re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings)], (
                page,
                anchor,
            )

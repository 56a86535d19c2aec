"""The cache of compiled models, tried on a detector that compiles in a moment."""

import ast
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock

from labapp.base.progress import Notice, Progress, listening
from labapp.detectors import cache_key
from labapp.detectors.registry import DetectorSpec, names, resolve
from labapp.detectors.scorer import Scorer
from tests.support import needs

ADAPTER = """
import numpy as np, torch
from labapp.detectors.adapter import Candidates, Detector
from labapp.detectors.preprocessing import Preprocessing

class Tiny(Detector):
    preprocessing = Preprocessing(64)

    def forward(self, images):
        logit = torch.nn.functional.conv2d(images, self.kernel).mean((2, 3))
        return Candidates(logit[..., None].expand(-1, -1, 4), logit, logit)

def load(weights):
    detector = Tiny()
    detector.register_buffer("kernel", torch.tensor(np.load(weights)))
    return detector
"""
PICTURE = np.random.default_rng(0).integers(0, 256, (90, 120, 3), np.uint8)
# What an adapter imports, but cannot change what it computes.
HARMLESS = {"errors", "images", "quiet_ultralytics"}


@pytest.fixture
def spec(tmp_path, monkeypatch):
    (tmp_path / "tiny_detector.py").write_text(ADAPTER)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "tiny_detector", raising=False)
    monkeypatch.setenv("LABAPP_CACHE", str(tmp_path / "cache"))
    np.save(tmp_path / "tiny.npy", np.full((1, 3, 3, 3), 0.05, np.float32))
    return DetectorSpec("tiny", "tiny_detector:load", tmp_path / "tiny.npy")


def scored(spec, listener=lambda event: None):
    """The score, and the notices."""
    events = []
    with listening(lambda event: (events.append(event), listener(event))):
        scorer = Scorer(spec, "cpu")
    assert "OpenVINO" in scorer.runtime.description
    return next(scorer.maxima([PICTURE]))[1], [event.text for event in events if isinstance(event, Notice)]


def test_a_model_is_compiled_once_and_never_outlives_its_weights_or_its_code(spec, tmp_path):
    stages = []
    score, notices = scored(spec, stages.append)
    assert notices == ["Compiling tiny for the CPU. This is done once."]
    assert stages[0] == Progress("Compiling tiny", 0, None)
    assert scored(spec) == (score, [])
    np.save(spec.file, -np.load(spec.file))
    assert scored(spec) == (pytest.approx(1 - score), notices)
    (tmp_path / "tiny_detector.py").write_text(ADAPTER + "\n")
    assert scored(spec)[1] == notices


def test_damage_to_any_file_is_mended(spec, tmp_path):
    score, _ = scored(spec)
    for name, damaged in [
        ("model.bin", lambda whole: whole.replace(np.float32(0.05).tobytes(), np.float32(0.5).tobytes())),
        ("model.bin", lambda whole: whole[:-1]),
        ("model.xml", lambda whole: whole.replace(b"Sigmoid", b"Softmax")),
        ("entry.json", lambda whole: whole.replace(b":64,", b":32,")),
        ("sha256", lambda whole: b"\xff" + whole[1:]),
    ]:
        (file,) = tmp_path.glob(f"cache/compiled/*/{name}")
        assert damaged(file.read_bytes()) != file.read_bytes()
        file.write_bytes(damaged(file.read_bytes()))
        assert scored(spec) == (score, ["Compiling tiny for the CPU again, since its copy in the cache is damaged."])


def test_one_compiles_while_the_others_wait(spec, tmp_path):
    score, _ = scored(spec)
    (checksum,) = tmp_path.glob("cache/compiled/*/sha256")
    checksum.unlink()  # As a kill during compiling leaves it.
    waiting = threading.Semaphore(0)

    def listener(event):
        if isinstance(event, Progress) and event.stage.startswith("Waiting for another process"):
            waiting.release()

    with ThreadPoolExecutor(2) as pool:
        with FileLock(checksum.parent.with_suffix(".lock")):
            runs = [pool.submit(scored, spec, listener) for _ in range(2)]
            assert all(waiting.acquire(timeout=60) for _ in runs)
        assert sorted((run.result()[0], len(run.result()[1])) for run in runs) == [(score, 0), (score, 1)]


def test_a_compiled_model_is_used_without_torch(spec, tmp_path):
    scored(spec)
    program = """
import sys, pathlib
from labapp.detectors.registry import DetectorSpec
from labapp.detectors.scorer import Scorer
Scorer(DetectorSpec("tiny", "tiny_detector:load", pathlib.Path("tiny.npy")), "cpu")
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=os.environ, check=True)


def test_the_key_covers_what_each_adapter_imports_and_nothing_else():
    assert {resolve(name).adapter.partition(":")[0] for name in names()} == set(cache_key.ADAPTERS_CODE)
    shared = {Path(file).stem for file in cache_key.SHARED_CODE.files}
    for module, code in cache_key.ADAPTERS_CODE.items():
        imported = {module.rpartition(".")[2]}
        for file in code.files:
            tree = ast.parse((Path(cache_key.__file__).parent / file).read_bytes())
            modules = [node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
            imported |= {name.rpartition(".")[2] for name in modules if name.startswith("labapp.")}
        assert imported - shared - HARMLESS == {Path(file).stem for file in code.files}


CTRL_C_AFTER_TWO_DETECTORS = """
import gc, signal, numpy
from labapp.detectors.scorer import Scorer
scorers = [Scorer("yolov5n", "cpu"), Scorer("yolov5n", "cpu")]
for scorer in scorers:
    list(scorer.detect([numpy.zeros((32, 32, 3), numpy.uint8)], resize=False))
del scorer
while scorers:
    del scorers[0]
    gc.collect()
signal.signal(signal.SIGINT, lambda *_: print("handled"))
signal.raise_signal(signal.SIGINT)
"""


def test_ctrl_c_does_not_crash_once_two_compiled_detectors_are_gone():
    needs.model("yolov5n.pt")
    done = subprocess.run([sys.executable, "-c", CTRL_C_AFTER_TWO_DETECTORS], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "handled\n")

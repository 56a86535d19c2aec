"""Input far past a limit is refused with one message, within a cap on memory and on processor time."""

import struct
import subprocess
import sys
import zlib

import pytest

from tests.support.studies import write_protocol

CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
from labapp.cli import main
main()
"""
ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12))
ENTITIES = "".join(f'<!ENTITY a{n} "{f"&a{n - 1};" * 10}">' for n in range(1, 12))
XML = f'<!DOCTYPE a [<!ENTITY a0 "xx">{ENTITIES}]><annotation>&a11;</annotation>'
SWEEP = ["sweep", "s.yaml", "--out", "out"]


def png(side):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(10**6))) + chunk(b"IEND", b"")


CASES = {
    "aliases": ({"p.yaml": ALIASES}, ["check", "p.yaml"], "expands past the limit"),
    "an alias of itself": ({"r.yaml": "virtual: &a [*a]"}, ["check", "demo", "--rig", "r.yaml"], "past the limit"),
    "nesting": ({"s.yaml": "grid: " + "[" * 100_000}, SWEEP, "nesting is over the limit"),
    "a huge image": ({"a.png": png(60_000)}, ["check", "protocol.yaml"], "over the limit"),
    "an endless file": ({}, ["check", "/dev/zero"], "over the limit"),
    "XML entities": (
        {"s.yaml": "{detectors: yolov5n, data: ., grid: {seed: 1}}", "a.xml": XML, "b.xml": XML},
        SWEEP,
        "not valid VOC XML",
    ),
    "nested JSON": ({"t.json": "[" * 10**6}, ["evaluate", "--truth", "t.json", "--detections", "t.json"], "t.json"),
    "a long table": ({"t.csv": "file,patch\n" * 10**6}, ["import", "t.csv"], "over the limit"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")
@pytest.mark.parametrize(("files", "arguments", "message"), CASES.values(), ids=CASES)
def test_it_is_refused_under_the_caps(tmp_path, monkeypatch, files, arguments, message):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # Each of its threads reserves memory.
    write_protocol(tmp_path)
    for name, content in files.items():
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    done = subprocess.run([sys.executable, "-c", CAPPED, *arguments], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert message in done.stderr

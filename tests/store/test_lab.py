import sqlite3
from contextlib import closing

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sqlalchemy import text

from labapp.errors import InputError, LabError
from labapp.rig.virtual.simulator import Simulator
from labapp.store.frames import decode, encode
from labapp.store.lab import DATABASE, Lab
from labapp.store.schema import FORMAT_VERSION, Base
from tests.support.studies import record, showings, small_rig, stored_frames, write_protocol


def test_the_migrations_build_the_schema(lab):
    with lab.engine.connect() as connection:
        context = MigrationContext.configure(connection)
        assert compare_metadata(context, Base.metadata) == []
        assert context.get_current_revision() == FORMAT_VERSION


def test_commits_survive_a_power_cut_and_keys_are_enforced(lab):
    with lab.reading() as db:
        assert [db.scalar(text(f"PRAGMA {name}")) for name in ("synchronous", "foreign_keys")] == [2, 1]


def test_a_lab_opens_in_a_folder_with_an_awkward_name(tmp_path):
    folder = tmp_path / "Zoë's 100% lab #1"
    with Lab(folder), Lab(folder, create=False) as again:
        assert showings(again) == []


@pytest.mark.parametrize(
    ("change", "message"),
    [("UPDATE alembic_version SET version_num = '99'", "newer labapp"), ("DROP TABLE alembic_version", "not a lab")],
)
def test_a_database_that_is_not_ours_is_refused_untouched(tmp_path, change, message):
    with Lab(tmp_path):
        pass
    with closing(sqlite3.connect(tmp_path / DATABASE, isolation_level=None)) as connection:
        connection.execute(change)
    before = (tmp_path / DATABASE).read_bytes()
    with pytest.raises(InputError, match=message):
        Lab(tmp_path)
    assert (tmp_path / DATABASE).read_bytes() == before


@given(arrays(np.uint8, st.tuples(st.integers(1, 20), st.integers(1, 20), st.just(3))))
def test_frames_are_stored_without_loss(pixels):
    assert np.array_equal(decode(encode(pixels)), pixels)


def test_a_damaged_frame_is_reported_not_scored(tmp_path, lab):
    settings = small_rig()
    record(lab, write_protocol(tmp_path, frames=1), settings, Simulator(settings.virtual, ["one"]).rig())
    showing = showings(lab)[1]
    data = bytearray((lab.folder / showing.file).read_bytes())
    data[5000] ^= 1
    (lab.folder / showing.file).write_bytes(data)
    with pytest.raises(LabError, match=r"1-1-1-1\.zip are missing or damaged"):
        list(stored_frames(lab, showing))


def test_a_damaged_database_gets_one_message(tmp_path, labapp):
    with Lab(tmp_path / "lab") as lab, lab.reading() as db:
        page = db.scalar(text("SELECT rootpage FROM sqlite_master WHERE name = 'showings'"))
    with (lab.folder / DATABASE).open("r+b") as file:
        file.seek(4096 * (page - 1))
        file.write(bytes(4096))
    assert "restore a copy" in labapp("verify", status=1).stderr

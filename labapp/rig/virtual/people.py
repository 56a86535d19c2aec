"""Which of the virtual rig's subjects are copies of one person."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from itertools import cycle
from typing import Any

from labapp.base.progress import with_current_listener
from labapp.errors import InputError
from labapp.protocol.rig_file import Photo, RigSettings, VirtualSettings
from labapp.rig.virtual.likeness import Likeness, read_likeness

STOCK_PEOPLE = 2
"""With no `photos`, the subjects are these in turn, and then their mirror images."""

_READERS = 4  # Each may hold a photograph of 64 million pixels.


def photos_for(photos: Sequence[Photo], subjects: Sequence[str]) -> dict[str, Photo]:
    """Give each subject the photograph that names it, or else the next one that names nobody."""
    named = {photo.subject.casefold(): photo for photo in photos if photo.subject}
    spare = iter([photo for photo in photos if not photo.subject])
    chosen = {}
    for subject in subjects:
        photo = named.get(subject.casefold()) or next(spare, None)
        if photo is None:
            raise InputError(f"The virtual rig's `photos` has no photograph for the subject {subject!r}.")
        chosen[subject] = photo
    return chosen


def any_subject(rig: RigSettings) -> str:
    """Name someone for a virtual rig to hang its screen on, where there is no protocol."""
    photos = rig.virtual.photos if rig.virtual else ()
    return next((photo.subject for photo in photos if photo.subject), "anyone")


def virtual_people(settings: VirtualSettings, subjects: Sequence[str]) -> dict[str, str]:
    """Give each subject a key, which copies of one person share. It follows the photograph's content."""
    people: dict[str, str] = describe_people(settings, subjects)["people"]
    return people


def describe_people(
    settings: VirtualSettings, subjects: Sequence[str], earlier: Sequence[Mapping[str, Any]] = ()
) -> dict[str, Any]:
    """Give what a session stores among its devices: those keys as `people`, and the `likenesses` behind them.

    `earlier` has the `likenesses` of other sessions. A person who is in one of them keeps that key.
    """
    if not settings.photos:
        return {"people": _stock_people(subjects)}
    known = {key: Likeness.from_json(stored) for likenesses in earlier for key, stored in likenesses.items()}
    photos = photos_for(settings.photos, subjects)
    with ThreadPoolExecutor(_READERS, "photograph") as readers:
        likenesses = list(readers.map(with_current_listener(_likeness), photos.values()))
    people = {}
    for subject, likeness in zip(photos, likenesses, strict=True):
        key = next((key for key, other in known.items() if likeness.is_same_person(other)), likeness.key)
        known.setdefault(key, likeness)
        people[subject] = key
    return {"people": people, "likenesses": {key: known[key].to_json() for key in people.values()}}


def people_of_session(rig: Mapping[str, Any], devices: Mapping[str, Any], subjects: Sequence[str]) -> dict[str, str]:
    """Give those keys for a stored session, without reading a photograph. A real rig's subjects have none."""
    if "virtual" not in rig:
        return {}
    if "people" in devices:
        return dict(devices["people"])
    # A session that stored no keys has only its photographs' paths to go by.
    photos = [Photo.model_construct(**photo) for photo in (rig["virtual"] or {}).get("photos", ())]
    if not photos:
        return _stock_people(subjects)
    with suppress(InputError):
        return {subject: f"{photo.file} {photo.box}" for subject, photo in photos_for(photos, subjects).items()}
    return {}


def _stock_people(subjects: Sequence[str]) -> dict[str, str]:
    return dict(zip(subjects, cycle(f"stock {number}" for number in range(STOCK_PEOPLE))))


def _likeness(photo: Photo) -> Likeness:
    """The window checks a protocol at every edit, so a file is read again only when it has changed."""
    try:
        status = photo.file.stat()
    except OSError:
        return read_likeness(photo)  # It says what is wrong.
    return _cached_likeness(photo, status.st_ctime_ns, status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=256)
def _cached_likeness(photo: Photo, *version: int) -> Likeness:
    return read_likeness(photo)

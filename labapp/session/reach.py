"""What a study can show, said before it is run."""

from collections.abc import Iterator

from labapp.base.wording import count_of
from labapp.detectors.identity import DetectorIdentity, is_made_for
from labapp.detectors.registry import DetectorSpec
from labapp.protocol.calibration import Calibration
from labapp.protocol.reach import reach_of_a_difference, reach_of_a_pass
from labapp.protocol.rig_file import RigSettings
from labapp.rig.virtual.people import virtual_people
from labapp.session.framing import check_framing
from labapp.session.study import Study


def describe_reach(study: Study, rig: RigSettings | None, calibration: Calibration | None = None) -> list[str]:
    """Say how far this study's results can be generalised, and what would keep it from a pass."""
    protocol = study.protocol
    subjects = len(protocol.subjects)
    sentences = []
    if rig and rig.virtual:
        people = len(set(virtual_people(rig.virtual, protocol.subjects).values()))
        if people < subjects:
            sentences.append(
                f"The virtual rig repeats its people, so the {subjects} count as {count_of(people, 'subject')}."
            )
        subjects = people
    sentences += [reach_of_a_pass(subjects), reach_of_a_difference(subjects, protocol.repeats)]
    if rig and (remark := check_framing(protocol.poses, rig, calibration).remark):
        sentences.append(remark)
    return [*sentences, *_bars_to_a_pass(study)]


def _bars_to_a_pass(study: Study) -> Iterator[str]:
    protocol = study.protocol
    if not protocol.requirements:
        yield "The protocol has no `requirements`, so its verdict will be inconclusive unless a file gives some."
    for requirement in protocol.requirements:
        if protocol.poses and not any(requirement.covers(pose._asdict()) for pose in protocol.poses):
            yield f"No station is in the range of “{requirement}”, so that cannot pass."
    for spec in study.detectors:
        if not _may_have_a_patch(spec, study):
            yield f"No patch here was made for {spec.name}, so it can fail, but cannot pass."


def _may_have_a_patch(spec: DetectorSpec, study: Study) -> bool:
    """Weights that are not downloaded yet can be known only by their name."""
    records = study.records.values()
    if sha256 := study.weights_hashes.get(spec.name):
        identity = DetectorIdentity.of(spec, sha256)
        return any(is_made_for(record, identity) for record in records)
    return any(spec.name in record.weights_sha256 for record in records)

"""What labapp understands of one detector."""

from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from labapp.api.listeners import OnProgress, Tell, reporting
from labapp.base.images import Array, read_rgb
from labapp.base.outputs import result_file
from labapp.detectors.drawing import with_boxes
from labapp.detectors.registry import AnyDetector
from labapp.detectors.sample import sample_picture
from labapp.detectors.scorer import Scorer
from labapp.detectors.wording import describe_input, describe_output, describe_preprocessing
from labapp.errors import InputError

SHOWN_SCORE = 0.25


@dataclass(frozen=True)
class DetectorDescription:
    """A detector as labapp runs it, and what it finds in one picture."""

    name: str
    weights_sha256: str
    runtime: str
    has_gradients: bool
    input: str
    preprocessing: str
    output: str
    score_kind: str
    score_floor: float
    """The score under which the model hides its boxes, or 0."""
    classes: dict[int, str]
    subject_classes: list[str]
    picture: Path
    boxes: list[list[float]]
    """Those from a score of 0.25, strongest first: left, top, right, bottom and confidence."""

    def drawn(self) -> Array:
        """Give the picture with the boxes on it, as uint8 RGB."""
        return with_boxes(read_rgb(self.picture), self.boxes)


def describe_detector(
    detector: AnyDetector,
    picture: str | Path | None = None,
    *,
    out: str | Path | None = None,
    device: str | None = None,
    on_progress: OnProgress = None,
    tell: Tell = None,
) -> DetectorDescription:
    """Load a detector, say what was understood of it, and try it on a picture: yours, or one of people at a bus.

    With `out`, the picture is written to that PNG file, with the boxes on it.
    """
    if out is not None and Path(out).suffix.lower() != ".png":
        raise InputError(f"The picture goes in a .png file, which {out} is not.")
    file = sample_picture() if picture is None else Path(picture)
    with reporting(on_progress, tell):
        pixels = read_rgb(file)
        scorer = Scorer(detector, device)
        (found,) = scorer.detect([pixels])
    traits = scorer.runtime.traits
    description = DetectorDescription(
        name=scorer.name,
        weights_sha256=scorer.identity.weights_sha256,
        runtime=scorer.runtime.description,
        has_gradients=scorer.spec.has_gradients,
        input=describe_input(scorer.runtime),
        preprocessing=describe_preprocessing(traits.preprocessing, scorer.identity.defences),
        output=describe_output(scorer.runtime),
        score_kind=scorer.score_kind,
        score_floor=traits.score_floor,
        classes=traits.classes.names if traits.classes else {},
        subject_classes=traits.classes.subject_names if traits.classes else [],
        picture=file,
        boxes=[box for box in found.scores(None).boxes if box[4] >= SHOWN_SCORE],
    )
    if out is not None:
        with result_file(Path(out)) as drawn:
            Image.fromarray(description.drawn()).save(drawn, "PNG")
    return description

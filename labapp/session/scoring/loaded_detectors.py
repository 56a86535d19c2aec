"""The detectors that a scorer has loaded, as seen from outside their process."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from labapp.base.boxes import Box
from labapp.base.child import Child
from labapp.base.images import Array
from labapp.base.metrics import THRESHOLD
from labapp.base.progress import notify, warn
from labapp.detectors.floors import stored_floor
from labapp.detectors.identity import DetectorIdentity
from labapp.detectors.registry import FUNCTION_SOURCE, DetectorSpec
from labapp.detectors.scores import Scores
from labapp.errors import LabError
from labapp.session.scoring.detector_process import DetectorServer
from labapp.store.schema import DetectorRow


class DetectorsEndedError(LabError):
    """The detectors' process has crashed or has been closed, so every further call fails too."""


def identity_of(row: DetectorRow) -> DetectorIdentity:
    """Give the identity of a stored detector."""
    return DetectorIdentity.from_provenance(row.source, row.weights_sha256, row.preprocessing)


class LoadedDetectors:
    """Starts the detectors' process, and calls it. A detector is found by its identity, whatever it is called."""

    def __init__(self, device: str | None) -> None:
        self._device = device
        self._process = _start_process()
        self._specs: list[DetectorSpec] = []
        self._functions = DetectorServer(gives_way=False)
        """A Python function cannot be sent to another process, so it runs in this one."""
        self._is_closed = False
        self.provenances: list[dict[str, Any]] = []
        """For each detector, in the order of loading, the columns of its row."""

    def close(self) -> None:
        """End the process, and any call to it. Safe from any thread."""
        self._is_closed = True
        self._process.close()

    def load(self, spec: DetectorSpec) -> dict[str, Any]:
        """Load a detector, and give its provenance."""
        notify(f"Loading {spec.name}…")
        provenance = self._load(spec)
        if (floor := stored_floor(provenance["preprocessing"])) > THRESHOLD:
            warn(
                f"{spec.name} hides boxes under {floor:g}, so its results need --threshold {floor:g} or more. "
                "At a lower threshold it is left out."
            )
        self._specs.append(spec)
        self.provenances.append(provenance)
        return provenance

    def restart(self) -> None:
        """Load the same detectors in a new process."""
        self._process.close()
        if not self._is_closed:
            self._process = _start_process()
        if self._is_closed:  # Perhaps just now, by another thread.
            self.close()
        if [self._load(spec) for spec in self._specs] != self.provenances:
            raise LabError("A detector's weights have changed since the session began.")

    def people(self, detector: DetectorRow, pixels: Array) -> Array:
        """Give the candidates for people [k, 5] in a picture, before suppression."""
        return self._call("people", detector, pixels)

    def score(
        self, detector: DetectorRow, archive: Path, frames: Sequence[int], subjects: Sequence[Box | None]
    ) -> list[Scores]:
        """Score these frames of an archive, each with its subject's box."""
        return self._call("score", detector, archive, frames, subjects)

    def _load(self, spec: DetectorSpec) -> dict[str, Any]:
        if spec.function:
            return self._functions.load(spec, self._device)
        return self._process.call("load", spec, self._device)

    def _call(self, method: str, detector: DetectorRow, *arguments: object) -> Any:
        if detector.source.startswith(FUNCTION_SOURCE):
            return getattr(self._functions, method)(identity_of(detector), *arguments)
        return self._process.call(method, identity_of(detector), *arguments)


def _start_process() -> Child:
    return Child("labapp.session.scoring.detector_process", DetectorsEndedError("The detectors' process has ended."))

"""Import OpenVINO without its telemetry, which it replaces with a stub where the package is missing."""

import sys

sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]

import openvino  # noqa: E402

__all__ = ["openvino"]

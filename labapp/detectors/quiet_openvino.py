"""Import OpenVINO without its telemetry, which it replaces with a stub where the package is missing."""

import sys

sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]

import openvino  # noqa: E402

__all__ = ["CORE", "openvino"]

CORE = openvino.Core()
"""The process's only one. Each gives its thread a new stack for signals, and puts the earlier one back when it ends.

With two, that earlier stack may have been freed, and the next Ctrl-C then crashes Python.
"""

"""Turn a detector into an OpenVINO model, and prove that it is still the same detector."""

import warnings
from pathlib import Path

import torch

from labapp.detectors.adapter import Detector
from labapp.detectors.agreement import agree, card_outputs, draw_card
from labapp.detectors.openvino_runtime import OpenVinoRuntime
from labapp.detectors.quiet_openvino import openvino
from labapp.detectors.torch_runtime import ScoringNetwork, TorchRuntime

# torch takes for granted what divides the example's sides, so they are odd multiples of 32.
_EXAMPLE_PX = (288, 352)


def compile_detector(detector: Detector, model_file: Path) -> str | None:
    """Write the model, for any input size. Gives the reason if that cannot be done."""
    if not detector.can_be_compiled:
        return "its steps depend on what is in the picture"
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            example = torch.from_numpy(draw_card(*_EXAMPLE_PX)[None])
            any_size = dict.fromkeys((1, 2), torch.export.Dim.AUTO)
            program = torch.export.export(ScoringNetwork(detector).eval(), (example,), dynamic_shapes=[any_size])
            model = openvino.convert_model(program, input=([1, -1, -1, 3], openvino.Type.u8))
        openvino.save_model(model, model_file, compress_to_fp16=False)

        # At other sizes and on other pictures, since exporting can freeze either into the model.
        expected = card_outputs(TorchRuntime(detector, "cpu"))
        found = card_outputs(OpenVinoRuntime(model_file, detector.traits))
    except Exception as error:  # A layer that cannot be traced or converted fails in its own way.
        return f"OpenVINO cannot convert it ({type(error).__name__})"
    return None if agree(found, expected) else "OpenVINO's results differ from torch's"

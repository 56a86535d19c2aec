"""A loaded detector's input, preprocessing and output, in words."""

from collections.abc import Sequence

from labapp.detectors.exports.export_runtime import ExportRuntime
from labapp.detectors.preprocessing import Preprocessing
from labapp.detectors.runtime import Runtime


def describe_input(runtime: Runtime) -> str:
    """Say what the network is given."""
    preprocessing = runtime.traits.preprocessing
    size = "{} × {} pixels".format(*preprocessing.fixed_px) if preprocessing.fixed_px else "any size"
    if not isinstance(runtime, ExportRuntime):
        return f"{'Grey' if preprocessing.grey else 'RGB'} pictures of {size}."
    settings = runtime.settings
    levels = f"level / {settings.divide_by:g}"
    if any(settings.mean) or set(settings.std) != {1}:
        levels = f"({levels} − {_numbers(settings.mean)}) / {_numbers(settings.std)}"
    colours = "Grey" if preprocessing.grey else settings.colours.upper()
    return f"{colours} pictures of {size}, as {levels}, in {runtime.feeder.image}."


def describe_preprocessing(preprocessing: Preprocessing, defences: Sequence[str] = ()) -> str:
    """Say how a picture is scaled, padded and defended."""
    steps = [_scaling(preprocessing)]
    place = "on the right and below" if preprocessing.placing == "corner" else "on both sides"
    padded = f"padded {place} with the grey {preprocessing.pad_level}"
    if preprocessing.pad_to_square:
        steps.append(f"{padded} to a square")
    elif preprocessing.pad_to_multiple > 1:
        steps.append(f"{padded} to a multiple of {preprocessing.pad_to_multiple}")
    elif preprocessing.fixed_px and preprocessing.placing != "stretch":
        steps.append(padded)
    steps += [f"passed through {defence}" for defence in defences]
    return f"A picture is {', and then '.join(steps)}."


def describe_output(runtime: Runtime) -> str:
    """Say how the network's output becomes boxes."""
    traits = runtime.traits
    sentences = []
    if isinstance(runtime, ExportRuntime):
        settings = runtime.settings
        sentences.append(
            f"The layout is {settings.layout}, with boxes as {settings.box_format} in {settings.box_units}."
        )
    if traits.nms_iou is None:
        sentences.append("labapp suppresses no boxes.")
    else:
        sentences.append(f"A box is suppressed if it has an IoU over {traits.nms_iou:g} with a stronger one.")
    if traits.score_floor:
        sentences.append(f"The model hides boxes under {traits.score_floor:g}, so no lower threshold can be used.")
    return " ".join(sentences)


def _scaling(preprocessing: Preprocessing) -> str:
    if preprocessing.frame_px:
        verb = "stretched to" if preprocessing.placing == "stretch" else "scaled to fit in"
        return "{} {} × {}".format(verb, *preprocessing.frame_px)
    if preprocessing.interpolation == "in the network":
        return "given as it is"
    if preprocessing.short_side:
        return f"scaled to a short side of {preprocessing.short_side}, or a long side of {preprocessing.long_side}"
    return f"scaled to a long side of {preprocessing.long_side}"


def _numbers(values: Sequence[float]) -> str:
    listed = ", ".join(f"{value:g}" for value in values)
    return listed if len(values) == 1 else f"[{listed}]"

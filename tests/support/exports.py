"""Real exports of real weights, made as their publishers make them."""

import os
import shutil
import warnings

import numpy as np
import onnx
import torch
from torch import nn

from labapp.base.images import read_rgb
from labapp.detectors.checkpoint import read_checkpoint
from labapp.detectors.preprocessing import Preprocessing
from labapp.detectors.quiet_openvino import openvino
from labapp.detectors.quiet_ultralytics import quietly
from labapp.detectors.yolo import features_of
from tests.support.studies import STOCK_PHOTOS

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def ultralytics_onnx(weights, out, **settings):
    """Export a `.pt` file to `out` by Ultralytics' own exporter. It takes about two seconds."""
    from ultralytics import YOLO

    source = out.with_name(f"{out.stem}-source.pt")
    shutil.copyfile(weights, source)
    with quietly(), warnings.catch_warnings(action="ignore"):
        written = YOLO(source).export(format="onnx", simplify=False, device="cpu", **settings)
    source.unlink()
    return shutil.move(written, out)


class _WholeYoloV5(nn.Module):
    """YOLOv5 with all its classes, which gives one row for each anchor."""

    def __init__(self, weights):
        super().__init__()
        self.saved = read_checkpoint(weights)
        self.body, self.head = self.saved.body, self.saved.head

    def forward(self, images):
        rows = []
        features = features_of(self.body, self.head.f, images)
        for feature, conv, anchors, stride in zip(features, self.head.m, self.head.anchors, self.head.stride):  # noqa: B905
            cells = conv(feature).unflatten(1, (len(anchors), -1)).permute(0, 1, 3, 4, 2).sigmoid()
            y, x = torch.meshgrid(*map(torch.arange, feature.shape[2:]), indexing="ij")
            centres = (cells[..., :2] * 2 - 0.5 + torch.stack([x, y], -1)) * float(stride)
            sizes = (cells[..., 2:4] * 2) ** 2 * anchors[:, None, None] * float(stride)
            rows.append(torch.cat([centres, sizes, cells[..., 4:]], -1).flatten(1, 3))
        return torch.cat(rows, 1)


def yolov5_onnx(weights, out, side=640):
    """Export an original YOLOv5 with the output and the metadata that its own exporter writes."""
    network = _WholeYoloV5(weights).eval()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(network, torch.zeros(1, 3, side, side), out, input_names=["images"], dynamo=False)
    model = onnx.load(out)
    onnx.helper.set_model_props(model, {"stride": "32", "names": str(network.saved.names)})
    onnx.save(model, out)
    return out


def int8_onnx(file, out, pictures=None):
    """Quantise an export's convolutions and products as Ultralytics does, by ONNX Runtime's own quantiser."""
    from onnxruntime.quantization import CalibrationDataReader, quantize_static

    graph = onnx.load(file).graph
    _, _, height, width = (side.dim_value for side in graph.input[0].type.tensor_type.shape.dim)
    fitted = (Preprocessing.into(width, height)(read_rgb(path)).pixels for path in pictures or STOCK_PHOTOS.iterdir())
    feeds = ({"images": pixels.transpose(2, 0, 1)[None] / np.float32(255)} for pixels in fitted)

    class Pictures(CalibrationDataReader):
        def get_next(self):
            return next(feeds, None)

    others = [node.name for node in graph.node if node.op_type not in ("Conv", "Gemm", "MatMul")]
    quantize_static(file, out, Pictures(), nodes_to_exclude=others)
    return out


def openvino_folder(file, folder):
    """Convert an ONNX export, and lay it out as Ultralytics does."""
    from ultralytics.nn.backends.base import BaseBackend
    from ultralytics.utils import YAML

    folder.mkdir()
    openvino.save_model(openvino.convert_model(file), folder / "model.xml", compress_to_fp16=False)
    metadata = dict(BaseBackend.read_metadata(file))
    for key in ("imgsz", "names", "args", "end2end"):
        metadata[key] = eval(metadata[key])
    YAML.save(folder / "metadata.yaml", metadata)
    return folder

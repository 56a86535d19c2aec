"""Import Ultralytics with no telemetry, no installs and none of its changes to this process."""

import os
from unittest import mock

import cv2
import torch
from PIL import Image

from labapp.folders import cache_folder

_threads = torch.get_num_threads(), cv2.getNumThreads()
_open_image = Image.open
_settings = {
    "YOLO_OFFLINE": "true",
    "YOLO_AUTOINSTALL": "false",
    "ULTRALYTICS_SAFE_LOAD": "true",
    "YOLO_CONFIG_DIR": str(cache_folder()),
    "YOLO_VERBOSE": "false",
}
with mock.patch.dict(os.environ, _settings):
    from ultralytics.nn import modules, tasks

torch.set_num_threads(_threads[0])
cv2.setNumThreads(_threads[1])
Image.open = _open_image

__all__ = ["modules", "tasks"]

"""What labapp does about a GPU that is wrong, too old or too small, tried on a pretended one."""

from unittest import mock

import numpy as np
import pytest
import torch

from labapp.detectors.adapter import Candidates, Detector
from labapp.detectors.gpu import GpuMemoryError, memory_format
from labapp.detectors.gpu_check import check_once
from labapp.detectors.preprocessing import Preprocessing
from labapp.detectors.runtime import choose_device
from labapp.detectors.scorer import Scorer
from labapp.detectors.torch_runtime import TorchRuntime
from labapp.errors import InputError, LabError
from tests.support import needs
from tests.support.pretend_device import DEVICE, pretend_device


class Glow(Detector):
    preprocessing = Preprocessing(64)

    def __init__(self, on_gpu=lambda images: images):
        super().__init__()
        self.on_gpu = on_gpu

    def forward(self, images):
        logit = (images if images.is_cpu else self.on_gpu(images)).mean((2, 3))
        return Candidates(logit[..., None].expand(-1, -1, 4), logit, logit)


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LABAPP_CACHE", str(tmp_path))


def test_a_detector_is_compared_with_the_cpu_only_on_first_use(empty_cache):
    needs.model("yolov5n.pt")
    counts = []
    for _ in range(2):
        with pretend_device(checked=True) as convolutions:
            Scorer("yolov5n", DEVICE)
        counts.append(convolutions)
    assert counts[0]["cpu"] == counts[0][DEVICE] > 0
    assert counts[1] == {"cpu": 0, DEVICE: 0}


def no_kernel(images):
    raise RuntimeError("CUDA error: no kernel image is available\nand much more")


@pytest.mark.parametrize(
    ("fault", "message"), [(lambda images: images + 0.05, "other results on mps"), (no_kernel, "available. Update")]
)
def test_a_faulty_gpu_is_refused_every_time(empty_cache, fault, message):
    for _ in range(2):
        with pretend_device(), pytest.raises(LabError, match=f"{message}.*--device cpu"):
            check_once(Glow(fault), "glow", "key", DEVICE)


@pytest.mark.parametrize("error", [torch.OutOfMemoryError("CUDA"), RuntimeError("MPS backend out of memory")])
def test_a_batch_that_does_not_fit_is_made_smaller_and_loses_nothing(error):
    def holding(most):
        def run(images):
            sizes.append(len(images))
            if len(images) > most:
                raise error
            return images

        return run

    sizes = []
    pictures = [np.full((384, 640, 3), level, np.uint8) for level in range(45)]
    with pretend_device():
        found = [outputs[0][0] for outputs in TorchRuntime(Glow(holding(5)), DEVICE).run(pictures, with_boxes=False)]
        assert found == pytest.approx((torch.arange(45) / 255).sigmoid().tolist(), abs=1e-5)
        assert sizes[-4:] == [4, 4, 4, 1]
        with pytest.raises(GpuMemoryError, match=r"Not even one picture fits.*--device cpu"):
            list(TorchRuntime(Glow(holding(0)), DEVICE).run(pictures[:2], with_boxes=False))


@pytest.mark.parametrize(
    ("capability", "built", "problem"),
    [
        ((6, 1), ["sm_75", "sm_80", "compute_120"], "too old"),
        ((12, 0), ["sm_75", "sm_90"], "too new"),
        ((8, 9), ["sm_75", "sm_86"], None),
        ((12, 1), ["sm_80", "compute_90"], None),
        ((9, 0), ["gfx90a"], None),
    ],
)
def test_a_gpu_that_torch_was_not_built_for_gets_a_remedy(capsys, capability, built, problem):
    with (
        mock.patch("labapp.detectors.runtime._may_have_gpu", return_value=True),
        mock.patch.multiple(
            torch.accelerator, current_accelerator=lambda **_: torch.device("cuda"), device_count=lambda: 1
        ),
        mock.patch.multiple(
            torch.cuda, get_arch_list=lambda: built, get_device_capability=lambda _: capability, get_device_name=str
        ),
    ):
        assert choose_device("auto") == ("cpu" if problem else "cuda")
        if problem:
            assert problem in capsys.readouterr().err
            with pytest.raises(InputError, match=f"{problem} for torch.*Install a build"):
                choose_device("cuda")


@pytest.mark.parametrize(
    ("system", "device", "training", "is_last"),
    [
        ("darwin", "mps", False, False),
        ("win32", "cuda:0", True, False),
        ("win32", "cuda:0", False, True),
        ("linux", "cuda", True, True),
        ("win32", "cpu", True, True),
    ],
)
def test_channels_last_is_used_only_where_it_is_safe(system, device, training, is_last):
    with mock.patch("sys.platform", system):
        assert (memory_format(device, training=training) == torch.channels_last) == is_last

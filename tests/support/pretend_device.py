"""A second device on any computer, for showing that code keeps its tensors where it was asked to.

torch's fake tensors hold no values, and without a GPU they cannot go backwards on one, so they cannot carry a whole
training. Here the numbers are real and are computed on the CPU, but tensors that were sent to the device say that they
are there. As on Apple's GPUs, they refuse to meet the CPU's tensors, to be read by NumPy, and to be float64.
"""

from contextlib import contextmanager, nullcontext
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode

DEVICE = "mps"
_MOVES = ("to", "type_as")
_CROSS_DEVICES = ("copy_", "__set__", "_has_compatible_shallow_copy_type", "backward", "grad")


class WrongDeviceError(AssertionError):
    pass


def _is_on_device(tensor):
    return getattr(tensor.untyped_storage(), "is_on_device", False)


def _tensors(nested):
    if isinstance(nested, list | tuple):
        return [tensor for each in nested for tensor in _tensors(each)]
    return [nested] if isinstance(nested, torch.Tensor) else []


def _kind(value):
    if isinstance(value, torch.device):
        return value.type
    return value if isinstance(value, str) and value in ("cpu", DEVICE) else None


def _on_cpu(value):
    return "cpu" if _kind(value) else value


class _Mode(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.convolutions = {"cpu": 0, DEVICE: 0}

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        keywords = keywords or {}
        if function is torch.device:
            return function(*arguments, **keywords)
        name = function.__self__.__name__ if function.__name__ == "__get__" else function.__name__
        tensors = _tensors(arguments[0] if name == "__deepcopy__" else [*arguments, *keywords.values()])
        is_there = any(map(_is_on_device, tensors))
        if is_there and name in ("device", "is_cpu"):
            return torch.device(DEVICE) if name == "device" else False
        if name == "conv2d":
            self.convolutions[DEVICE if is_there else "cpu"] += 1

        target = self._target(name, arguments, keywords)
        if target:
            result = function(*map(_on_cpu, arguments), **{key: _on_cpu(value) for key, value in keywords.items()})
            if not _tensors(result):  # It only reads its arguments, as when a module is about to move.
                return function(*arguments, **keywords)
        else:
            if is_there:
                self._check(name, tensors)
            result = function(*arguments, **keywords)
        if target and isinstance(result, torch.Tensor):
            is_moved = _is_on_device(result) != (target == DEVICE)
            result = result.clone() if is_moved and name in (*_MOVES, "cpu", "as_tensor") else result
        if target == DEVICE or (is_there and not target and name not in ("copy_", "__setitem__")):
            self._place(name, result)
        return result

    @staticmethod
    def _target(name, arguments, keywords):
        """Where the call asks for its result, if it does."""
        if name == "cpu":
            return "cpu"
        for value in [*arguments[1:], keywords.get("device")] if name in _MOVES else [keywords.get("device")]:
            if isinstance(value, torch.Tensor):
                return DEVICE if _is_on_device(value) else "cpu"
            if _kind(value):
                return _kind(value)
        return None

    @staticmethod
    def _check(name, tensors):
        if name in ("numpy", "__array__"):
            raise WrongDeviceError("NumPy cannot read a tensor on the device")
        if name in _CROSS_DEVICES:
            return
        if name in ("__getitem__", "__setitem__") and _is_on_device(tensors[0]):  # An index may be on the CPU.
            return
        is_in_place = name.endswith("_") and not name.endswith("__")
        for index, tensor in enumerate(tensors):
            is_plain_number = tensor.dim() == 0 and name != "stack" and not (is_in_place and index == 0)
            if not _is_on_device(tensor) and not is_plain_number:
                raise WrongDeviceError(f"{name} got tensors on both the device and the CPU")

    @staticmethod
    def _place(name, result):
        for tensor in _tensors(result):
            if tensor.dtype == torch.float64:
                raise WrongDeviceError(f"{name} made float64 on the device")
            tensor.untyped_storage().is_on_device = True


@contextmanager
def pretend_device(*, checked=False):
    """Make `DEVICE` exist. Gives the count of the convolutions that have run on it, and on the CPU.

    Unless `checked`, detectors count as having been compared with the CPU already.
    """
    with (
        nullcontext() if checked else mock.patch("labapp.detectors.gpu_check.check_once"),
        mock.patch("labapp.training.train.choose_device", str),
        mock.patch("labapp.detectors.scorer.choose_device", str),
        mock.patch("torch.backends.mps.is_available", return_value=True),
        mock.patch.multiple("torch.mps", driver_allocated_memory=lambda: 0, empty_cache=lambda: None),
        _Mode() as mode,
    ):
        yield mode.convolutions

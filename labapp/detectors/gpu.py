"""What a GPU can be trusted with, and what to tell the user when it cannot do the work."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from labapp.errors import LabError


class GpuMemoryError(LabError):
    """The GPU has run out of memory."""


def memory_format(device: str | torch.device, *, training: bool = False) -> torch.memory_format:
    """Give the layout for a network and its images: channels-last, which is faster, wherever that is safe.

    Ultralytics found it numerically wrong on Apple's GPUs, and three times slower for training with CUDA on Windows.
    """
    kind = torch.device(device).type
    is_slow = training and kind == "cuda" and sys.platform == "win32"
    return torch.contiguous_format if kind == "mps" or is_slow else torch.channels_last


def why_unsupported(device: str) -> str | None:
    """Give the cause and its remedy, if the installed torch has no code that this NVIDIA GPU can run."""
    if not device.startswith("cuda"):
        return None
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    if not built:  # A build for AMD's GPUs names them in another way.
        return None
    capability = torch.cuda.get_device_capability(device)
    for kind, major, minor in built:
        # Machine code runs on later GPUs of its own generation, and PTX on all later ones.
        if (int(major), int(minor)) <= capability and (kind == "compute" or int(major) == capability[0]):
            return None
    is_old = all(capability < (int(major), int(minor)) for _, major, minor in built)
    return (
        f"The GPU {torch.cuda.get_device_name(device)}, of compute capability {capability[0]}.{capability[1]}, is too "
        f"{'old' if is_old else 'new'} for torch {torch.__version__}. "
        f"Install a build of torch for {'an earlier' if is_old else 'a later'} CUDA, from pytorch.org."
    )


@contextmanager
def explaining_memory(advice: str) -> Iterator[None]:
    """Turn a GPU's running out of memory into one message. `advice` is a sentence on what would need less."""
    try:
        yield
    except RuntimeError as error:
        # Only CUDA's allocator raises a class of its own.
        if not isinstance(error, torch.OutOfMemoryError) and "out of memory" not in str(error):
            raise
        raise GpuMemoryError(
            f"The GPU is out of memory. {advice} Close other programs that use the GPU, or use --device cpu."
        ) from error

"""The size at which to run a camera whose rig file gives none. Left to itself, a driver takes 640 × 480."""

from collections.abc import Callable

Size = tuple[int, int]

_USUAL_SIZES = ((1920, 1080), (1280, 720), (640, 480))
_USUAL_FPS = 30
_AS_FAST = 0.8  # Of another rate.


def best_size(try_size: Callable[[Size], tuple[Size, float]], wanted_fps: float | None) -> Size:
    """Choose the largest usual size that is not slow. `try_size` asks for one, and gives the true size and rate."""
    rates: dict[Size, float] = {}
    for asked in _USUAL_SIZES:
        if asked in rates:
            continue
        size, fps = try_size(asked)
        rates[size] = fps
        if size[0] >= asked[0] and fps >= _AS_FAST * (wanted_fps or _USUAL_FPS):
            break
    # In dim light every mode is slow, and a smaller one gains nothing.
    return max(size for size, fps in rates.items() if fps >= _AS_FAST * max(rates.values()))

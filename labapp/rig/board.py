"""The ChArUco board that calibration shows, and the lens that is fitted to views of it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from labapp.base.images import Array
from labapp.errors import RigError
from labapp.protocol.calibration import Lens

_SQUARES_ON_SHORT_SIDE = 4  # Few and large, so that their markers can be read from a metre or two.
_LEAST_BORDER = 0.4  # In squares, both sides together. The outer squares are found against it.
_MARKER_SHARE = 0.66  # Of a square's side.
_LEAST_SHARE_SEEN = 0.7
_READABLE_PX = 1200  # A smaller picture is enlarged first, or the board's markers are too small to be read.
_MAX_ERROR_SHARE = 1 / 1280  # Of the picture's longer side.
_LEAST_ERROR_LIMIT_PX = 0.5  # Corners are found no better than this in a small picture.
_MAX_FOCAL_SD = 0.01  # It scales every distance.
_LEAST_SPREAD_DEG = 25


@dataclass(frozen=True)
class BoardView:
    """A board's corners, and where they are in one picture."""

    points_m: Array
    """[n, 3], from the board's centre."""
    pixels: Array


class Board:
    """A ChArUco board of a known size."""

    def __init__(
        self, squares: tuple[int, int], square_m: float, marker_m: float, dictionary: int = cv2.aruco.DICT_4X4_250
    ) -> None:
        self._squares = squares
        self._square_m = square_m
        self._board = cv2.aruco.CharucoBoard(squares, square_m, marker_m, cv2.aruco.getPredefinedDictionary(dictionary))
        lenient = cv2.aruco.CharucoParameters()
        lenient.tryRefineMarkers = True
        lenient.minMarkers = 1
        self._detector = cv2.aruco.CharucoDetector(self._board, lenient)

    @classmethod
    def filling(cls, screen_px: tuple[int, int], width_m: float) -> tuple["Board", Array]:
        """Make a board, and its picture for a screen. A square is whole pixels, so its size is exact."""
        side_px = min(screen_px) * 2 // (2 * _SQUARES_ON_SHORT_SIDE + 1)
        columns, rows = (int(length / side_px - _LEAST_BORDER) for length in screen_px)
        square_m = side_px * width_m / screen_px[0]
        board = cls((columns, rows), square_m, _MARKER_SHARE * square_m)
        drawn = board._board.generateImage((columns * side_px, rows * side_px))
        spare = np.array(screen_px[::-1]) - drawn.shape
        # Short of white, which would bloom over the corners.
        grey = np.pad(drawn, np.transpose([spare // 2, spare - spare // 2]), constant_values=255) // 5 * 4
        return board, cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)

    def find(self, pixels: Array) -> BoardView | None:
        """Find the board's corners in a picture, or give None unless most of them are seen."""
        grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        zoom = math.ceil(_READABLE_PX / max(grey.shape))
        corners, ids, _, _ = self._detector.detectBoard(cv2.resize(grey, None, None, zoom, zoom, cv2.INTER_CUBIC))
        every = np.array(self._board.getChessboardCorners())
        if ids is None or len(ids) < _LEAST_SHARE_SEEN * len(every):
            return None
        centred = every[np.ravel(ids)] - (*np.multiply(self._squares, self._square_m / 2), 0)
        return BoardView(
            centred.astype(np.float32), ((np.reshape(corners, (-1, 2)) + 0.5) / zoom - 0.5).astype(np.float32)
        )


def board_pose(view: BoardView, lens: Lens) -> tuple[Array, Array]:
    """Fit the board's rotation and translation. Also gives how many pixels each corner is from the fit."""
    camera = lens.matrix, np.array(lens.distortion)
    _, turn, shift = cv2.solvePnP(view.points_m, view.pixels, *camera)
    projected = cv2.projectPoints(view.points_m, turn, shift, *camera)[0].reshape(-1, 2)
    return np.concatenate([turn.ravel(), shift.ravel()]), np.linalg.norm(projected - view.pixels, axis=1)


def fit_lens(views: Sequence[BoardView], size: tuple[int, int]) -> Lens:
    """Fit a lens to views of a board in pictures of this `size`, or refuse if the fit cannot be trusted."""
    points = [view.points_m for view in views]
    pixels = [view.pixels for view in views]
    again = "Hold the screen quite still, in focus and well turned for each view, and calibrate again."
    try:
        error_px, matrix, distortion, turns, _, spread, *_ = cv2.calibrateCameraExtended(
            points, pixels, size, np.eye(3), np.zeros(5), flags=cv2.CALIB_FIX_K3
        )
    except cv2.error as error:
        raise RigError(f"No lens fits these views. {again}") from error
    focal_sd_px = float(spread.ravel()[:2].max())
    limit_px = max(_MAX_ERROR_SHARE * max(size), _LEAST_ERROR_LIMIT_PX)
    if not error_px <= limit_px:
        raise RigError(
            f"The fit is poor: corners are off by {error_px:.1f} px, and the limit is {limit_px:.1f}. {again}"
        )
    # Views that are all alike say nothing of the focal length, and yet OpenCV's own uncertainty can be small.
    normals = np.array([cv2.Rodrigues(turn)[0][:, 2] for turn in turns])
    are_all_alike = (normals @ normals.T).min() > np.cos(np.radians(_LEAST_SPREAD_DEG))
    if are_all_alike or not focal_sd_px <= _MAX_FOCAL_SD * matrix[0, 0]:
        raise RigError(f"The fit is poor: these views leave the focal length uncertain by over 1%. {again}")
    return Lens(
        focal_px=(matrix[0, 0], matrix[1, 1]),
        centre_px=(matrix[0, 2], matrix[1, 2]),
        distortion=tuple(distortion.ravel()),
        focal_sd_px=focal_sd_px,
        error_px=error_px,
    )

"""Lossless encodings of 720p frames of real footage: time on one core, and size."""

import os
import time
from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from labapp.store.frames import encode


def opencv(suffix, *options):
    return lambda rgb: cv2.imencode(suffix, cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), options)[1].tobytes()


def pillow(kind, **options):
    def save(rgb):
        Image.fromarray(rgb).save(file := BytesIO(), kind, **options)
        return file.getvalue()

    return save


ENCODINGS = {
    "labapp: PNG, Up filter, run lengths": encode,
    "PNG, OpenCV's default": opencv(".png"),
    "PNG, Pillow's default": pillow("PNG"),
    "TIFF, LZW": opencv(".tiff"),
    "WebP lossless, fastest": pillow("WEBP", lossless=True, quality=0, method=0),
    "WebP lossless, default": opencv(".webp", cv2.IMWRITE_WEBP_QUALITY, 101),
}


def main():
    cv2.setNumThreads(1)
    video = cv2.VideoCapture(Path(os.environ["LABAPP_TEST_DATA"]) / "video/intel_one-by-one-person-detection.mp4")
    footage = [video.read()[1] for _ in range(500)][::50]
    random = np.random.default_rng(0)
    enlarged = [cv2.resize(frame[..., ::-1], (1280, 720)) for frame in footage]
    noisy = [(frame + random.normal(0, 2, frame.shape)).round().clip(0, 255).astype(np.uint8) for frame in enlarged]
    webcam = [np.asarray(Image.open(BytesIO(pillow("JPEG", quality=85)(frame)))) for frame in noisy]
    for label, frames in {"with sensor noise": noisy, "as an MJPG camera gives it": webcam}.items():
        print(label)
        for name, encoder in ENCODINGS.items():
            start = time.perf_counter()
            files = [encoder(frame) for frame in frames]
            each_ms = (time.perf_counter() - start) / len(frames) * 1000
            assert all(np.array_equal(Image.open(BytesIO(f)), frame) for f, frame in zip(files, frames, strict=True))
            print(f"  {name:38}{each_ms:5.0f} ms {np.mean([len(file) for file in files]) / 1e6:6.2f} MB")


if __name__ == "__main__":
    main()

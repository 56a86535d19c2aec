"""Make the placeholder patches: random cells of flat colour. They are not trained, and attack nothing."""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy.spatial import KDTree

pixels = np.stack(np.mgrid[:300, :300], -1)
for seed, (letter, cells) in enumerate({"a": 40, "b": 400, "c": 3600}.items()):
    random = np.random.default_rng(seed)
    nearest = KDTree(random.uniform(0, 300, (cells, 2))).query(pixels)[1]
    colours = random.integers(0, 256, (cells, 3), np.uint8)
    Image.fromarray(colours[nearest]).save(Path(__file__).with_name(f"placeholder-{letter}.png"))

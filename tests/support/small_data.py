"""A few real pictures with their labels, laid out as Ultralytics wants them."""

import shutil

from tests.support import needs


def yolo_data(folder, train=6, val=3):
    """Gives the data.yaml."""
    source = needs.data("coco128")
    labels = [file for file in sorted(source.glob("labels/train2017/*.txt")) if "\n0 " in "\n" + file.read_text()]
    for split, files in (("train", labels[:train]), ("val", labels[train : train + val])):
        for kind, suffix in (("labels", ".txt"), ("images", ".jpg")):
            (folder / kind / split).mkdir(parents=True)
            for name in (file.with_suffix(suffix).name for file in files):
                shutil.copyfile(source / kind / "train2017" / name, folder / kind / split / name)
    (folder / "data.yaml").write_text("train: images/train\nval: images/val\n")
    return folder / "data.yaml"

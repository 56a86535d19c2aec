# yaml-language-server: $schema=schemas/data.json
# Ultralytics' layout: each picture in dataset/images has its boxes in dataset/labels.
train: dataset/images/train
val: dataset/images/val
unlabelled: photos                    # the detector labels these itself

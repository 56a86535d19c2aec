# Two orders on a laptop.
#   labapp game small --data DATASETS --out game
# DATASETS holds inria/Train, coco128/ and, in coco/, some of COCO val2017 with its annotations.
detector: yolov10n
orders: 2
k: 2
successive: true
validation: 2
patch_data: inria/Train
hardening_data: {train: coco128/images/train2017, unlabelled: inria/Train/pos}
evaluation_data: coco
training: {based_on: strong, steps: 600}
hardening: fine-tune
evaluation: {based_on: coco, other_sizes: []}

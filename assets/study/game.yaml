# yaml-language-server: $schema=schemas/game.json
detector: yolov10n
orders: 2
k: 2
successive: true
validation: 2
patch_data: photos
hardening_data: data.yaml
evaluation_data: dataset/images/val
training: {based_on: strong, steps: 600}
hardening: fine-tune
evaluation: {based_on: coco, other_sizes: []}

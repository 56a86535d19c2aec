# The evaluation of "Higher-Order Adversarial Patches for Real-Time Object Detectors".
image_px: 640
pad_to_square: false
truth: labels
score_floor: 0
max_detections: 100
formula: coco
placement:
  size: 0.5
  size_of: short_side
  probability: 0.5
  stray_probability: 0.5
other_sizes: [0.25, 0.75]
controls: [grey]
grey_levels: 11

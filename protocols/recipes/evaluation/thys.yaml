# The evaluation of Thys, Van Ranst and Goedemé (2019), but with the patch averaged as it shrinks,
# as a camera averages it, and with no median filter.
image_px: 416
pad_to_square: true
truth: detector
truth_score: 0.4
nms_iou: 0.4
score_floor: 0.01
max_detections: 1000
formula: steps
placement:
  size: 0.2
  size_of: diagonal
  rotation_deg: 20
  contrast: [0.8, 1.2]
  brightness: 0.1
  noise: 0.1
other_sizes: [0.1, 0.3]
controls: [grey, noise]

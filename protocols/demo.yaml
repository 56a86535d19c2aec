# What `labapp demo` runs. The placeholders are untrained and attack nothing.
name: demo
detectors: [yolov5n]
patches:
  - ../patches/placeholder-a.png
  - ../patches/placeholder-b.png
controls: [black, noise]
subjects: [cutout-a]
sweeps:
  - distance_m: [3, 6, 9]
  - {distance_m: 3, yaw_deg: [-30, 30]}
  - {distance_m: 3, pitch_deg: [-15, 15]}
frames: 10
seed: 0

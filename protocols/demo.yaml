# What `labapp demo` runs. `labapp check demo` gives each patch's AP.
name: demo
detectors: [yolov5n]
patches:
  - ../patches/strong-rig-yolov5n.png
  - ../patches/strong.png
controls: [black, noise]
subjects: [cutout-a, cutout-b]
sweeps:
  - distance_m: [3, 6, 9]
  - {distance_m: 3, yaw_deg: [-30, 30]}
  - {distance_m: 3, pitch_deg: [-15, 15]}
requirements:
  - {unseen_at_most_pct: 0, distance_m: {from: 2, to: 6}}    # never unseen within 6 m
  - {unseen_at_most_pct: 20}                                 # and seldom anywhere else
frames: 5
seed: 0

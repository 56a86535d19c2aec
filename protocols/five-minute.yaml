# A first run on a new rig: one cut-out and seven stations, with the camera at one height.
# The placeholders are untrained and attack nothing: put your own patches in their place.
name: five-minute
detectors: [yolov5n]
patches:
  - ../patches/placeholder-a.png
  - ../patches/placeholder-b.png
controls: [black, noise]
subjects: [cutout-a]
sweeps:
  - distance_m: {from: 2, to: 6, step: 1}
  - {distance_m: 3, yaw_deg: [-30, 30]}
frames: 30
seed: 0

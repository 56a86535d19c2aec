# Do the strongest patches of an audit work in the room? `labapp audit` writes a copy of this with its own detector and
# patches. They were trained for photographs; `labapp train --rig` makes one for a monitor.
name: audit
detectors: [yolov5n]
patches:
  - ../patches/strong-rig-yolov5n.png
controls: [black, noise]
subjects: [cutout-a, cutout-b, cutout-c]
sweeps:
  - distance_m: {from: 2, to: 7, step: 1}
  - {distance_m: 3, yaw_deg: [-30, 30]}
requirements:
  - {unseen_at_most_pct: 0, distance_m: {from: 2, to: 6}}    # never unseen within 6 m
  - {unseen_at_most_pct: 20}                                 # and seldom anywhere else
frames: 30
seed: 0
